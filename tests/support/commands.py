"""The installed commands, and the programs and data that some tests need."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from prockeep import ProckeepError

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[2]
PYTHON = sys.executable
REAL_HOME = os.path.expanduser("~")  # tests run under a scratch one
DATA = ROOT.parent / "shared" / "data"


def python_path_with(folder):
    """A PYTHONPATH that reaches prockeep's own processes, as it does only if prockeep itself is found there."""
    return os.pathsep.join([str(folder), str(ROOT / "supervisor")])


class Cli:
    def __init__(self):
        self._background = []

    def __call__(self, *words, status=0, input=b"", under=(), **options):
        """`under` is a command that runs another, such as `nice`."""
        stdin = {"input": input} if input else {"stdin": subprocess.DEVNULL}
        done = subprocess.run(
            [*under, "prockeep", *map(str, words)], capture_output=True, timeout=120, **stdin, **options
        )
        done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        assert "Traceback" not in done.err
        assert done.returncode == status, done.out + done.err
        return done

    def json(self, command, *words, **options):
        return json.loads(self(command, "--json", *words, **options).stdout)

    def spawn(self, *words, program="prockeep", **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self._background.append(subprocess.Popen([program, *map(str, words)], **pipes | options))
        return self._background[-1]

    def close(self):
        for process in self._background:
            with process:
                process.kill()


@contextmanager
def refused(code, *words):
    """The error must have this code, a hint, and each of the words."""
    with pytest.raises(ProckeepError) as caught:
        yield caught
    assert (caught.value.code, bool(caught.value.hint)) == (code, True), caught.value
    for word in words:
        assert word in str(caught.value)


def missing(reason):
    """CI installs everything, so there a skip would hide a fault."""
    (pytest.fail if os.environ.get("PROCKEEP_TEST_NO_SKIPS") else pytest.skip)(reason)


def need(program):
    return shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin") or missing(f"{program} is not installed")


def python_3_13():
    """It has a REPL that redraws its line."""
    found = [
        shutil.which("python3.13"),
        *Path(os.environ.get("PYENV_ROOT", f"{REAL_HOME}/.pyenv")).glob("versions/3.13*/bin/python"),
    ]
    working = (each for each in found if each and subprocess.run([each, "-V"], capture_output=True).returncode == 0)
    return str(next(working, None) or missing("Python 3.13 is not installed"))


def node_package(name):
    path = ROOT / "tests" / "node_modules" / name
    return path if need("node") and path.exists() else missing(f"{name} is not installed: run `npm install` in tests/")


def shared_files(folder):
    if not (DATA / folder).is_dir():
        pytest.skip(f"the public files of ../shared/data/{folder} are absent")
    files = (path for path in sorted((DATA / folder).rglob("*")) if path.is_file())
    return [path for path in files if not path.name.upper().startswith(("LICEN", "README"))]
