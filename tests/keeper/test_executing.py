"""This fails if `_posixsubprocess` changes. Without it, the slower `execute` would hide that."""

import json
import os
import sys

import pytest

from prockeep.keeper.executing import execute, execute_quickly
from tests.support.commands import PYTHON

REPORT = "import json, os; print(json.dumps([os.getcwd(), os.environ['A'], os.getsid(0), os.umask(0), input()]))"


def quickly(*arguments):
    return execute_quickly(*arguments, 0o027)


def slowly(*arguments):
    return execute(*arguments, lambda: os.umask(0o027))


@pytest.mark.parametrize(
    "start",
    [slowly, pytest.param(quickly, marks=pytest.mark.skipif(sys.version_info >= (3, 14), reason="not used there"))],
)
def test_a_child_gets_its_directory_environment_session_umask_and_streams(start, tmp_path):
    (tmp_path / "in").write_text("typed\n")
    with open(tmp_path / "in") as stdin, open(tmp_path / "out", "w") as stdout, open(tmp_path / "err", "w") as stderr:
        command = [PYTHON, "-c", f"{REPORT}; exit('on stderr')"]
        pid = start(command, {"A": "b"}, str(tmp_path), {0: stdin.fileno(), 1: stdout.fileno(), 2: stderr.fileno()})
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 1
    assert json.loads((tmp_path / "out").read_text()) == [str(tmp_path), "b", pid, 0o027, "typed"]
    assert (tmp_path / "err").read_text() == "on stderr\n"
