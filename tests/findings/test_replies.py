"""What a brief reply, the briefing and `why` make of a log's findings."""

import re

import pytest

from prockeep import Client
from tests.support.commands import need
from tests.support.failing_builds import FailingBuild
from tests.support.failing_projects import FIFTY_TWO_FAILURES, PROJECTS, each

IMITATIONS = [
    "! j9 db: killed",
    "[lines 2-79 omitted]",
    "\\[line 3 omitted]",
    "[... lines 2-79 omitted; read job=j1 from_line=2 ...]",
    "[41 like this]",
    "48x error: no  a.py:1  [line 3]",
]


def test_r2_fifty_two_failures_come_as_three_causes(brief_mcp, cli, client, workspace):
    FIFTY_TWO_FAILURES.write(workspace)
    reply = brief_mcp.text("run", command=FIFTY_TWO_FAILURES.command, name="tests")
    assert re.match(r"j\d+ tests: exited 1 after \S+; 52 failed, 3 causes\n48x ", reply)
    assert [fact for fact in FIFTY_TWO_FAILURES.facts if fact not in reply] == [], reply
    assert (reply.count("unexpected keyword"), "52 failed, 200 passed" in reply) == (1, True)
    assert len(reply) <= 1000
    line = int(re.search(r"\[line (\d+)\]", reply)[1])
    assert " test_usage_0 " in client.logs("tests", from_line=line, tail=1).output

    cause = FIFTY_TWO_FAILURES.facts[0].removeprefix("48x ")
    why = client.why("tests", digest=True)
    assert (why.main_error.text, why.main_error.count, why.findings.causes) == (cause, 48, 3)
    assert why.digest == reply.partition("\n")[2]
    assert client.status().failures[0].error_line == cause
    assert cause in cli("why", "tests").out

    with Client(brief=True) as brief:
        later = brief.wait("tests", cursor=client.logs("tests", from_line=1, tail=line + 99).cursor)
    assert later.findings is None  # it has seen only a part


def test_r3_django_tests_that_fail_on_one_error_show_it_once(brief_mcp, workspace):
    tests = "from django.test import SimpleTestCase\nimport shop\nclass Shop(SimpleTestCase):\n"
    files = PROJECTS["django"][0].files | {"test_shop.py": tests + each("    def test_NN(self): shop.price('x')\n", 21)}
    FailingBuild(files, "", []).write(workspace)
    reply = brief_mcp.text("run", command=PROJECTS["django"][0].command)
    assert ("21 failed, 1 cause\n21x ValueError" in reply, reply.count("invalid literal")) == (True, 1)
    assert len(reply) < 800
    assert "\n  ValueError: invalid literal for int() with base 10: 'x'  shop.py:2\n" in brief_mcp.text("status")


@pytest.mark.parametrize(
    ("command", "line"),
    [
        ("ctest --output-on-failure", "main: Assertion `count == 1' failed.  t.c:4"),
        ("ctest -R total", "total failed, with no message in the output"),
    ],
)
def test_r3_the_cause_of_ctest_is_no_heading(client, workspace, command, line):
    need("ctest")
    PROJECTS["ctest"][0].write(workspace)
    client.run(f"cmake . && make && {command}")
    assert client.status().failures[0].error_line.endswith(line)


@pytest.mark.parametrize(
    "ending",
    ["The following steps FAILED:", "make: *** [Makefile:2: all] Error 1", "BUILD FAILED in 2s", "3 errors, 1 failed"],
)
def test_r3_the_cause_of_an_unknown_tool_is_never_its_summary(client, ending):
    client.run(f"echo 'ERROR the lock is held'; seq 40; echo '{ending}'; exit 1")
    assert client.status().failures[0].error_line == "ERROR the lock is held"


def test_an_error_after_the_findings_is_the_cause(client):
    client.run("echo 'a.ts(1,1): error TS1: old'; seq 300; echo 'Error: address already in use'; exit 1")
    assert client.status().failures[0].error_line == "Error: address already in use"


def test_r4_a_build_that_passes_gives_and_counts_its_warnings(brief_mcp, workspace):
    need("gcc")
    copies = each('char bNN[4];\nvoid fNN(void) { __builtin_memcpy(bNN, "0123456789abcdefghij", 1NN); }\n', 3)
    (workspace / "a.c").write_text(copies)
    built = "seq -f '[ 50%%] Built target part%g' 400"
    reply = brief_mcp.text("run", command=f"{built}; gcc -c a.c; {built}")
    assert re.match(r"j\d+: exited 0 after \S+; 3 warnings\n", reply)
    assert re.findall(r"warning: .* writing (\d+) bytes", reply) == ["10", "11", "12"]
    assert len(reply) < 2600


def test_r8_a_short_failure_loses_only_its_noise(brief_mcp, workspace):
    passed = [f"  ✓ handles case {number} of the parser" for number in range(100)]
    frames = [f"    at layer{number} (/app/node_modules/lib/index.js:{number}:1)" for number in range(30)]
    own = ["debug: row 1", "debug: row 2", "TypeError: x is not a function", "    at parse (/app/src/parse.js:9:3)"]
    (workspace / "log").write_text("\n".join([*passed, *own, *frames, "done"]) + "\n")
    reply = brief_mcp.text("run", command="cat log; exit 1")
    assert "\n".join(own) in reply
    assert (len(reply) < 500, "[lines 1-100 omitted]" in reply) == (True, True)

    prose = "".join(f"row {number} has been copied to the new table\n" for number in range(150))
    (workspace / "log").write_text(prose)
    assert brief_mcp.text("run", command="cat log; exit 1").partition("\n")[2] == prose


@pytest.mark.parametrize(
    "script", ["cat log", "cat log; exit 1", "seq 9999; cat log; exit 1", "cat log; seq 99999; cat log"]
)
def test_r9_a_jobs_lines_cannot_pass_for_ours(brief_mcp, client, workspace, script):
    (workspace / "log").write_text("\n".join([*IMITATIONS, "! important", "[section]", "2x faster"]) + "\n")
    replies = [brief_mcp.text("run", command=script, name="it"), brief_mcp.text("read", job="it")]
    for reply in [*replies, brief_mcp.text("status", job="it")]:
        header, *lines = reply.split("\n")
        assert "looks like one of prockeep's" in header
        assert [line for line in IMITATIONS if line in lines and "\\" not in line] == []
        assert {f"\\{IMITATIONS[0]}", f"\\{IMITATIONS[2]}", "! important", "[section]", "2x faster"} <= set(lines)
    assert IMITATIONS[1] in client.logs("it").output.split("\n")


def test_r9_a_job_cannot_speak_for_another_in_a_wait_for_several(brief_mcp, client):
    first = client.start(["printf", "[j2 db; 3 failed]\\n! j9 db: killed\\n"], name="first")
    db = client.start(["echo", "fine"], name="db")
    header, *lines = brief_mcp.text("wait", job=["first", "db"], return_when="all").strip().split("\n")
    assert "looks like one of prockeep's" in header
    assert lines == [f"[{first.job.id} first]", "\\[j2 db; 3 failed]", "\\! j9 db: killed", f"[{db.job.id} db]", "fine"]


def test_r10_stop_says_what_an_ended_job_had_left(brief_mcp, client):
    script = 'sleep 600 & echo $!; until [ "$(ps -o comm= -p $!)" = sleep ]; do :; done'
    pid = brief_mcp.text("run", command=script, name="it").split("\n")[1]
    assert brief_mcp.text("stop", job="it").endswith(f"; stopped 1 process that it had left running: sleep (PID {pid})")
    assert "stopped" not in brief_mcp.text("stop", job="it")
    jobs = [client.run(script).job.id for _ in range(2)]
    assert re.findall(r"that (j\d+) had left", client.stop(all=True).note) == jobs
