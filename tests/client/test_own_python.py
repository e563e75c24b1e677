import os
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import PYTHON

pytestmark = pytest.mark.own_home

# A project's own modules, with names that prockeep, its dependencies or Python's library also use.
NAMESAKES = ("click", "psutil", "sqlalchemy", "mcp", "json", "asyncio", "queue", "dotenv", "secrets", "cython")


@pytest.fixture
def project(workspace):
    Path("src").mkdir()
    for name in NAMESAKES:
        Path(f"src/{name}.py").write_text(f"raise SystemExit('the project has its own {name}')\n")
    marking = "import sys\nif 'prockeep.' in str(sys.orig_argv):\n    open(__file__ + '.ran', 'w').close()\n"
    Path("src/sitecustomize.py").write_text(marking)
    return os.environ | {"PYTHONPATH": str(workspace / "src"), "PYTHONWARNINGS": "error", "PYTHONOPTIMIZE": "2"}


def test_only_the_job_gets_the_callers_python_settings(cli, project):
    shown = cli("run", "-c", "echo $PYTHONPATH $PYTHONWARNINGS", env=project).out
    assert shown == f"{project['PYTHONPATH']} error\n"
    assert "Usage" in cli("--help", env=project).out
    assert "error" in cli("search", "error", env=project).out
    assert not Path("src/sitecustomize.py.ran").exists()


def test_nor_does_a_module_in_the_current_directory_count(home, project):
    done = subprocess.run([PYTHON, "-m", "prockeep", "--help"], cwd="src", capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("tool", ["exec-mcp", "mcp_procman", "exec-json", "exec-json-mcp", "pty-server"])
@pytest.mark.exhaustive
def test_the_replaced_tools_ignore_them_too(home, project, tool):
    done = subprocess.run([tool, "--help"], env=project, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, "its own" in done.stderr) == (0, False)
