import json

import pytest

from tests.support.commands import refused

LOG = r"""starting up, status unknown
{"status": 200, "ms": 9.5, "user": {"name": "ada"}, "tags": ["a", "b"], "ok": true}
{"status": 500, "ms": 100, "user": {"name": "Bob Li"}, "http.method": "GET", "id": 9007199254740993}
level=error status=503 took=1.5s msg="upstream \"db\" timed out"
level=info status=99 took=20ms msg=fine
api_1  | {"status": "504", "user": {"name": "\u0061da"}}
{"status": 502, "cut off
[1, 2, 3]
"""


@pytest.fixture
def job(client, workspace):
    (workspace / "log").write_text(LOG.replace("\n", "\r\n").replace('{"status": 200', '\ufeff{"status": 200'))
    return client.run(["cat", "log"]).job.id


def test_conditions(client, job):
    expected = {
        ("status>=500",): [3, 4, 6],
        ("status < 100",): [5],
        ("status!=200",): [3, 4, 5, 6],
        ("status=5e2",): [3],
        ("ms>10",): [3],
        ("ms<=9.5",): [2],
        ("took>=1s",): [4],
        ("user.name=ada",): [2, 6],
        ('user.name="Bob Li"',): [3],
        ("http.method=GET",): [3],
        ("tags.1=b",): [2],
        ("ok=true",): [2],
        ("id=9007199254740992",): [],
        ('msg~"db" timed',): [4],
        ("status>=500", "level=error"): [4],
        ("absent!=1",): [],
    }
    assert {where: [each.line for each in client.search(where=where).matches] for where in expected} == expected
    assert [each.line for each in client.search("Bob", where=["status>=500"]).matches] == [3]


@pytest.mark.exhaustive
def test_counts_and_groups_from_an_export(client, cli, job):
    def search(*words):
        return json.loads(cli("--db", "copy.db", "search", "--json", *words).out)

    client.export("copy.db")
    assert search("--where", "status>=500", "--count")["count"] == 3
    assert search("--count", "status")["count"] == 7
    assert search("--group-by", "user.name")["groups"] == [
        {"value": "ada", "count": 2},
        {"value": "Bob Li", "count": 1},
    ]
    assert search("--group-by", "status", "--where", "status<300", "--limit", "1")["omitted_groups"] == 1


def test_lines_are_grouped_by_their_shape(client):
    client.run("for n in $(seq 30); do echo GET /users/$n took ${n}ms id=$RANDOM$RANDOM; done; echo bye")
    groups = client.search(group_by="template").groups
    assert [(each.value, each.count) for each in groups] == [("GET /users/# took # id=#", 30), ("bye", 1)]


@pytest.mark.parametrize(
    ("where", "column"),
    [("status", 7), (">5", 1), ("status>>5", 8), ("a=", 3), ('a="b', 3), ("a=1 and b=2", 5), ("a>1 b=2", 5)],
)
def test_a_bad_condition_gets_its_place_and_an_example(client, where, column):
    with refused("bad_argument", f"column {column}", f"\n  {where}\n  {' ' * (column - 1)}^", "status>=500"):
        client.search(where=[where])
