import subprocess

import pytest

from tests.support.commands import PYTHON

SECRET = "hunter2-hunter2"
IMPATIENT = """
from prockeep.cli import main
from prockeep.cli.commands import storage
storage._SILENT_WAIT_S, storage._LONGEST_WAIT_S = 0.01, {}
main()
"""


@pytest.mark.parametrize("words", [[SECRET], [f"--{SECRET}"], ["--json", "--", SECRET], ["--brief", "x", SECRET]])
def test_a_secret_given_as_an_argument_is_not_repeated(cli, words):
    done = cli("redact", *words, status=2)
    assert ("hunter2" in done.out + done.err, "on stdin" in done.out + done.err) == (False, True)


@pytest.mark.parametrize(
    "words",
    [
        ["export", "--redact", "out.db", SECRET],
        ["export", "--redact", "out.db", f"--{SECRET}"],
        ["send", "j1", "--secret", "my", SECRET],
        ["run", "--timeout", f"http://u:{SECRET}@h", "true"],
        ["run", "-e", SECRET, "true"],
        ["ps", f"API_KEY={SECRET}"],
    ],
)
def test_no_other_mistake_repeats_a_secret(cli, client, words):
    client.run("true")
    done = cli(*words, status=125 if words[0] == "run" else 2)
    assert done.err and "hunter2" not in done.out + done.err


def test_an_export_says_that_it_waits_for_stdin_and_takes_a_late_value(cli, client, workspace):
    client.run(["echo", SECRET])
    export = cli.spawn(
        "-c", IMPATIENT.format(60), "export", "--redact", "out.txt", program=PYTHON, stdin=subprocess.PIPE
    )
    assert b"waiting for the value to redact on stdin" in export.stderr.readline()
    assert b"redacted" in export.communicate(SECRET.encode())[0]
    assert SECRET not in (workspace / "out.txt").read_text()


def test_an_export_gives_up_on_a_silent_stdin_and_writes_nothing(cli, workspace):
    words = ("-c", IMPATIENT.format(0.01), "export", "--redact", "out.txt")
    export = cli.spawn(*words, program=PYTHON, stdin=subprocess.PIPE)
    assert (export.wait(60), b"stdin is still open" in export.stderr.read()) == (2, True)
    assert not (workspace / "out.txt").exists()
