import pytest

from tests.support.commands import PYTHON, refused
from tests.support.processes import kill_supervisor

ECHO = 'while read line; do echo "$line"; done'


def say(client, job, *lines):
    for line in lines:
        client.send(job, line, until=line)


@pytest.mark.parametrize("has_reader", [True, False])
def test_u2_output_between_two_sends_is_shown_or_counted(client, reader, has_reader):
    caller = reader if has_reader else client
    job = caller.start([PYTHON, "-q"], pty=True, until_input=True, env={"PYTHON_BASIC_REPL": 1}).job.id
    caller.send(job, "import signal; _ = signal.signal(signal.SIGALRM, lambda *_: print('LATE'))")
    client.signal(job, "ALRM")
    next(line for line in client.iter_lines(job, follow=True) if "LATE" in line.text)
    reply, following = caller.send(job, "6 * 7"), caller.send(job, "1")
    expected = ("LATE\n42\n>>> ", 0, 0) if has_reader else ("42\n>>> ", 1, 1)
    assert (reply.output, reply.omitted_lines, reply.skipped_lines) == expected
    assert (following.output, following.omitted_lines) == ("1\n>>> ", 0)


@pytest.mark.own_home
def test_each_reader_goes_on_from_its_own_place_across_a_crash(client, new_reader):
    first, second, job = new_reader(), new_reader(), client.start(ECHO).job.id
    say(client, job, "one")
    assert first.wait(job, until="one").output == "one\n"
    kill_supervisor(client)
    say(client, job, "two")
    stale = first.wait(job, until="one", max_wait=0)
    assert (stale.reason, stale.output, second.wait(job, until="one").output) == ("deadline", "two\n", "one\ntwo\n")
    assert first.wait(job, until="one", cursor="start").output == "one\ntwo\n"
    assert client.wait(job, until="one", cursor="now", max_wait=0).reason == "deadline"
    with refused("bad_argument", "cursor"):
        first.wait(job, cursor="then")


def test_an_unseen_line_is_shown_but_is_stale_after_a_restart_or_an_input(client, reader):
    job = reader.start(ECHO).job.id
    say(client, job, "listening")
    client.restart(job)
    stale = reader.wait(job, until="listening", max_wait=0)
    assert (stale.reason, stale.output) == ("deadline", "listening\n")
    say(client, job, "done")
    stale = reader.send(job, "working", until="done", quiet=0.2)
    assert (stale.reason, stale.output[:5]) == ("quiet", "done\n")


def test_reading_counts_as_shown_and_a_tail_skips_nothing(client, reader):
    job = reader.start(ECHO).job.id
    say(client, job, "a", "b")
    reader.logs(job)
    assert reader.wait(job, max_wait=0).output == ""
    say(client, job, "c", "d")
    reader.logs(job, tail=1)
    reply = reader.wait(job, until="d", max_wait=0)
    assert (reply.reason, reply.output) == ("matched", "c\nd\n")
    assert reader.wait(job, until="d", max_wait=0).reason == "deadline"
    say(client, job, "f")
    assert reader.wait(job, until="f", max_wait=0).reason == "matched"


def test_a_second_start_still_finds_the_line_that_it_waits_for(reader):
    first, second = (reader.start("echo up; sleep 600", name="web", until="up", max_wait=30) for _ in range(2))
    assert (first.output, second.reason, second.output) == ("up\n", "reused", "")


def test_a3_a_line_that_another_agent_of_the_same_reader_has_glimpsed_still_matches(reader, client):
    reader.start("cat", name="srv")
    client.send("srv", "Listening")
    reader.status("srv")
    assert reader.wait("srv", until="Listening", max_wait=30).reason == "matched"
