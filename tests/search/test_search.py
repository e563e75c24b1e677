import fnmatch
import re
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psutil
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep import Client
from prockeep.model import requests
from prockeep.model.callbacks import ignore
from prockeep.model.output import Stream
from prockeep.search import blocks, queries
from prockeep.store.output import assembly
from prockeep.text.clean import clean
from tests.support.commands import refused, shared_files
from tests.support.processes import eventually
from tests.support.stores import Store

WORDS = [
    "error",
    "Error",
    "warn",
    "timeout",
    "timed out",
    " ",
    "Straße",
    "STRASSE",
    "İstanbul",
    "ΣΟΦΟΣ",
    "σοφος",
    "é",
    "42",
]
TOKENS = [word.encode() for word in WORDS] + [b"\n", b"\n", b"\r\n", b"\x1b[31m", b"err\x1b[0mor", b"\xff", b"\r"]
OUTPUT = st.lists(st.sampled_from(TOKENS), max_size=60).map(b"".join)
REGEXES = [
    *(
        "error|warn",
        "time(d )?out",
        "^error",
        "42$",
        r"\d+ \w",
        r"\bwarn\b",
        "(error)?warn",
        "(?:warn){2}",
        "e.*t",
        "^$",
    ),
    *("Straße|x", "σοφος", r"(?<=42)warn", r"(error)\1", r"[^e]rror", r"é\s", "error(timeout|)", r"^\W", r"\Awarn"),
]
SEARCHES = st.tuples(st.just("literal"), st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map("".join)) | (
    st.tuples(st.just("regex"), st.sampled_from(REGEXES))
    | st.tuples(st.just("glob"), st.sampled_from(["*error*", "warn*", "*[0-9]", "?", "*time?ut*", "[!e]*ß*"]))
)


def plain_scan(lines, mode, pattern, ignore_case):
    fold = str.casefold if ignore_case else str
    tests = {
        "literal": lambda line: fold(pattern) in fold(line),
        "glob": lambda line: fnmatch.fnmatchcase(fold(line), fold(pattern)),
        "regex": lambda line: regex.search(pattern, line, regex.IGNORECASE if ignore_case else 0),
    }
    return [(number, line) for number, line in enumerate(lines, start=1) if tests[mode](line)]


def all_pages(store, **arguments):
    found, cursor = [], None
    while True:
        page = queries.search(store.db, requests.Search({**arguments, "cursor": cursor}), None, ignore)
        found += [(match.line, match.text) for match in page.matches]
        if not (cursor := page.cursor):
            return found


@settings(max_examples=400)
@mock.patch.object(blocks, "MOST_MEMBERS", 9)
@given(OUTPUT, st.integers(1, 40), st.integers(8, 200), SEARCHES, st.booleans(), st.booleans(), st.integers(1, 5))
def test_search_equals_a_plain_scan(output, read_size, chunk_size, search, ignore_case, has_ended, limit):
    store = Store(chunk_size)
    for at in range(0, len(output), read_size):
        store.write(Stream.STDOUT, output[at : at + read_size])
        if at // read_size % 4 == 1:  # so blocks are written again as they grow
            store.index()
    if has_ended:
        store.end()
    store.index()
    *lines, last = clean(output, unfinished=not has_ended).split("\n")
    lines += [last] if last or (has_ended and not output.endswith(b"\n") and output) else []
    found = all_pages(store, mode=search[0], pattern=search[1], ignore_case=ignore_case, limit=limit)
    assert found == plain_scan(lines, *search, ignore_case)


def test_signatures_spare_most_chunks(monkeypatch):
    store, opened = Store(4096), []
    store.write(Stream.STDOUT, b"".join(b"request %d done\n" % number for number in range(50_000)) + b"id=9f3c77aa\n")
    store.end()
    store.index()
    monkeypatch.setattr(queries, "decompress", lambda body, real=queries.decompress: opened.append(1) or real(body))
    assert all_pages(store, pattern="ID=9F3C77AA", ignore_case=True) == [(50_001, "id=9f3c77aa")]
    assert len(opened) <= 2


def test_signatures_spare_chunks_for_a_condition_but_not_one_that_spells_it_otherwise(monkeypatch):
    store, opened = Store(4096), []
    filler = b"".join(b'{"status": %d, "user": "nobody"}\n' % number for number in range(20_000))
    for line in (b'{"user": "lovelace"}\n', b'{"user": "love\\u006cace"}\n'):
        store.write(Stream.STDOUT, filler + line)
    store.end()
    store.index()
    monkeypatch.setattr(queries, "decompress", lambda body, real=queries.decompress: opened.append(1) or real(body))
    assert [line for line, _ in all_pages(store, where=["user=lovelace"])] == [20_001, 40_002]
    assert len(opened) < len(filler) / 4096  # half of them


@pytest.mark.parametrize("has_ended", [True, False])
def test_a_match_across_the_pieces_of_a_long_line_is_found_once(monkeypatch, has_ended):
    monkeypatch.setattr(assembly, "LONGEST_HELD_LINE", 70_000)
    store = Store(4096)
    for data in (b"first\n" + b"x" * 70_000 + b"NEE", b"DLE" + b"y" * 80_000, b"NEEDLE"):
        store.write(Stream.STDOUT, data)
    if has_ended:
        store.end()
    assert [line for line, _ in all_pages(store, pattern="xNEEDLEy")] == [2]
    assert [line for line, _ in all_pages(store, pattern="NEEDLE")] == [2]
    assert all_pages(store, pattern="^y", mode="regex") == []


def test_filters_context_and_order(client):
    old = client.run("echo hit old").job
    new = client.run("seq 3; echo hit out; seq 4 6").job
    loud = client.run("echo hit err >&2").job
    assert [match.job for match in client.search("hit").matches] == [loud.id, new.id, old.id]
    assert [match.text for match in client.search("hit", stream="stderr").matches] == ["hit err"]
    assert [match.job for match in client.search("hit", since=new.started_at).matches] == [loud.id, new.id]
    assert [match.job for match in client.search("hit", until_time=new.started_at).matches] == [old.id]
    (match,) = client.search("hit", new.id, context=2).matches
    assert (match.line, match.before, match.after) == (4, ["2", "3"], ["4", "5"])
    assert client.search("hit", workspace="/elsewhere").matches == []
    assert client.search("hit out", workspace="/elsewhere", everywhere=True).matches[0].job == new.id


def test_no_pattern_hangs(client):
    client.run("printf 'a%.0s' $(seq 5000); echo 'b!é'")
    assert client.search(r"(a+)+$", mode="regex").matches == []
    assert client.search(r"^(\w|\w\w)+$", mode="regex").matches == []
    assert client.search("*a" * 50 + "c", mode="glob").matches == []
    with refused("pattern_too_slow"):
        client.search(r"^(a|aa)+\1(?=c)", mode="regex")
    with refused("pattern_too_slow", "repeats itself"):
        client.search("(?=a)" + "a" * 4000, mode="regex")
    assert len(client.search("(?=a)a{4000}", mode="regex").matches) == 1
    with refused("too_large"):
        client.search(r"(((a{999}){999}){999})(?=b)", mode="regex")
    with refused("bad_argument", "regex"):
        client.search("(", mode="regex")


def test_public_logs_come_back_exactly_and_search_agrees_with_a_scan(client):
    for path in shared_files("logs"):
        data, job = path.read_bytes(), client.run(["cat", path]).job.id
        assert b"".join(client.iter_output(job, raw=True)) == data, path
        if not re.search(rb"[\x00-\x08\x0b-\x1f]", data):
            expected = [number for number, line in enumerate(data.split(b"\n"), start=1) if b"e " in line]
            assert [match.line for match in client.search("e ", job, limit=100_000).matches] == expected, path


@pytest.mark.own_home
def test_a_search_stops_when_its_client_goes_away(client):
    client.run("yes aaaaaaaaaaab | head -c 300000000")
    supervisor, leaving = psutil.Process(client.daemon().pid), Client()
    with ThreadPoolExecutor() as threads:
        search = threads.submit(leaving.search, r"(a+)\1(?=c)", mode="regex")  # minutes of work, in short steps
        eventually(lambda: supervisor.cpu_percent(0.2) > 20 and not search.done())
        leaving.close()
        with refused("cancelled"):
            search.result()
    eventually(lambda: supervisor.cpu_percent(0.3) < 5)
