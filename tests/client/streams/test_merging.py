from itertools import islice

from prockeep.client.streams import following, merging
from tests.support.processes import eventually, gate


def texts(lines):
    return [line.text for line in lines]


def test_a_workspaces_last_lines_are_those_of_all_its_jobs_merged(client, workspace, monkeypatch):
    monkeypatch.setattr(merging, "_FIRST_PRINTERS", 1)
    late = client.start(f"echo early; {gate()}; echo late; echo late-err >&2", until="early").job.id
    leaving = client.run(f"echo parent; ({gate('leave')}; echo leftover) &").job.id
    jobs = [late, leaving, *(client.run(f"echo out{n}; echo err{n} >&2" if n % 3 else "true").job.id for n in range(7))]
    jobs.append(client.start("echo live; printf unfinished; sleep 60", until="unfinished").job.id)
    (workspace / "go").touch()
    client.wait(late)
    (workspace / "leave").touch()
    eventually(lambda: not client.job(leaving).leftovers)
    middle = client.job(jobs[5]).started_at
    for filters in ({}, {"stream": "stderr"}, {"until_time": middle}, {"since": middle}):
        for tail in (0, 1, 2, 5, 100, None):
            assert list(client.iter_lines(tail=tail, **filters)) == list(client.iter_lines(jobs, tail=tail, **filters))
    assert texts(client.iter_lines(tail=1)) == ["leftover"]


def test_older_jobs_are_not_opened(client, monkeypatch):
    opened = []
    for number in range(20):
        client.run(f"seq {number}0 {number}2")
    monkeypatch.setattr(merging, "Follower", lambda *given: opened.append(given) or following.Follower(*given))
    assert (texts(client.iter_lines(tail=5)), len(opened)) == (["181", "182", "190", "191", "192"], 2)


def test_a_follower_gets_only_what_an_old_job_prints_when_it_is_restarted(client):
    old = client.run("echo run >> runs; wc -l < runs | tr -d ' '").job.id
    client.run("echo newer")
    lines = client.iter_lines(tail=1, follow=True)
    assert next(lines).text == "newer"
    client.wait(client.restart(old).job.id)
    client.run("echo newest")
    assert texts(islice(lines, 2)) == ["2", "newest"]


def test_d10_a_colour_holds_for_later_lines_of_its_stream_wherever_the_reading_starts(client):
    job = client.run("printf '\\033[32m'; seq 300; echo other >&2; printf 'last\\033[0m\\nplain\\n'").job.id
    for first in (1, 250):
        styles = {line.text: line.styles[0].style for line in client.iter_lines(job, from_line=first, styles=True)}
        assert [styles[text] for text in ("300", "last", "other", "plain")] == [{"fg": 2}, {"fg": 2}, {}, {}]


def test_a_colour_ends_with_its_attempt(client):
    job = client.run("printf 'first\\n\\033[31mred\\n'; exit 1", retries=1, backoff=0).job.id
    expected = [{}, {"fg": 1}] * 2
    for skipped in range(4):
        assert [
            line.styles[0].style for line in client.iter_lines(job, from_line=skipped + 1, styles=True)
        ] == expected[skipped:]
