import json
import socket

import pytest

from tests.support.commands import refused, shared_files


def extract(client, stdout, **options):
    return client.run(["cat"], stdin=stdout, extract_json=True, **options)


def test_json_that_is_too_deep_is_not_called_missing(cli):
    for form in ([], ["--brief"]):
        done = cli(*form, "run", "--extract-json", "echo", "[" * 201 + "]" * 201)
        assert ("deeper than the limit of 200" in done.out + done.err, "no JSON" in done.out + done.err) == (
            True,
            False,
        )
    assert "holds no JSON" in cli("run", "--extract-json", "echo", "text").err


def test_j1_a_value_among_noise(client):
    reply = extract(client, '[WARN] retry [1] {soon}\n{\n"id": 5,\n"s": "a}b"\n}\nbye\n')
    assert (reply.parsed_json, reply.json_lines, reply.schema_valid) == ({"id": 5, "s": "a}b"}, [2, 5], None)


def test_j2_the_first_that_fits_the_schema_wins(client, workspace):
    stdout = '{"level":"info"}\n{"id":5}\n{"level":"info"}\n'
    (workspace / "schema.json").write_text('{"required": ["id"]}', encoding="utf-8-sig")
    reply = extract(client, stdout, schema="schema.json")
    assert (reply.parsed_json, reply.json_candidates, reply.schema_valid) == ({"id": 5}, 3, True)
    none = extract(client, stdout, schema={"properties": {"level": {"type": "integer"}}, "required": ["level"]})
    assert (none.parsed_json, none.schema_errors) == (
        {"level": "info"},
        ["root.level: 'info' is not of type 'integer'"],
    )


@pytest.mark.parametrize(
    "stdout",
    [
        '\x1b[1;39m{\n  \x1b[34;1m"a"\x1b[0m: 1\n}\x1b[0m\n',
        '\ufeff{"a": 1}',
        '{\r\n"a": 1\r\n}\r\n',
        '```json\n{"a": 1}\n```\n',
    ],
)
def test_j3_colours_marks_and_fences(client, stdout):
    assert extract(client, stdout).parsed_json == {"a": 1}


def test_only_the_last_attempts_stdout_counts(client, cli):
    script = "echo '[0]' >&2; [ -e again ] && echo '[2]' || { touch again; echo '[1]'; exit 1; }"
    assert json.loads(cli("run", "--retries", "1", "--extract-json", "-c", script).out) == [2]


def test_a_pattern_cannot_hang(client):
    assert (
        extract(client, json.dumps(["a" * 5000 + "!"]), schema={"items": {"pattern": "^(a+)+$"}}).schema_valid is False
    )


def test_a_bad_schema_is_refused_before_the_job_runs_and_nothing_is_fetched(client):
    with socket.create_server(("127.0.0.1", 0)) as server:
        remote = {"items": {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema"}}
        for schema in ("{oops", {"type": "thing"}, {"$ref": "#"}, {"pattern": "("}, remote):
            with refused("bad_argument", "schema"):
                client.run("true", schema=schema)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    with refused("too_large"):
        client.run("true", schema='{"not":' * 500 + "{}" + "}" * 500)
    assert client.history().jobs == []


def test_the_public_json_files(client):
    for path in shared_files("json"):
        stdout = b"[INFO] starting\n" + path.read_bytes() + b"\n[INFO] done\n"
        assert extract(client, stdout).parsed_json == json.loads(path.read_bytes()), path


@pytest.mark.parametrize(("extra", "is_valid"), [('{"a": true}', True), ('{"a": 1.0}', False)])
def test_unique_items_takes_a_large_array(client, workspace, extra, is_valid):
    items = ", ".join(f'{{"a": {number}}}' for number in range(20_000))
    (workspace / "out").write_text(f"[{items}, {extra}]")
    assert client.run("cat out", schema={"uniqueItems": True}).schema_valid is is_valid
