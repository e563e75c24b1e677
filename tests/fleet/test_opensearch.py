"""Shipping to a real OpenSearch, and asking it. The local reply is the reference for each of the fleet's."""

import json
import random
import re
import shutil
from functools import partial
from pathlib import Path

import pytest

from prockeep import Client
from prockeep.model.wire import to_json
from scripts.opensearch import cluster
from tests.support.commands import PYTHON, refused
from tests.support.fleet import Answer, MockServer, forwarding_to, http_json, new_index, opensearch_address, set_fleet
from tests.support.hooks import Conversation
from tests.support.processes import eventually, gate, kill_supervisor

pytestmark = [pytest.mark.opensearch, pytest.mark.own_home]

ODD_LINES = [
    "a*b?c\\d wild", "aXbYc", 'status:500 AND "quoted" OR (x) -y', "STRASSE", "Straße", "ΟΔΟΣ οδος", "İstanbul", "ſhip",
    "日本語のログ", "emoji 😀 here", "tab\there", "\x1b[31mred\x1b[0m error: coloured", "10%\r50%\r100% done", "",
    '{"status": 503, "path": "/a"}', '{"status": 200, "path": "/b"}', "MiXeD CaSe", "x" * 70_000 + " needle-in-long",
]  # fmt: skip


@pytest.fixture
def server():
    return opensearch_address()


@pytest.fixture
def index(server, home):
    set_fleet(home, opensearch=server, host="a", output="all", index=(name := new_index()))
    yield name
    http_json(server, f"/{name}-*", method="DELETE")


@pytest.fixture
def fleet(index):
    return Client(fleet=True)


@pytest.fixture
def past(client, index):
    """Some jobs of every kind, all delivered."""
    rng = random.Random(1)
    lines = [f"step {n} took {rng.randrange(999)}ms req={rng.getrandbits(48):012x}" for n in range(3000)]
    for at, line in enumerate([*ODD_LINES, "ValueError: the cause"]):
        lines.insert(150 * at + 7, line)
    Path("log").write_bytes("\n".join(lines).encode() + b"\nbad \xff byte")
    client.run("test ! -e broken", name="tests")
    client.run("head -n 1500 log; echo to stderr >&2; tail -n 1600 log; exit 1", name="tests", retries=1, backoff=0)
    client.run("head -n 400 log", pty=True, cols=50)
    client.run([PYTHON, "-c", "print('y' * 1_500_000 + 'across' + 'z' * 1_500_000, '\\nafter')"])
    client.run(["no-such-program"])
    client.fleet_flush()


def as_local(result):
    text = re.sub(r'"a/(j\d+)"', r'"\1"', json.dumps(to_json(result))).replace(', "host": "a"', "")
    return json.loads(re.sub(r'"cursor": "s[^"]*"', '"cursor": "of a search"', text))


def same(method, *arguments, brief=False, **options):
    here, there = (getattr(Client(fleet=each, brief=brief, reader=False), method) for each in (False, True))
    expected = as_local(here(*arguments, **options))
    prefixed = [re.sub(r"^j\d+$", r"a/\g<0>", each) if isinstance(each, str) else each for each in arguments]
    assert as_local(there(*prefixed, **options)) == expected, (method, arguments, options)
    return expected


def test_ps_attempts_and_hosts(past, client, fleet):
    assert len(same("attempts", "j2")["attempts"]) == 2
    assert [job["id"] for job in same("ps", recent=2)["jobs"]] == ["j4", "j5"]
    client.start("cat")
    client.fleet_flush()
    assert [(job.id, job.host) for job in fleet.ps().jobs] == [("a/j6", "a")]
    assert "may have died" in fleet.ps().caveat and "may have died" in fleet.status("a/j6").caveat
    assert [(each.name, each.jobs, each.live, each.failed) for each in client.fleet_hosts().hosts] == [("a", 6, 1, 2)]


def test_replies_about_one_job_equal_the_local_ones(past, client, fleet):
    for job in ("j1", "j2", "j3", "j4", "j5", "tests"):
        for brief in (False, True):
            same("why", job, brief=brief), same("status", job, brief=brief), same("logs", job, digest=True, brief=brief)
        same("logs", job), same("events", job), same("job", job)
    assert "ValueError: the cause" in fleet.why("a/j2", digest=True).digest
    assert Client(fleet=True, brief=True).why("a/tests").last_good.job == "a/j1"
    middle = client.search("to stderr").matches[0].time
    for options in (
        *({"from_line": line, "tail": 120} for line in (1, 100, 101, 2999, 6000, 99_999)),
        *({"tail": tail, "stream": stream} for tail in (0, 1, 5000) for stream in (None, "stderr")),
        *({"attempt": 1}, {"attempt": 2, "timestamps": True}, {"since": middle}, {"until_time": middle}),
    ):
        same("logs", "j2", **options)
    page = {"more": True, "cursor": "start"}
    while page["more"]:
        page = same("logs", "j2", cursor=page["cursor"], max_chars=30_000)
    for job in ("j2", "j3", "j4"):
        assert b"".join(fleet.iter_output(f"a/{job}", raw=True)) == b"".join(client.iter_output(job, raw=True))
    for tail in (None, 7):
        assert as_local(list(fleet.iter_lines(tail=tail))) == as_local(list(client.iter_lines(tail=tail)))


def test_a_search_text_is_only_text_and_finds_what_the_local_one_does(past, client):
    rare = re.search(r"req=\w+", client.logs("j2", from_line=777, tail=1).output)[0]
    texts = [
        "a*b?c",
        "*",
        "?",
        "\\",
        "c\\d",
        "status:500",
        "AND",
        '"quoted"',
        "(x) -y",
        "日本語",
        "😀 here",
        "tab\there",
    ]
    texts += ["red error", "100% done", "needle-in-long", "yacrossz", "after", "\ufffd byte", "MiXeD", rare]
    for text in texts:
        assert same("search", text)["matches"], text
    for text in ("strasse", "STRAßE", "οδοσ", "İSTANBUL", "ship", "mixed case", rare.upper()):
        assert same("search", text, ignore_case=True)["matches"], text
    for text in ("mixed", "a*c", "10%", "no such text", "x" * 9000 + "q", "wild\naXb"):
        assert not same("search", text)["matches"], text
    for regex in (r"Value\w+: (the|a) cause", r"(?i)istanbul|MIXED", r"^\D{3}$|\d\d%", r"took 99\dms"):
        assert same("search", regex, mode="regex", context=2)["matches"], regex
    same("search", "step 2*ms*", "j2", mode="glob"), same("search", "to", stream="stderr")
    assert same("search", where=["status>=500"], count=True)["count"]
    same("search", group_by="path"), same("search", "step", count=True), same("search", "took", group_by="template")


def test_long_results_come_in_pages(past, client, fleet):
    def all_matches(source):
        pages = [source.search("took 1", limit=37)]
        while pages[-1].more:
            pages.append(source.search("took 1", limit=37, cursor=pages[-1].cursor))
        return as_local([match for page in pages for match in page.matches])

    assert len(expected := all_matches(client)) > 500 and all_matches(fleet) == expected
    for _ in range(260):
        client.run(["true"], owner="me")
    client.fleet_flush()
    for options in ({"limit": 1000}, {"failed": True}, {"name": "tests"}, {"owner": "me"}, {"until_time": "1h"}):
        same("history", **options)
    assert [job.id for job in fleet.history(before="a/j4", limit=2).jobs] == ["a/j3", "a/j2"]
    events, page = [], None
    while not page or page.more:
        page = fleet.events(after=events[-1].id if events else 0, limit=100)
        events += page.events
    expected = sorted((f"a/{each.job}", each.kind, each.time) for each in client.events().events)
    assert sorted((each.job, each.kind, each.time) for each in events) == expected
    assert fleet.events().events == events and len(events) > 520


def test_the_cli_and_mcp(past, cli, brief_mcp, mcp):
    assert cli("--fleet", "--brief", "why", "a/j2").out == cli("--brief", "why", "j2").out.replace(
        "j2", "a/j2", 1
    ).replace("as j1", "as a/j1")
    assert cli("logs", "--fleet", "--host", "a", "j2").out == cli("logs", "j2").out
    assert "a/j5" in cli("--fleet", "history", "--failed").out
    assert "did you mean a?" in cli("--fleet", "--host", "aa", "events", status=2).err
    assert "HOST/j2" in cli("--fleet", "why", "j2", status=2).err and "fleet" in cli("why", "a/j2", status=2).err
    assert brief_mcp.text("history", fleet=True, limit=1).startswith("1 job; more with `before=a/j5`")
    assert "ValueError: the cause" in brief_mcp.text("status", job="a/j2", fleet=True)
    assert brief_mcp.text("read", job="a/j2", fleet=True, tail=1).endswith("bad \ufffd byte")
    assert mcp()("search", pattern="the cause", fleet=True, host="a")["matches"][0]["job"] == "a/j2"


def test_a_new_home_on_the_same_host_overwrites_nothing(client, fleet, home):
    settings = (home / "config.toml").read_text()
    for word in ("first", "second"):
        home.mkdir(exist_ok=True)
        (home / "config.toml").write_text(settings)
        client.run(["echo", word])
        client.fleet_flush()
        if word == "first":
            client.daemon("stop")
            shutil.rmtree(home)
    newer, older = (job.id for job in fleet.history().jobs)
    assert (newer, [fleet.logs(job).output for job in (newer, older)]) == ("a/j1", ["second\n", "first\n"])
    assert fleet.search("first").matches[0].job == older


def stored_lines(server, index):
    sums = {"lines": {"sum": {"script": "doc['next_line'].value - doc['first_line'].value"}}}
    return http_json(server, f"/{index}-output-*/_search", {"size": 0, "aggs": sums})["aggregations"]["lines"]["value"]


def test_lost_answers_failed_items_and_a_kill_double_nothing(client, fleet, home, server, index):
    forward, troubles = forwarding_to(server), ["answer lost", "item failed", "killed", "too large"]

    def troubled(request):
        trouble = troubles.pop(0) if troubles and b'"text"' in request.body else None
        if trouble == "too large":
            return Answer(413)
        answer = forward(request)
        if trouble == "killed":
            kill_supervisor(client)
        if trouble == "item failed":
            items = json.loads(answer.body)["items"]
            http_json(server, f"/{items[0]['index']['_index']}/_doc/{items[0]['index']['_id']}", method="DELETE")
            items[0]["index"] |= {"status": 429, "error": {"type": "rejected_execution_exception"}}
            http_json(server, f"/{index}-output-*/_settings", {"index.gc_deletes": "0s"}, "PUT")
            return answer._replace(body=json.dumps({"errors": True, "items": items}).encode())
        return Answer(504) if trouble == "answer lost" else answer

    with MockServer(troubled) as proxy:
        set_fleet(home, opensearch=proxy.address, host="a", output="all", index=index)
        job = client.start(f"seq 137; {gate()}; seq 138 120000", until="137").job.id
        eventually(lambda: len(troubles) < 4)
        Path("go").touch()
        client.wait(job)
        client.fleet_flush()
        assert "".join(fleet.iter_output(f"a/{job}")).split() == [str(number) for number in range(1, 120_001)]
    assert (troubles, stored_lines(server, index)) == ([], 120_000)


def test_output_that_the_cluster_lacks_is_a_gap(client, fleet, home, server, index):
    job = f"a/{client.run('seq 1000').job.id}"
    client.fleet_flush()
    query = {"query": {"term": {"first_line": 101}}}
    http_json(server, f"/{index}-output-*/_delete_by_query?refresh=true", query)
    assert (fleet.logs(job).dropped_bytes, fleet.search("150").dropped_bytes) == (400, 400)
    assert fleet.logs(job, from_line=150, tail=1).output == "201\n"
    set_fleet(home, opensearch=server, host="a", index=index)
    passed = f"a/{client.run('echo unsent').job.id}"
    client.fleet_flush()
    assert (fleet.logs(passed).dropped_bytes, fleet.search("unsent", passed).dropped_bytes) == (7, 7)
    assert "not sent" in fleet.why(passed).caveat and "not sent" in fleet.search("unsent").caveat


def test_a_shard_that_is_down_is_an_error(client, fleet, server, index):
    client.run("echo found")
    client.fleet_flush()
    nowhere = {"settings": {"index.routing.allocation.require._name": "no-such-node"}}
    http_json(server, f"/{index}-output-2999.01.01?wait_for_active_shards=0", nowhere, "PUT")
    for ask in (lambda: fleet.search("found"), lambda: fleet.logs("a/j1")):
        with refused("fleet_unavailable", "cannot answer in full"):
            ask()


def assert_held_back_until(make_room, client, reason):
    job = client.run("echo held back").job.id
    eventually(lambda: reason in (client.fleet_status().sinks[0].last_error or ""))
    with refused("not_delivered", "still lacks"):
        client.fleet_flush(max_wait=0.2)
    make_room()
    assert client.fleet_flush().sinks[0].rejected == 0
    assert Client(fleet=True).logs(f"a/{job}").output == "held back\n"


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("server")
def test_what_a_full_or_read_only_cluster_refuses_is_sent_once_there_is_room(client, home):
    with cluster() as (node,):  # these settings would hit every other test on the shared one

        def set_cluster(name, value=None):
            http_json(node.address, "/_cluster/settings", {"persistent": {name: value}}, "PUT")

        set_fleet(home, opensearch=node.address, host="a", output="all")
        for name, value, reason in (
            ("cluster.max_shards_per_node", 2, "shards open"),
            ("cluster.blocks.read_only", True, "cluster read-only"),
        ):
            set_cluster(name, value)
            assert_held_back_until(partial(set_cluster, name), client, reason)


def test_what_a_blocked_or_closed_index_refuses_is_sent_later(client, server, index):
    client.run("echo first")
    client.fleet_flush()
    ask = partial(http_json, server)
    ask(f"/{index}-*/_settings", {"index.blocks.write": True}, "PUT")
    assert_held_back_until(lambda: ask(f"/{index}-*/_settings", {"index.blocks.write": None}, "PUT"), client, "blocked")
    ask(f"/{index}-jobs/_close", method="POST")
    assert_held_back_until(lambda: ask(f"/{index}-jobs/_open", method="POST"), client, "index_closed_exception")


def test_old_history_expires_only_with_a_max_age(client, fleet, home, server, index):
    http_json(server, f"/{index}-output-2019.01.01/_doc/older?refresh=true", {}, "PUT")
    for _ in range(2):  # deleting would follow the first round
        client.run("echo new")
        client.fleet_flush()
    assert http_json(server, f"/{index}-output-2019.01.01/_count")["count"] == 1
    old = {"@timestamp": "2020-01-01T00:00:00Z"}
    for name in ("output-2020.01.01", "jobs", "events"):
        http_json(server, f"/{index}-{name}/_doc/old?refresh=true", old, "PUT")
    set_fleet(home, opensearch=server, host="a", output="all", index=index, max_age="7d")
    client.run("echo newer")
    query = {"query": {"ids": {"values": ["old"]}}}
    eventually(lambda: not http_json(server, f"/{index}-*/_count", query)["count"])
    assert f"{index}-output-2020.01.01" not in http_json(server, f"/{index}-*")
    assert fleet.logs("a/j1").output == "new\n"


def test_a_cluster_with_no_history_says_so(fleet):
    with refused("not_found", "no history"):
        fleet.search("anything")


def test_a_recorded_command_and_a_live_jobs_error_arrive(client, fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Conversation().run("echo it broke; exit 3")
    client.start("echo 'ERROR: no till'; sleep 600", until="till")
    assert client.status("j2").open_errors
    client.fleet_flush()
    assert same("why", "j1")["job"]["recorded"]
    assert [each.detail for each in fleet.events("a/j2").events if each.kind == "error"] == [
        {"attempt": 1, "lines": [1]}
    ]
