"""Random histories of edits and runs of pytest. Each verdict is checked against what the tests themselves recorded."""

import random
import re
from collections import defaultdict

import pytest

from tests.support.git import commit
from tests.support.suites import PYTEST, QUICK

SEEDS = 8
FILES = {"test_one.py": "abc", "test_two.py": "def"}
FATES = ["pass"] * 5 + ["fail"] * 4 + ["flaky", "skip", "remove"]
OPTIONS = [""] * 8 + ["-q", "-v", "-x", "-k test_a", "-k 'not test_d'", "test_two.py", "test_one.py::test_b"]
ACCIDENTS = ["syntax error", "exit", "kill"]
# It knows nothing of pytest's output, and notes what has really happened in a file outside the project.
CONFTEST = """import os, pytest
def pytest_runtest_logreport(report):
    if report.when == "call" and not report.skipped:
        with open(os.environ["TRUTH"], "a") as file:
            print(report.nodeid, report.outcome, file=file)
def pytest_runtest_setup(item):
    if item.name[-1] in {skipped!r}:
        pytest.skip()
"""
BODIES = {
    "fail": "assert 1 == 2",
    "flaky": "assert not os.path.exists(os.environ['TRUTH'] + '.tails')",
    "exit": "os._exit(0)",
    "kill": "os.kill(os.getpid(), 9)",
    "syntax error": "(",
}


def write(project, fates):
    for file, names in FILES.items():
        tests = (
            "@pytest.mark.skip\n" * (fates[name] == "skip")
            + f"def test_{name}():\n    {BODIES.get(fates[name], 'pass')}\n"
            for name in names
            if fates[name] != "remove"
        )
        (project / file).write_text("import os, pytest\n" + "".join(tests))
    skipped = [name for name, fate in fates.items() if fate == "skip elsewhere"]
    (project / "conftest.py").write_text(CONFTEST.format(skipped=skipped))
    return tuple((project / file).read_text() for file in (*FILES, "conftest.py"))


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=pytest.mark.exhaustive) for seed in range(SEEDS)])
def test_no_verdict_claims_what_did_not_happen(client, project, tmp_path, seed):
    dice, fates = random.Random(seed), dict.fromkeys("abcdef", "pass")
    # A skip that no file of tests shows needs pytest's marks to be placed, and `tail` cuts those off.
    fates_to_draw, options_to_draw = (
        (FATES, [*OPTIONS, "| tail -3"]) if seed % 2 else ([*FATES, "skip elsewhere"], OPTIONS)
    )
    truth, tails = tmp_path / "truth", tmp_path / "truth.tails"
    outcomes_on = defaultdict(set)  # by test and files
    failed_ever, passed_since_failure, ever_unloadable, checked = set(), set(), set(), 0
    last, was_plain, last_files = {}, False, None
    for _ in range(30):
        for name in dice.sample("abcdef", dice.choice([0, 0, 1, 1, 2, 3])):
            fates[name] = dice.choice(fates_to_draw)
        accident = {dice.choice("abcdef"): dice.choice(ACCIDENTS)} if dice.random() < 0.12 else {}
        files, options = write(project, fates | accident), dice.choice(options_to_draw)
        commit() if dice.random() < 0.2 else None
        tails.touch() if dice.random() < 0.5 else tails.unlink(missing_ok=True)
        truth.write_text("")
        reply = client.run(f"{PYTEST} {options}", name="tests", env=QUICK | {"TRUTH": str(truth)})
        print(reply.job.id, options, fates | accident)
        now = dict(line.split() for line in truth.read_text().splitlines())
        failed, passed = ({test for test in now if now[test] == each} for each in ("failed", "passed"))
        for test, outcome in now.items():
            outcomes_on[test, files].add(outcome)
        flipped = {test for (test, _), outcomes in outcomes_on.items() if len(outcomes) > 1}
        unloadable = {file for file, names in FILES.items() for name in names if accident.get(name) == "syntax error"}
        is_plain = options in ("", "-q", "-v") and not accident

        if verdict := reply.verdict:
            named = defaultdict(set)
            for each in verdict.findings:
                named[each.change] |= {each.id} if "::" in each.id else set()
            assert named["fixed"] <= passed & failed_ever
            assert named["new"] <= failed
            assert named["flaky"] <= flipped
            assert verdict.fixed <= len(passed & failed_ever) + len(ever_unloadable - unloadable)
            assert verdict.still <= len(failed & failed_ever) + len(unloadable)
            assert (verdict.since.changed_count == 0) == (files == last_files)
        if is_plain and was_plain and now.keys() == last.keys():  # then it knows all, and has to say it
            before = {test for test in last if last[test] == "failed"}
            said = (verdict.new, verdict.still, verdict.fixed, verdict.flaky) if verdict else (0, 0, 0, 0)
            assert sum(said) >= len(failed | before)
            if not flipped & (failed | before):
                assert said[:2] == (len(failed - before), len(failed & before))
                assert said[3] <= len(flipped)
            if files == last_files:
                assert said[3] >= len(failed ^ before)
            checked += 1

        is_printed = not (options.startswith("|") or re.search("exit|kill", str(accident)))
        failed_ever |= failed
        ever_unloadable |= unloadable
        passed_since_failure = (passed_since_failure | passed) - (failed if is_printed else set())
        for test in client.tests("::").tests:
            assert test.id in {"failing": failed_ever, "fixed": passed_since_failure, "flaky": flipped}[test.status]
        last, was_plain, last_files = now, is_plain, files
    assert checked
