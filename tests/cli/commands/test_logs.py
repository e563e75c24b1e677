import json

import pytest


def test_logs_merge_by_time_and_follow_new_jobs(cli, client):
    jobs = [client.start(["cat"], name=name).job.id for name in ("api", "db")]
    for index, text in enumerate(["one", "two", "three"]):
        client.send(jobs[index % 2], text)
    assert cli("logs", "api", "db").out == cli("logs").out == "api | one\ndb  | two\napi | three\n"
    since = client.search("two").matches[0].time
    assert [line["text"] for line in cli.json("logs", "--since", since, "--until-time", since)["lines"]] == ["two"]
    lines, events = cli.spawn("logs", "-f", "-n", "1"), cli.spawn("events", "-f", "--json")
    assert lines.stdout.readline() == b"api | three\n"
    new = client.run("echo four", name="new").job.id
    assert lines.stdout.readline() == b"new | four\n"
    assert next(event for event in map(json.loads, events.stdout) if event["kind"] == "ended")["job"] == new


@pytest.mark.own_home
def test_the_last_lines_of_output_that_was_all_dropped_are_a_gap(cli, client, configure):
    job = client.run("seq 100000").job.id
    configure('[retention]\nmax_job_size = "1B"\n')
    client.prune()
    for flags in ([], ["--raw"], ["--timestamps"], ["--max-chars", "500"]):
        done = cli("logs", "-n", "2", *flags, job)
        assert (done.out, "588,895 bytes" in done.err) == ("", True), flags
