import os
import subprocess
import zipfile

import pytest

from tests.support.commands import PYTHON, ROOT


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_the_wheel_runs_outside_the_checkout_and_leaves_supervisord_alone(home, tmp_path):
    subprocess.run(
        [PYTHON, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = wheel.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"prockeep", "mcp_process_manager"}
    assert {"prockeep/_migrations/env.py", "prockeep/web/static/page.html", "prockeep/py.typed"} <= set(names)
    for library in ("htm", "preact", "uplot", "xterm"):
        assert f"prockeep/web/static/vendor/{library}/LICENSE" in names
    static = (path for path in (ROOT / "supervisor/prockeep/web/static").rglob("*") if path.is_file())
    assert {str(path.relative_to(ROOT / "supervisor")) for path in static} <= set(names)
    program = "from prockeep import Client; from prockeep.store.db import schema"
    program += "; print(Client().run('echo hi').output, schema.MIGRATIONS)"
    done = subprocess.run(
        [PYTHON, "-c", program],
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert done.stdout == f"hi\n {tmp_path}/site/prockeep/_migrations\n"
