"""Real tools fail, and their output is read as findings and grouped."""

import re

import pytest

from prockeep.findings import causes
from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.extraction import Extractor, extract
from prockeep.findings.finding import FindingKind
from prockeep.text.budgets import Budget
from prockeep.text.clean import clean
from tests.support.commands import PYTHON
from tests.support.failing_builds import CARGO, CRATE, GO_MODULE, FailingBuild
from tests.support.failing_projects import MANY, PROJECTS, PYTEST, each

SLOW = ("maven", "gradle", "cargo test", "ctest", "django", "eslint", "mypy", "tsc, pretty")


def findings_in(text, folder=""):
    return extract([LineBlock(1, text.encode())], str(folder))


def run(folder, files, command):
    return findings_in(clean(FailingBuild(files, command, []).output(folder)), folder)


def summed_up(findings):
    return [(len(cause.findings), cause.first.message) for cause in causes.group(findings.failures)]


def identities(findings):
    return [(one.identity, one.kind, one.message, one.place, one.spans) for one in findings.found]


@pytest.mark.parametrize(
    "tool", [pytest.param(tool, marks=[pytest.mark.exhaustive] * (tool in SLOW)) for tool in PROJECTS]
)
@pytest.mark.exhaustive
def test_each_tool_gives_its_two_causes(tmp_path, tool):
    build, expected = PROJECTS[tool]
    text = clean(build.output(tmp_path))
    findings = findings_in(text, tmp_path)
    counts = causes.counts(findings)
    assert (counts.failed + counts.errors, counts.causes) == (MANY + 1, 2), text
    grouped = sorted(causes.group(findings.failures), key=lambda cause: -len(cause.findings))
    for cause, (count, message, place, name) in zip(grouped, expected, strict=True):
        first = min(cause.findings, key=lambda one: one.name)  # some runners have no fixed order
        assert (len(cause.findings), first.place and str(first.place)) == (count, place)
        assert (first.suite + first.name).removeprefix("shop.") == (name or "").removeprefix("shop.")
        assert message in first.message
        assert re.search(rf"^{count}x .*{re.escape(message)}", listed(findings), re.MULTILINE)

    lines = text.splitlines(keepends=True)
    stamped = "".join(f"2026-03-01T10:00:{number % 60:02}Z api_1  | {line}" for number, line in enumerate(lines))
    assert identities(findings_in(stamped, tmp_path)) == identities(findings)
    for size in (3, 17):
        extractor = Extractor(str(tmp_path))
        for at in range(0, len(lines), size):
            extractor.add(LineBlock(at + 1, "".join(lines[at : at + size]).encode()), has_opening=True)
        assert identities(extractor.result()) == identities(findings)


def test_an_exception_that_a_test_client_caught_is_the_cause_of_the_assertions_on_its_result(tmp_path):
    files = {
        "app.py": "import click\ndef wrap(text): return text\n@click.command()\ndef main(): wrap('', indent=2)\n",
        "test_app.py": "import app\nfrom click.testing import CliRunner\n"
        + each("def test_NN():\n    result = CliRunner().invoke(app.main)\n    assert 'vNN' in result.output\n")
        + "def test_direct(): app.main([])\n",
    }
    (cause,) = causes.group(run(tmp_path, files, PYTEST).found)
    assert causes.in_one_line(cause, 200) == "TypeError: wrap() got an unexpected keyword argument 'indent'  app.py:4"
    assert len(cause.findings) == MANY + 1


def test_faults_that_only_look_alike_stay_apart(tmp_path):
    files = {
        "app.py": "def a(x): return x[0]\ndef b(x): return x[1]\n",
        "test_app.py": "import app\ndef test_a(): app.a(None)\ndef test_b(): app.b(None)\n"
        "def test_c(): assert False\ndef test_d(): assert False\ndef test_e(): {}['x']\ndef test_f(): {}['y']\n",
    }
    assert [count for count, _ in summed_up(run(tmp_path, files, PYTEST))] == [1] * 6


def test_one_assertion_is_one_cause_whichever_quotes_its_values_hold(tmp_path):
    test = """import pytest\n@pytest.mark.parametrize("text", ["a`", "a'"])\ndef test_it(text): assert text == "a"\n"""
    assert summed_up(run(tmp_path, {"test_it.py": test}, PYTEST)) == [(2, "assert 'a`' == 'a'")]


def test_pytest_errors_in_fixtures_classes_and_files_of_one_name(tmp_path):
    broken = (
        "import pytest\n@pytest.fixture\ndef db():\n    try: {}['url']\n"
        "    except KeyError as error: raise OSError('no database') from error\n"
        "class TestA:\n    @pytest.mark.parametrize('text', ['a - b', 'c] d'])\n    def test_x(self, db, text): pass\n"
        "def test_same():\n    print('a.py:1: error: only printed')\n    assert 1 == 2\n"
    )
    files = {"test_a.py": broken, "test_b.py": "def test_same(): assert 3 == 4\n", "test_c.py": "def (\n"}
    findings = run(tmp_path, files, f"{PYTEST} --continue-on-collection-errors -rA")
    assert findings.is_whole
    assert {one.suite + one.name: (one.kind, one.message, str(one.place)) for one in findings.found} == {
        "test_a.py::TestA::test_x[a - b]": (FindingKind.TEST, "OSError: no database", "test_a.py:5"),
        "test_a.py::TestA::test_x[c] d]": (FindingKind.TEST, "OSError: no database", "test_a.py:5"),
        "test_a.py::test_same": (FindingKind.TEST, "assert 1 == 2", "test_a.py:11"),
        "test_b.py::test_same": (FindingKind.TEST, "assert 3 == 4", "test_b.py:1"),
        "test_c.py": (FindingKind.ERROR, "SyntaxError: invalid syntax", "test_c.py:1"),
    }


def test_no_count_is_claimed_that_the_runner_contradicts_and_no_cause_without_a_message(tmp_path):
    files = {"test_a.py": each("def test_NN(): assert NN == 9, 'a long message ' * 9\n")}
    text = clean(FailingBuild(files, PYTEST, []).output(tmp_path))
    assert causes.counts(findings_in(text)).failed == MANY
    assert causes.counts(findings_in(text.replace(f"{MANY} failed", "60 failed"))) is None
    quiet = causes.counts(run(tmp_path, files, f"env -u CI -u BUILD_NUMBER COLUMNS=60 {PYTEST} --tb=no"))
    assert (quiet.failed, quiet.causes) == (MANY, None)


def test_subtests_of_unittest_are_findings_of_their_own(tmp_path):
    source = (
        "import unittest\nclass A(unittest.TestCase):\n    def test_a(self):\n        for n in range(3):\n"
        "            with self.subTest(n=n): self.assertEqual(n, 0)\n"
    )
    findings = run(tmp_path, {"test_a.py": source}, f"{PYTHON} -m unittest")
    assert [one.identity[1] for one in findings.found] == ["test_a.A.test_a (n=1)", "test_a.A.test_a (n=2)"]
    assert "values: 1; 2" in causes.listing(causes.group(findings.found), Budget(500))


def test_verbose_go_tests_of_one_name_in_two_packages(tmp_path):
    source = 'package {0}\nimport "testing"\nfunc TestA(t *testing.T) {{ t.Error("{0} is off") }}\n'
    logs = 'func TestB(t *testing.T) { t.Log("fine") }\n'
    files = GO_MODULE | {f"{name}/a_test.go": source.format(name) + logs for name in "pq"}
    found = run(tmp_path, files, "go test -v -vet=off ./...").found
    assert [(one.identity[1], one.message) for one in found] == [(f"demo/{n}.TestA", f"{n} is off") for n in "pq"]


def test_vitest_prints_one_error_for_several_tests(tmp_path):
    source = "const error = new Error('no database')\n" + each("test('tNN', () => { throw error })\n")
    findings = run(tmp_path, {"a.test.js": source}, PROJECTS["vitest"][0].command)
    assert (summed_up(findings), findings.is_whole) == ([(MANY, "Error: no database")], True)


def test_a_diagnostic_keeps_its_identity_when_it_moves_and_counts_once_when_it_is_printed_again():
    before, after = (findings_in(f"a.h:{line}:1: error: unknown type\n" * 3).found for line in (4, 9))
    assert (len(before), before[0].identity) == (1, after[0].identity)


@pytest.mark.parametrize("size", [400, 1000, 8000])
def test_a_rare_cause_is_not_crowded_out_and_the_rest_are_counted(size):
    names = ["".join(chr(103 + int(digit)) for digit in str(number)) for number in range(500)]
    common = [f"a.c:1:1: error: this is not declared anywhere: {name}\n" for name in names]
    grouped = causes.group(findings_in("".join([*common, "b.c:1:1: error: expected ';'\n"])).found)
    text = causes.listing(grouped, Budget(size))
    assert "expected ';'" in text
    assert len(text) <= size
    assert text.count("1x ") + int(re.search(r"\[(\d+) more not listed", text)[1]) == 501


def test_diagnostics_of_one_rule_are_joined_only_if_they_do_not_fit():
    grouped = causes.group(findings_in(each("a.py:NN:1: F401 `mNN` imported but unused\n", 40)).found)
    assert causes.listing(grouped, Budget(8000)).count("1x ") == 40
    assert re.fullmatch(r"40x .*\n  values: `m0`; .* more\n  also at .*\n", causes.listing(grouped, Budget(1000)))


def test_the_places_of_joined_diagnostics_keep_the_order_of_the_log():
    text = "".join(f"a.py:{line}:1: F401 `m{line % 40}` imported but unused\n" for line in range(1, 81))
    assert "also at a.py:2, a.py:3, " in causes.listing(causes.group(findings_in(text).found), Budget(1000))


def test_too_many_findings_are_not_counted():
    def counted(count):
        return causes.counts(extract(LineBlock(n + 1, b"a.c:%d:1: error: no\n" % n) for n in range(count)))

    assert (counted(6000).errors, counted(20_000)) == (6000, None)


def listed(findings):
    return causes.listing(causes.group(findings.failures), Budget(8000))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.exhaustive
def test_errors_inside_a_template_belong_to_the_line_that_used_it(tmp_path, compiler):
    source = "#include <algorithm>\nstruct P {};\nvoid f(P *p) {\n  std::sort(p, p + 2);\n}\n"
    findings = run(tmp_path, {"a.cpp": source}, f"{compiler} -fsyntax-only a.cpp")
    (cause,) = causes.group(findings.failures)
    assert (len(cause.findings) > 1, str(cause.first.place)) == (True, "a.cpp:4")
    assert "  a.cpp:4  [line " in listed(findings)


@pytest.mark.parametrize(
    ("tool", "file", "test"),
    [
        ("vitest", "a.test.js", "test('t', () => expect(make(1)).toEqual(make(2)))"),
        ("jest", "a.test.js", "test('t', () => expect(make(1)).toStrictEqual(make(2)))"),
        (
            "node:test",
            "a.test.cjs",
            "require('node:test')('t', () => require('assert').deepStrictEqual(make(1), make(2)))",
        ),
    ],
)
def test_a_long_diff_keeps_the_lines_that_differ(tmp_path, tool, file, test):
    make = "const make = (z) => ({" + each("kNN: [NN], ", 30) + "z})\n"
    text = listed(run(tmp_path, {file: make + test, "package.json": "{}"}, PROJECTS[tool][0].command))
    assert sorted(re.findall(r'[-+] +"?z"?: (\d)', text)) == ["1", "2"], text


@pytest.mark.parametrize(
    ("files", "command", "line"),
    [
        (
            {"a.test.js": "let a = ;\n", "package.json": "{}"},
            PROJECTS["jest"][0].command,
            r"SyntaxError: .*a.test.js: Unexpected token \(1:8\)",
        ),
        ({"test_a.py": "import nothing\n"}, f"{PYTHON} -m unittest", "No module named 'nothing'  test_a.py:1"),
        (
            GO_MODULE
            | {"a_test.go": 'package a\nimport ("testing"; "time")\nfunc TestA(*testing.T) { time.Sleep(9e9) }'},
            "go test -vet=off -timeout 200ms",
            "panic: test timed out after 200ms  a_test.go:3",
        ),
        ({"a.c": "void f(void);\nint main(void) { f(); }\n"}, "gcc a.c", "undefined reference to .f."),
        (
            {"a.py": "def f():\n    '''\n    >>> 1 + 1\n    3\n    '''\n"},
            f"{PYTEST} --doctest-modules",
            r">>> 1 \+ 1  a.py:3",
        ),
    ],
)
def test_a_failure_outside_any_assertion_has_its_cause(tmp_path, files, command, line):
    findings = run(tmp_path, files, command)
    (cause,) = causes.group(findings.failures)
    assert re.search(line, causes.in_one_line(cause, 300))
    assert findings.is_whole


def test_subtests_of_pytest_are_listed_once(tmp_path):
    source = "def test_a(subtests):\n    for n in range(3):\n        with subtests.test(n=n): assert n == 9\n"
    found = run(tmp_path, {"test_a.py": source}, PYTEST).found
    assert [one.identity[1] for one in found if "n=" in one.name] == [f"test_a.py::test_a(n={n})" for n in range(3)]


def test_cargos_own_count_is_no_warning_and_two_on_one_line_are_two(tmp_path):
    files = CRATE | {"src/lib.rs": "pub fn f() { let _ = (1); let _ = (2); }\n"}
    assert causes.counts(run(tmp_path, files, f"{CARGO} build 2>&1; false")).warnings == 2


@pytest.mark.parametrize("max_chars", [150, 200, 250, 300])
def test_a_small_digest_still_names_the_first_cause(client, workspace, max_chars):
    body = "print('noise\\n' * 200); self.assertEqual('the stock of socks', 'the stock of shirts')"
    (workspace / "test_a.py").write_text(f"import unittest\nclass T(unittest.TestCase):\n  def test_x(self): {body}\n")
    output = client.run([PYTHON, "-m", "unittest"], digest=True, max_chars=max_chars).output
    assert "AssertionError" in output and len(output) <= max_chars
