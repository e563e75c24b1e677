"""On a terminal, prockeep's times are local. In a pipe and in JSON, those that were UTC in 1.0 still are."""

import json
import os
import re
import subprocess
from contextlib import suppress
from datetime import datetime, timedelta

import pytest

from tests.support.processes import eventually
from tests.support.services import declare, details

INDIA = {"TZ": "IST-5:30", "NO_COLOR": "1"}
OWN_LINE = "2020-01-01T00:00:00.000Z is the job's, as is 2020-01-01T00:00:00.000Z"
UTC_TIME = r"\d{4}-\d\d-\d\dT[\d:.]+Z"


def in_india(moment):
    return f"{datetime.fromisoformat(moment) + timedelta(hours=5.5):%Y-%m-%d %H:%M:%S.%f}"[:-3]


def on_terminal(*words):
    """Return all that the command writes to a terminal in India."""
    ours, theirs = os.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs}
    with (
        open(ours, "rb", buffering=0) as screen,
        subprocess.Popen(["prockeep", *words], env=os.environ | INDIA, **streams),
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux ends a terminal's output
            while data := screen.read(65536):
                shown += data
    return shown.decode().replace("\r\n", "\n")


@pytest.fixture
def printed_at(client):
    client.run(["echo", OWN_LINE], name="a")
    return next(client.iter_lines("a")).time


@pytest.mark.parametrize(
    "words", ["logs a", "logs a -f", "logs", "logs a --max-chars 200", "--brief logs a", "--brief logs"]
)
def test_timestamps_are_local_only_on_a_terminal(cli, printed_at, words):
    words = [*words.split(), "--timestamps"]
    assert on_terminal(*words).endswith(f"{in_india(printed_at)} {OWN_LINE}\n")
    assert cli(*words, env=os.environ | INDIA).out.endswith(f"{printed_at} {OWN_LINE}\n")


def test_a_terminal_changes_neither_json_nor_a_jobs_own_times(printed_at):
    assert json.loads(on_terminal("logs", "a", "--timestamps", "--json"))["output"] == f"{printed_at} {OWN_LINE}\n"
    assert on_terminal("logs", "a", "--max-chars", "200") == f"{OWN_LINE}\n"


def test_a_time_from_the_terminal_can_be_given_back(printed_at):
    shown = in_india(printed_at)
    assert on_terminal("logs", "a", "--since", shown, "--until-time", shown) == f"{OWN_LINE}\n"


def test_the_next_run_in_an_error_is_local(cli, client):
    declare(yearly={"command": "true", "schedule": "@yearly"})
    next_run = client.up().schedules[0].next_run
    assert f"its next is at {in_india(next_run)[:-4]}\n" in on_terminal("logs", "yearly")
    assert next_run in cli("logs", "yearly", status=2, env=os.environ | INDIA).err
    client.down()


def test_the_time_of_a_skipped_run_is_local(cli, client):
    declare(slow={"command": "sleep 60", "every": "100ms"})
    client.up()
    eventually(lambda: client.ps().jobs)
    due = re.search(UTC_TIME, eventually(lambda: details(client, "slow", "skipped"))[0]["what"])[0]
    client.down()
    for words in (["events"], ["events", "slow", "-f"], ["--brief", "events"]):
        shown = on_terminal(*words)
        assert (f"the run of {in_india(due)[:-4]} " in shown, re.search(UTC_TIME, shown)) == (True, None)
    assert due in cli("events", env=os.environ | INDIA).out
