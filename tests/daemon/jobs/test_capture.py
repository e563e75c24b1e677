import json
import re

import pytest

from tests.support.commands import PYTHON
from tests.support.processes import eventually, gate


@pytest.mark.parametrize("pty", [False, True], ids=["pipes", "pty"])
@pytest.mark.exhaustive
def test_o1_output_is_whole_the_moment_the_end_is_reported(client, pty):
    expected = "".join(f"{number}\n" for number in range(1, 50_001)) + "LAST"
    for _ in range(50):
        reply = client.run("seq 50000; printf LAST", pty=pty)
        assert (reply.job.lines, reply.output[-10:]) == (50_001, "50000\nLAST")
        assert "".join(client.iter_output(reply.job.id)) == expected


def test_o2_a_character_that_two_reads_divide_comes_once(client, workspace):
    first = client.start(rf"printf 'a\360\237'; {gate()}; printf '\220\215\n'", until="a")
    (workspace / "go").touch()
    second = client.wait(first.job.id, cursor=first.cursor)
    assert (first.output, second.output) == ("a", "🐍\n")
    assert client.search("🐍").matches[0].line == 1


def test_o3_bytes_that_are_no_text(cli):
    reply = cli.json("run", "-c", r"printf 'a\377\000b\n'; seq 100000")
    assert reply["output"].startswith("a\ufffd\0b\n1\n")
    assert cli("logs", "--raw", reply["job"]["id"]).stdout == b"a\xff\0b\n" + b"".join(
        b"%d\n" % n for n in range(1, 100_001)
    )


def test_o4_redraws_collapse(client):
    assert client.run(r"for i in $(seq 5000); do printf '\rstep %d' $i; done; echo").output == "step 5000\n"


def test_o5_a_line_of_twenty_megabytes(client):
    reply = client.run([PYTHON, "-c", "print('x' * 20_000_000 + 'NEEDLE'); print('after')"])
    assert (len(reply.output) <= 8000, reply.output[-14:], reply.job.lines) == (True, "xNEEDLE\nafter\n", 2)
    (match,) = client.search("NEEDLE", context=1).matches
    assert (match.line, match.text.endswith("xNEEDLE"), len(match.text) <= 500, match.after) == (
        1,
        True,
        True,
        ["after"],
    )
    page = client.logs(reply.job.id, from_line=1)
    assert (page.output, page.more) == ("x" * 8000, True)
    assert sum(map(len, client.iter_output(reply.job.id))) == 20_000_013
    assert client.wait(reply.job.id, until="xNEEDLE$").reason == "matched"


def test_o6_long_lines_do_not_crowd_out_the_last(client):
    reply = client.run([PYTHON, "-c", "print(('x' * 30000 + '\\n') * 4 + 'error: broke'); exit(1)"])
    assert (reply.output.endswith("\nerror: broke\n"), len(reply.output) <= 8000, reply.omitted_lines) == (
        True,
        True,
        4,
    )
    start, cursor = re.match(r"(x+)\n.* lines 1-4 omitted; read job=j\d+ cursor=(\S+),", reply.output).groups()
    assert start + client.logs(reply.job.id, cursor=cursor, max_chars=40_000).output == "x" * 30000 + "\n"


def test_o7_the_streams_never_mix_inside_a_line(client):
    script = "for i in $(seq 300); do printf out-; printf err- >&2; sleep .001; echo $i; echo $i >&2; done"
    job = client.run(script).job.id
    for stream in ("out", "err"):
        lines = [line.text for line in client.iter_lines(job) if line.stream == f"std{stream}"]
        assert lines == [f"{stream}-{number}" for number in range(1, 301)]


def test_unfinished_lines_come_last_and_apart(client):
    job = client.start("printf out; printf err >&2; sleep 60").job.id
    eventually(lambda: client.logs(job).output == "out\nerr")
    assert (client.logs(job, stream="stderr").output, client.logs(job).job.lines) == ("err", 0)


def test_readers_do_not_affect_each_other(client):
    first = client.start("echo one; read x; echo two", until="one")
    client.send(first.job.id, "", until="two")
    assert [client.logs(first.job.id, cursor=first.cursor).output for _ in range(2)] == ["two\n", "two\n"]


def test_following_gives_each_byte_once(client, cli):
    script = "for i in $(seq 200); do printf 'a%d' $i; printf b >&2; sleep .002; echo; done"
    job = client.start(script).job.id
    pages = cli.spawn("logs", "-f", "--json", "--from-line", "1", "--stream", "stdout", job)
    raw = b"".join(client.iter_output(job, stream="stdout", raw=True, follow=True))
    assert raw.decode() == "".join(f"a{number}\n" for number in range(1, 201))
    assert "".join(json.loads(line)["output"] for line in pages.stdout) == raw.decode()
