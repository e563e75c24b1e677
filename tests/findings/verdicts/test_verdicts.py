"""The verdict, `tests`, `repeat` and the briefing, as a user meets them."""

import json
import re

import pytest

from tests.support.commands import PYTHON, refused
from tests.support.failing_projects import FIFTY_TWO_FAILURES
from tests.support.git import commit
from tests.support.processes import eventually
from tests.support.suites import PYTEST, QUICK, SUITES, counts

UNITTEST = SUITES["unittest"]  # it starts in a tenth of pytest's time


@pytest.fixture
def edit_and_run(client, project):
    def run(more="", **fates):
        UNITTEST.write(project, **fates)
        return UNITTEST.run(client, more)

    return run


@pytest.fixture
def coin(project, tmp_path):
    """A test that fails in each second run, beside one that always passes."""
    (project / "test_coin.py").write_text(
        "import unittest\nclass Coin(unittest.TestCase):\n    def test_fine(self): pass\n    def test_toss(self):\n"
        f"        with open({str(tmp_path / 'tosses')!r}, 'a') as file:\n"
        "            file.write('.')\n            self.assertTrue(file.tell() % 2)\n"
    )
    return f"{PYTHON} -B -m unittest"


def test_v1_the_header_and_the_reply_put_what_is_new_first(brief_mcp, project):
    def run():
        return brief_mcp.text("run", command=FIFTY_TWO_FAILURES.command, env=QUICK).split("\n")

    FIFTY_TWO_FAILURES.write(project)
    first = run()[0].partition(":")[0]
    source = project / "fmt.py"
    source.write_text(source.read_text().replace(", indent=2", ""))
    header, *lines = run()
    assert header.endswith(f"4 failed, 2 causes; since {first}: 4 still, 48 fixed; 1 file changed: fmt.py")
    assert [bool(re.match(r"2x .*; still, as shown before\]$", line)) for line in lines[:3]] == [True, True, False]

    source.write_text(
        source.read_text()
        .replace("return text", "return text.missing")
        .replace("return len", "print('here'); return len")
    )
    header, *lines = run()
    assert "48 new, 4 still; 1 file changed: fmt.py" in header
    labels = re.findall(r"^(\d+)x .*; ([a-z, ]+)\]$", "\n".join(lines), re.MULTILINE)
    assert labels[-2:] == [("2", "still"), ("2", "still, as shown before")]
    assert {label for _, label in labels[:-2]} == {"new"}
    assert "  printed: here" in lines


def test_a_reply_with_a_verdict_keeps_to_its_size(brief_mcp, project, coin):
    UNITTEST.write(project, **{f"n{number}": "fail" for number in range(60)})
    (project / "test_shop.py").write_text((project / "test_shop.py").read_text().replace("1 == 2", "0, self.id()"))
    replies = [brief_mcp.text("run", command=coin, max_chars=1500) for _ in range(2)]
    assert "60 still, 1 flaky" in replies[1]
    assert 1000 < len(replies[1]) <= 1500


def test_another_reader_gets_the_failures_in_full(new_reader, project):
    UNITTEST.write(project, a="fail")
    first, second = new_reader(brief=True), new_reader(brief=True)
    replies = [UNITTEST.run(reader) for reader in (first, first, second)]
    assert ["Traceback" in each.output for each in replies] == [True, False, True]


def test_v3_a_sharp_fall_in_the_number_of_tests_is_pointed_out(brief_mcp, project):
    headers = []
    for fates in (["pass"] * 9, ["pass"] * 8 + ["skip"], ["pass"] + ["skip"] * 8):
        UNITTEST.write(project, **{f"n{number}": fate for number, fate in enumerate(fates)})
        headers.append(brief_mcp.text("run", command=UNITTEST.command, env=QUICK).partition("\n")[0])
    assert "only" not in headers[1]
    assert f"only 1 test ran, against 8 in {headers[1].partition(':')[0]}; 1 file changed" in headers[2]


def test_v4_a_test_that_flips_on_the_same_files_is_flaky(client, brief_mcp, project, coin):
    headers = [brief_mcp.text("run", command=coin).partition("\n")[0] for _ in range(2)]
    commit()
    headers.append(brief_mcp.text("run", command=coin).partition("\n")[0])
    for header, runs in zip(headers[1:], (2, 3), strict=True):
        flaky = f"1 flaky (test_coin.Coin.test_toss failed 1 of {runs} runs on the same files); 0 files changed"
        assert header.endswith(f": {flaky}")
    assert [(each.status, each.failures) for each in client.tests().tests] == [("flaky", 1)]

    source = project / "test_coin.py"
    source.write_text(source.read_text().replace("file.write", "file.missing"))
    assert counts(client.run(coin)) == {"new": 1}  # it fails in another way


@pytest.mark.parametrize("how", ["no git", "variable", "edit while it runs"])
@pytest.mark.exhaustive
def test_flaky_needs_the_same_conditions_to_be_known(client, brief_mcp, project, coin, how):
    if how == "no git":
        (project / ".git/HEAD").unlink()
    if how == "edit while it runs":
        (project / "note").write_text("one")
        coin = f"{coin} && sleep 0.1 && echo two > note"
    client.run(coin)
    (project / "note").write_text("one") if how == "edit while it runs" else None
    header = brief_mcp.text("run", command=coin, env={"MODE": "other"} if how == "variable" else {}).split("\n")[0]
    assert ": 1 new;" in header
    assert ("which files changed is unknown" in header) == (how == "no git")


def test_a_run_that_is_cut_off_or_selects_others_fixes_nothing(client, project):
    def run(more, **options):
        return UNITTEST.run(client, more, name="tests", **options)

    UNITTEST.write(project, a="fail", b="fail", c="pass")
    run("")
    UNITTEST.write(project, a="fail", b="pass", c="pass")
    assert counts(run("-f")) == {"still": 1, "unconfirmed": 1}
    assert counts(other := run("-k test_c")) == {"unconfirmed": 1}
    assert other.verdict.doubt == "the command differs"
    assert counts(run("test_shop.Shop.test_b")) == {"fixed": 1}
    assert counts(run("; sleep 60", timeout=0.5)) == {"still": 1}
    UNITTEST.write(project, a="pass", b="pass", c="pass")
    assert counts(run("2>&1 | head -1")) == {"unconfirmed": 1}


def test_among_fewer_tests_it_counts_those_that_must_have_passed(edit_and_run):
    edit_and_run(a="fail", b="fail", c="fail", d="pass")
    reply = edit_and_run(a="pass", b="pass", c="pass")
    assert (counts(reply), reply.verdict.doubt) == ({"fixed": 2, "unconfirmed": 1}, "fewer tests ran")
    assert counts(edit_and_run(a="fail", b="pass", c="pass")) == {"new": 1}


def test_an_old_log_that_is_only_shown_is_no_run_of_tests(client, project):
    UNITTEST.write(project, a="fail")
    client.run(f"{UNITTEST.command} 2> old.log")
    assert "FAIL: test_a" in client.run("cat old.log").output
    assert client.tests().tests == []


def test_tests_says_with_which_run_commit_and_files_each_broke(client, cli, mcp, project, edit_and_run):
    old = edit_and_run(a="fail", b="fail", c="fail").job.id
    good = edit_and_run(a="fail", b="pass", c="pass").job.id
    head = commit()
    broke = edit_and_run(a="fail", b="fail", c="pass").job.id
    last = edit_and_run("-v", a="fail", b="fail", c="pass").job.id
    listed = json.loads(cli("tests", "--json").out)["tests"]
    fields = ("id", "status", "first_failed", "last_failed", "failures", "message")
    message = "AssertionError: False is not true"
    assert [tuple(map(each.get, fields)) for each in listed] == [
        ("test_shop.Shop.test_b", "failing", broke, last, 3, message),  # it broke last
        ("test_shop.Shop.test_a", "failing", old, last, 4, message),
        ("test_shop.Shop.test_c", "fixed", old, old, 1, message),
    ]
    story = rf"failing since {broke}, \w+ ago; commit {head[:8]}; 1 file changed since {good}: test_shop.py"
    assert re.match(rf"1 failing\n{story}\n  test_shop.Shop.test_b  ", cli("tests", "TEST_B").out)
    session = mcp()
    assert session("history", tests=True)["tests"] == listed
    assert session("history", tests="test_c")["tests"] == listed[2:]
    assert client.tests(limit=1).omitted_tests == 2
    with refused("bad_argument", "job"):
        client.history(old, tests=True)

    client.export("copy.db")
    assert json.loads(cli("--db", "copy.db", "tests", "--json").out)["tests"] == listed
    client.export("copy.jsonl", job=good)
    entries = map(json.loads, (project / "copy.jsonl").read_text().splitlines())
    assert [each["id"] for each in entries if each["type"] == "finding"] == ["test_shop.Shop.test_a"]


def test_repeat_says_how_often_each_test_failed(cli, reader, brief_mcp, coin):
    done = cli("run", "--repeat", "3", "-c", f"{coin} 2>&1", status=1)
    assert done.out.count("Ran 2 tests") == 3
    assert "prockeep: 1 of 3 runs failed\ntest_coin.Coin.test_toss failed 1 of 3: AssertionError" in done.err
    header, first, *rest = brief_mcp.text("run", command=coin, repeat=4).split("\n")
    assert (header.endswith("2 of 4 runs failed"), "test_toss failed 2 of 4" in first) == (True, True)
    assert "\n".join(rest).count("FAIL: test_toss") == 1
    assert reader.run(f"{coin} 2>&1 | cat", repeat=2).repeats.failed == 1
    assert reader.run("cat", stdin="again\n", repeat=2).output == "again\nagain\n"
    assert reader.notices().notices == []
    with refused("bad_argument", "retries"):
        reader.run("true", repeat=2, retries=1)


@pytest.mark.own_home
def test_findings_are_masked_outlast_the_output_and_go_with_their_job(client, configure, home, project):
    secret, pasted = "ghp_" + "a1B2" * 9, "Zq8vLm3Xk9Tr5Wp2"
    (project / "test_a.py").write_text(
        "import atexit, os, unittest\nclass A(unittest.TestCase):\n"
        f"    def test_a(self): self.fail(os.environ['API_TOKEN'] + ' and ' + {pasted[::-1]!r}[::-1])\n"
        "def noise(): print(os.urandom(400_000).hex('\\n', 40), flush=True)\n"
        "noise(), atexit.register(noise)\n"  # retention keeps a log's two ends longest
    )
    job = client.run(UNITTEST.command, env={"API_TOKEN": secret}).job.id
    assert client.tests().tests[0].message == f"AssertionError: [masked API_TOKEN] and {pasted}"
    configure('[retention]\nmax_job_size = "1kB"\n')
    client.prune()
    assert eventually(lambda: not client.search(pasted).matches)
    assert client.redact(pasted).jobs == [job]
    assert (pasted in client.tests().tests[0].message, client.tests().tests[0].id) == (False, "test_a.A.test_a")
    client.rm(job)
    assert client.tests().tests == []


def test_v7_the_briefing_lists_only_the_failures_that_are_still_real(client, cli, project):
    (project / "stops.py").write_text("breakpoint()\nprint()\n")
    commit()
    (project / "stops.py").write_text("breakpoint()\nprint(1)\n")
    for command in ("grep -r nothing-here stops.py", "git diff --quiet", "cat mistyped", "cd . && test -d none"):
        assert client.run(command).job.failed
    assert client.run([PYTHON, "stops.py"], stdin="q\n").job.failed
    SUITES["pytest"].write(project, a="fail")
    client.run(f"{PYTEST} -p no:cacheprovider", env=QUICK)
    client.run(f"{PYTEST} test_shop.py::test_a", env=QUICK)
    real = client.run("touch made; false").job.id
    assert [(each.times, each.edited_since) for each in client.status().failures] == [
        (1, []),
        (1, ["made"]),
        (1, ["made"]),
    ]
    SUITES["pytest"].write(project, a="pass")
    client.run(PYTEST, env=QUICK)
    briefing = client.status()
    assert [each.id for each in briefing.failures] == [real]
    assert (briefing.counts["harmless"], briefing.counts["fixed"]) == (5, 2)
    assert "it predates edits to 1 file: test_shop.py" in cli("--brief", "status").out


_TWO_TESTS = "def test_a():\n    assert {}\ndef test_b():\n    assert {}\n"
_CASES = "import pytest\n@pytest.mark.parametrize('n', {})\ndef test_n(n):\n    assert n != 2\n"
_GO_TEST = 'package demo\nimport "testing"\nfunc TestA(t *testing.T) {{ t.Log(1); t.{}("no") }}\n'
_JEST_TESTS = "test{}('a', () => {{}})\ntest('b', () => {{ throw 1 }})\n"
# The runner, and then for each run its options, its file of tests, and the verdict.
SERIES = {
    "a case is replaced": ("pytest", ("", _CASES.format([1, 2]), {}), ("", _CASES.format([1, 3]), {"unconfirmed": 1})),
    "a case is added": (
        "pytest",
        ("", _CASES.format([1, 2]), {}),
        ("", _CASES.format([1, 2, 3]).replace("!= 2", "> 0"), {"fixed": 1}),
    ),
    "only a comment is left": (
        "pytest",
        ("", _TWO_TESTS.format(0, 1), {}),
        ("", "# def test_a\n" + _TWO_TESTS.format(1, 1).replace("test_a", "test_c"), {"unconfirmed": 1}),
    ),
    "the last failed again": (
        "pytest",
        ("", _TWO_TESTS.format(0, 0), {}),
        ("--lf", _TWO_TESTS.format(1, 0), {"still": 1, "fixed": 1}),
        ("--lf", _TWO_TESTS.format(1, 1), {"fixed": 1}),
    ),
    "go skips in silence": (
        "go",
        ("", _GO_TEST.format("Fatal"), {}),
        ("", _GO_TEST.format("Skip"), {"unconfirmed": 1}),
    ),
    "only another for a while": (
        "jest",
        ("", _JEST_TESTS.format(""), {}),
        ("", _JEST_TESTS.format(".only"), {"unconfirmed": 1}),
        ("", _JEST_TESTS.format(""), {"still": 1}),
    ),
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("case", SERIES)
def test_a_test_is_fixed_only_if_it_has_run_again(client, project, case):
    runner, *steps = SERIES[case]
    (suite := SUITES[runner]).write(project)
    for options, text, verdict in steps:
        (project / suite.file).write_text(text)
        assert counts(suite.run(client, options, name="tests")) == verdict


def test_a_pass_of_other_tests_under_its_name_leaves_a_failure_in_the_briefing(client, project):
    UNITTEST.write(project, a="fail", b="pass")
    failed = UNITTEST.run(client, name="tests").job.id
    assert not UNITTEST.run(client, "-k test_b", name="tests").job.failed
    assert [each.id for each in client.status().failures] == [failed]


def test_repeat_fails_as_its_command_does_if_that_cannot_start(cli, workspace):
    assert "runs failed" not in cli("--brief", "run", "--repeat", "3", "--", "no-such-program", status=127).out
    (workspace / "once").write_text("#!/bin/sh\nrm once\n")
    (workspace / "once").chmod(0o755)
    cli("run", "--repeat", "3", "--", "./once", status=127)
