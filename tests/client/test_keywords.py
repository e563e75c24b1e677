"""What a user's `mypy --strict` makes of the installed wheel."""

import re
import subprocess

import pytest

from tests.support.commands import PYTHON, ROOT
from tests.support.installs import Installation

EXAMPLES = [
    example
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
    for example in re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
]
MISTAKES = {
    'client.run("true", timeuot=5)': "call-arg",
    'client.start("true", pty="yes")': "arg-type",
    'client.start("true", restart="sometimes")': "arg-type",
    'client.search("x", mode="fuzzy")': "call-overload",
    'client.wait("j1", until_port="http")': "call-overload",
    'client.manage("reboot", job="j1")': "call-overload",
    'client.history(limit="ten")': "call-overload",
    'client.setup("notepad")': "arg-type",
    'client.run("true").job.exitcode': "attr-defined",
    'client.status("j1").jobs': "attr-defined",
}


@pytest.mark.exhaustive
def test_mypy_accepts_the_examples_in_the_docs_and_rejects_mistakes(wheel, workspace, tmp_path):
    installed = Installation(tmp_path / "venv", wheel)
    for number, example in enumerate(EXAMPLES):
        (workspace / f"example_{number}.py").write_text(example)
    (workspace / "mistakes.py").write_text("from prockeep import Client\nclient = Client()\n" + "\n".join(MISTAKES))
    command = [PYTHON, "-m", "mypy", "--strict", "--python-executable", installed.bin / "python", "."]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    errors = re.findall(r"^(\S+): error: .*\[([a-z-]+)\]$", report, re.MULTILINE)
    assert errors == [(f"mistakes.py:{line}", code) for line, code in enumerate(MISTAKES.values(), 3)], report
    assert f"checked {len(EXAMPLES) + 1} source files" in report


@pytest.mark.parametrize("number", range(len(EXAMPLES)))
def test_an_example_in_the_docs_runs(home, number):
    done = subprocess.run([PYTHON, "-c", EXAMPLES[number]], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
