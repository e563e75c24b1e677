"""Failures that an exit code of 0 hides, and the later runs that fix them."""

import re

import pytest

from tests.support.commands import PYTHON, need
from tests.support.suites import SUITES

UNITTEST = SUITES["unittest"]
CRASHES, WORKS = "for row in range(30): print(row)\n{}['price']\n", "for row in range(30): print(row)\n"
RECOVERS = """\
import logging
def load():
    try:
        1 / 0
    except Exception:
        logging.exception("no cache")
load()
"""


def unfixed(client):
    return [each.id for each in client.status().failures]


@pytest.mark.parametrize("name", [None, "tests"])
def test_the_briefing_lists_a_failure_that_an_exit_code_hides(client, cli, project, name):
    def standing(more):
        job = UNITTEST.run(client, more, name=name).job
        assert job.exit_code == 0
        return [(each.id == job.id, each.times) for each in client.status().failures]

    UNITTEST.write(project, a="fail", b="pass")
    assert standing("2>&1 | tail -20") == [(True, 1)]
    assert re.search(r"exited 0 \S+ ago; its output shows failures; \$ ", cli("--brief", "status").out)
    assert standing("2>&1 | tail -3") == [(True, 2)]  # only the runner's count is left
    assert standing("-k test_b 2>&1 | tail -20") == [(False, 2)]
    UNITTEST.write(project, a="pass", b="pass")
    assert standing("2>&1 | tail -4") == []
    UNITTEST.write(project, a="fail", b="pass")
    assert standing("; true") == [(True, 1)]
    assert [client.status().counts[each] for each in ("passed", "fixed")] == [2, 2]


def test_a_checkers_hidden_errors_stay_in_the_briefing_until_it_shows_none(client, project):
    compiler = f"{need('gcc')} -fsyntax-only main.c 2>&1"
    (project / "main.c").write_text("int main() { return nope; }\n")
    failed = client.run(f"{compiler} | head -20").job
    client.run(f"{need('gcc')} --version | head -1")
    assert [(each.id, "nope" in each.error_line) for each in client.status().failures] == [(failed.id, True)]
    (project / "main.c").write_text("int main() { return 0; }\n")
    client.run(f"{compiler} | head -30")
    assert client.status().failures == []


@pytest.mark.parametrize("name", [None, "tests"])
def test_a_run_that_could_not_have_shown_a_failure_does_not_fix_it(client, project, name):
    UNITTEST.write(project, a="fail", b="pass")
    failed = UNITTEST.run(client, "2>&1 | tail -20", name=name).job
    for more in ("2>&1 | head -1", "2>&1 | wc -l", "2>&1 | grep -c FAIL", "> /dev/null 2>&1; true"):
        assert UNITTEST.run(client, more, name=name).job.exit_code == 0
        assert unfixed(client) == [failed.id], more
    UNITTEST.write(project, a="pass", b="pass")
    UNITTEST.run(client, "2>&1 | grep -A2 Ran", name=name)
    assert unfixed(client) == []


def test_a_run_that_shows_no_outcome_does_not_fix_the_failure_of_its_name(client, project):
    UNITTEST.write(project, a="fail")
    failed = UNITTEST.run(client, name="tests").job
    UNITTEST.run(client, "2>&1 | head -1", name="tests")
    assert unfixed(client) == [failed.id]
    client.run(f"cd .; {PYTHON} -c \"print('ERROR: trying again')\"", name="tests")  # this exit code is its own
    assert unfixed(client) == []


def test_a_crash_behind_a_pipe_is_a_failure_until_the_program_gets_through(client, project):
    def run(more):
        job = client.run(f"{PYTHON} -u report.py {more}").job
        assert job.exit_code == 0
        return job.id

    (script := project / "report.py").write_text(CRASHES)
    run("| tail"), run("2>&1 | tail -4"), run("; echo done")
    last = run("> out.log 2>&1; tail out.log")
    run("2>&1 | tail -1"), run("2>&1 | head -3")  # these show too little to tell
    found = [(each.id, each.times, each.error_line) for each in client.status().failures]
    assert found == [(last, 4, "KeyError: 'price'")]
    script.write_text(WORKS)
    run("2>&1 | head -40")
    assert unfixed(client) == []


@pytest.mark.parametrize(
    ("file", "source", "program"),
    [
        ("a.js", "null.price", "node"),
        ("Makefile", "all:\n\t@exit 3\n", "make -f"),
        ("a.sh", "no-such-program\n", "bash"),
        *(
            pytest.param(*each, marks=pytest.mark.exhaustive, id=each[0])
            for each in (
                ("a.rb", "raise 'no price'", "ruby"),
                ("A.java", "class A { public static void main(String[] args) { args[0].length(); } }", "java"),
                ("a.go", 'package main\nfunc main() { panic("no price") }', "go run"),
                ("a.rs", 'fn main() { panic!("no price") }', "rustc a.rs && ./a"),
                ("package.json", '{"scripts": {}}', "npm run"),
            )
        ),
    ],
)
def test_the_last_words_of_other_programs_count_too(client, project, file, source, program):
    need(program.split()[0])
    (project / file).write_text(source)
    job = client.run(f"{program} {file} 2>&1 | tail -3").job
    assert unfixed(client) == [job.id]


@pytest.mark.parametrize(
    ("source", "command"),
    [
        (f"{RECOVERS}{CRASHES}", "report.py | tail"),
        (f"{RECOVERS}{CRASHES}", "-m report 2>&1 | tail -50"),
        (f"{RECOVERS}raise SystemExit(1)\n", "report.py 2>&1 | tail"),
        ("try: 1 / 0\nexcept Exception: raise ValueError('no price')\n", "report.py; echo done"),
        ("print(\n", "report.py; echo done"),
    ],
    ids=["script", "module", "gives up", "chained", "syntax"],
)
def test_python_dies_in_several_ways(client, project, source, command):
    (project / "report.py").write_text(source)
    job = client.run(f"{PYTHON} {command}").job
    assert (job.exit_code, unfixed(client)) == (0, [job.id])


@pytest.mark.parametrize("more", ["| tail", "2>&1 | tail -50", "2>&1 | tail -34", "; echo done"])
def test_a_program_that_logs_an_exception_and_goes_on_has_not_failed(client, project, more):
    (project / "report.py").write_text(f"{RECOVERS}{WORKS}")
    job = client.run(f"{PYTHON} -u report.py {more}").job
    assert ", in load" in client.logs(job.id).output
    assert unfixed(client) == []


def test_a_traceback_that_is_not_a_hidden_crash_is_no_failure(client, project):
    logs = "import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\n"
    (project / "recovers.py").write_text(logs)
    (project / "endless.py").write_text("while True: print('row')\n")
    (project / "test_logs.py").write_text(f"{logs}import unittest\nclass T(unittest.TestCase):\n def test(_): pass\n")
    for command in (
        f"cd .; {PYTHON} recovers.py",
        f"{PYTHON} recovers.py 2> old.log && cat old.log",
        f"{PYTHON} -c pass; tail old.log",
        "cat old.log | tail",
        f"{PYTHON} endless.py | head -1",
        f"{PYTHON} -B -m unittest 2>&1 | tail -20",
        f"{PYTHON} - <<EOF\n{logs}EOF",
    ):
        result = client.run(command)
        assert (result.job.exit_code, "Traceback" in client.logs(result.job.id).output) == (0, True), command
        assert unfixed(client) == [], command


@pytest.mark.exhaustive
def test_many_later_runs_of_other_tests_do_not_push_a_hidden_failure_out(client, project):
    UNITTEST.write(project, a="fail")
    failed = UNITTEST.run(client, "2>&1 | tail -20").job
    (project / "quick").write_text("echo 'Ran 1 test in 0.001s'; echo; echo OK\n")
    for _ in range(55):
        client.run(["sh", "quick"])
    assert unfixed(client) == [failed.id]
