import subprocess

import pytest

from prockeep.terminal.prompts import looks_like_prompt
from prockeep.terminal.typing_plans import is_command_line
from tests.support.commands import PYTHON, need, python_3_13, refused
from tests.support.processes import eventually, files_holding, gate, kill, kill_supervisor
from tests.support.systems import UNPROMPTED, linux_only

on_both = pytest.mark.parametrize("pty", [False, True], ids=["pipes", "pty"])


def assert_waits(reply):
    is_prompted = looks_like_prompt(reply.output.rpartition("\n")[2])
    assert reply.reason == "input" or (reply.reason == UNPROMPTED and not is_prompted), reply


def at_prompt(client, command, pty=True, **options):
    reply = client.start(command, pty=pty, until_input=True, max_wait=60, **options)
    assert_waits(reply)
    return reply.job.id


def step(client, job, text=None, **options):
    reply = client.send(job, text, max_wait=60, **options)
    assert_waits(reply)
    return reply.output


@pytest.mark.parametrize("size", [4095, 4096, 10_000, 200_000])
def test_t1_a_long_line_arrives_whole(client, size):
    job = at_prompt(client, [PYTHON, "-c", "import sys; print('length', len(sys.stdin.readline()))"])
    assert client.send(job, "x" * size, max_wait=60).output == f"length {size + 1}\n"


def test_t2_terminal_queries_are_answered(client):
    program = "import os, tty; tty.setraw(0); os.write(1, b'abc\\x1b[6n'); print(os.read(0, 99))"
    reply = client.run([PYTHON, "-c", program], pty=True)
    assert (reply.reason, reply.output) == ("ended", "abcb'\\x1b[1;4R'\n")


def test_t3_git_log_ends_unaided_and_less_waits(client, workspace):
    commits = "".join(f"commit refs/heads/main\ncommitter A <a@b> {n} +0000\ndata 2\nm\n\n" for n in range(500))
    subprocess.run([need("git"), "init", "-q", "-b", "main"], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], input=commits.encode(), check=True)
    assert client.run("git log", pty=True).job.exit_code == 0
    (workspace / "file").write_text("".join(f"line {number}\n" for number in range(1, 501)))
    pager = client.run([need("less"), "file"], pty=True, rows=10)
    assert (pager.reason, pager.output.splitlines()[0]) == ("input", "line 1")
    assert step(client, pager.job.id, keys=["down", "down"]).splitlines()[0] == "line 3"
    assert "line 500" in step(client, pager.job.id, "G", newline=False)
    assert client.send(pager.job.id, keys=["q"]).job.exit_code == 0


@on_both
def test_t4_input_that_nobody_reads(client, pty):
    job = client.start(["sleep", "60"], pty=pty).job.id
    reply = client.send(job, "line\n" * 200_000, newline=False, max_wait=0.5)
    assert (reply.reason, reply.sent_bytes, reply.unread_bytes > 900_000) == ("deadline", 1_000_000, True)
    with refused("too_large", "limit"):
        client.send(job, "x" * 8_000_000)
    assert client.stop(job).jobs[0].state == "stopped"


@pytest.mark.own_home
def test_t5_a_password_is_in_no_file(client, home):
    program = "import getpass; word = getpass.getpass('Clave: '); print(len(word), word); input()"
    job = at_prompt(client, [PYTHON, "-c", program])
    assert step(client, job, "tr0ub4dor", secret=True) == "\n9 ********\n"
    assert files_holding(home, "tr0ub4dor") == client.search("tr0ub4dor").matches == []


def test_a_secret_is_not_typed_while_it_would_be_echoed(client):
    job = at_prompt(client, ["cat"])
    with refused("echo_on"):
        client.send(job, "tr0ub4dor", secret=True, max_wait=0.2)
    assert (step(client, job, "plain"), client.logs(job).output) == ("plain\n", "plain\nplain\n")


@on_both
@pytest.mark.parametrize(
    "command",
    [
        "printf 'Password: '; sleep 1",
        "echo 50% done; sleep 1",
        "sleep 1 | cat",
        f"{PYTHON} -c 'import time\nprint(end=\"> \")\nend = time.time() + 1\nwhile time.time() < end: pass'",
        pytest.param(
            f"{PYTHON} -c 'import select; print(end=\"$ \"); select.select([], [], [], 1)'",
            marks=linux_only("a view of system calls, which alone tells this from a prompt"),
        ),
    ],
    ids=["t6-prompt", "t6-percent", "t8-pipe", "computing", "select"],
)
def test_a_program_that_does_not_read_is_never_waiting(client, command, pty):
    assert client.start(command, pty=pty, until_input=True).reason == "ended"


@on_both
def test_t7_one_reply_holds_a_late_answer(client, pty):
    job = at_prompt(client, [PYTHON, "-qi"], pty, env={"PYTHON_BASIC_REPL": "1"})
    assert step(client, job, "import time; time.sleep(2); print('late')") == "late\n>>> "
    assert step(client, job, "def f():\n    return 42\n\nf()").count("42") == 1
    assert client.status(job).waiting_for_input is True
    assert client.send(job, eof=True).job.exit_code == 0


@pytest.mark.parametrize(("lines", "times"), [(3, 60), pytest.param(600, 3, marks=pytest.mark.exhaustive)])
def test_lines_typed_at_an_editor_are_echoed_once(client, lines, times):
    job = at_prompt(client, ["bash", "--norc"], env={"PS1": "$ "})
    text = "".join(f"value_{number}={number}\n" for number in range(lines)) + "echo $value_2"
    assert {step(client, job, text) for _ in range(times)} == {"2\n$ "}
    assert client.logs(job, max_chars=100_000, from_line=1).output.count("value_1=1\n") == times


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("cat <<END\na\tb\n\tc\nEND", "a\tb\n\tc\n"),
        ("read word\nhello\necho got $word", "got hello\n"),
        ("sleep 1.5\necho typed ahead", "typed ahead\n"),
        ("cat >/dev/null <<END\n" + "  x\n" * 60 + "END\necho tall", "tall\n"),
        (": " + "漢" * 90 + "; echo wide", "wide\n"),
    ],
    ids=["tabs", "another-reader", "ahead", "tall", "wide"],
)
def test_each_line_reaches_its_reader_whole_and_no_echo_comes_back(client, text, output):
    assert step(client, at_prompt(client, ["bash", "--norc"], env={"PS1": "$ "}), text) == output + "$ "


def test_a_program_that_polls_its_input_gets_every_line(client, workspace):
    (workspace / "poll.py").write_text(
        "import os, select, time\nprint('polling')\nwhile not time.sleep(.002):\n"
        "    if select.select([0], [], [], 0)[0]: os.write(1, b'got %r' % os.read(0, 99))\n"
    )
    job = at_prompt(client, ["bash", "--norc"])
    client.send(job, f"{PYTHON} poll.py", until="polling", max_wait=60)
    reply = client.send(job, "a\tb\n" * 100 + "last", until="got b'last", max_wait=60)
    assert (reply.reason, "".join(client.iter_output(job)).count("got b'a\\tb\\n'")) == ("matched", 100)


def test_a_tab_typed_ahead_is_kept(client, workspace):
    job = at_prompt(client, ["bash", "--norc"])
    client.send(job, gate(), max_wait=0)
    client.send(job, "cat >Makefile <<END\nall:\n\ttrue\nEND\nexit", max_wait=0)
    (workspace / "go").touch()
    assert client.wait(job, until_input=False).job.exit_code == 0
    assert (workspace / "Makefile").read_text() == "all:\n\ttrue\n"


@pytest.mark.parametrize(
    ("command", "text", "output"),
    [
        (["gdb", "-q", "-nx"], "if 1\n  p 5\nend", "$1 = 5\n(gdb) "),
        (["sqlite3"], ".headers on\nselect\n  1 as one;", "one\n1\nsqlite> "),
        ([PYTHON, "-q"], "1\n1\n2\n2", "1\n1\n2\n2\n>>> "),
        ([PYTHON, "-q"], "print('a\\n\\nb) 5')\n\n5", "a\n\nb) 5\n5\n>>> "),
        (["bash", "-c", "read -sn 9 -p 'v: ' x; echo \"${#x}\"; read"], "a\tb", "3\n"),
        pytest.param(
            ["bash", "-c", "stty raw -echo; exec cat"],
            "hello",
            "hello",
            marks=linux_only("a view of system calls, which alone tells this from a relay's echo"),
        ),
    ],
    ids=["gdb", "sqlite3", "repeats", "blank", "cbreak", "raw-cat"],
)
def test_indented_lines_stay_lines_and_output_is_never_taken_for_echo(client, command, text, output):
    assert step(client, at_prompt(client, [need(command[0]), *command[1:]]), text) == output


@pytest.mark.parametrize(
    ("line", "is_command"),
    [(line, True) for line in ("me@box:~/code$ ", "# ls", "% export KEY=", ">>> p", "In [2]: ", "(gdb) p", "db> use")]
    + [(line, False) for line in ("", "Password: ", "PIN> ", "? Token > **", "==> Clave: ", "me@box's password:")],
)
def test_a_command_line_is_told_from_a_question(line, is_command):
    assert is_command_line(line) is is_command


@pytest.mark.parametrize("begun", ["", "print"])
def test_a_secret_is_not_typed_at_an_editors_prompt(client, begun):
    job = at_prompt(client, [PYTHON, "-q"])
    if begun:
        client.feed(job, begun)
        eventually(lambda: begun in client.screen(job).screen)
    with refused("echo_on"):
        client.send(job, "tr0ub4dor", secret=True, max_wait=0.2)
    assert client.logs(job).output == f">>> {begun}"


@on_both
def test_a_reader_thread_counts_only_while_the_others_wait_for_it(client, pty):
    begin = "import threading, time; reader = threading.Thread(target=input, daemon=True); reader.start()"
    at_prompt(client, [PYTHON, "-c", f"{begin}; reader.join()"], pty)
    assert client.start([PYTHON, "-c", f"{begin}; time.sleep(1)"], pty=pty, until_input=True).reason == "ended"


def test_ctrl_c_passes_input_that_nobody_reads(client, workspace):
    job = at_prompt(client, ["bash", "--norc"])
    client.send(job, "exec sh -c ': >started; exec sleep 60'\n" + "line\n" * 100_000, max_wait=0)
    eventually((workspace / "started").exists)
    assert client.send(job, keys=["ctrl-c"], until="never", max_wait=60).job.signal == "SIGINT"


def test_what_a_repl_says_to_ctrl_c_on_a_half_typed_line_is_no_echo(client):
    job = at_prompt(client, [PYTHON, "-q"])
    client.send(job, "half a line", newline=False)
    assert "KeyboardInterrupt" in step(client, job, keys=["ctrl-c"])
    assert step(client, job, "6 * 7") == "42\n>>> "


def test_the_redrawing_repl_of_python_3_13(client):
    job = at_prompt(client, [python_3_13(), "-q"])
    assert step(client, job, "6 * 7") == "42\n>>> "
    assert client.logs(job).output == ">>> 6 * 7\n42\n>>> "
    assert step(client, job, f"len('{'x' * 300}')") == "300\n>>> "
    assert step(client, job, "def f(n):\n    if n:\n        return 'yes'\n    return 'no'\n") == ">>> "
    assert step(client, job, "f(0)") == "'no'\n>>> "


def test_bash(client):
    job = at_prompt(client, ["bash", "--norc"], env={"PS1": "$ "}, rows=30, cols=100)
    assert step(client, job, "stty size; echo $TERM; tty >/dev/tty").startswith("30 100\nxterm-256color\n/dev/")
    assert step(client, job, "echo one\nsleep .5; echo two") == "one\ntwo\n$ "
    assert step(client, job, "cat <<END\n\tindented\nEND") == "\tindented\n$ "
    assert step(client, job, "cat") == ""
    assert step(client, job, eof=True) == "$ "
    client.send(job, "echo go; sleep 60", until="go")
    assert step(client, job, keys=["ctrl-c"]).endswith("$ ")
    client.resize(job, rows=20, cols=70)
    assert step(client, job, "stty size").endswith("20 70\n$ ")
    assert "20 70" in step(client, job, keys=["up", "enter"])
    assert client.stop(job, grace=60).jobs[0].signal == "SIGHUP"


def test_pdb(client, workspace):
    (workspace / "a.py").write_text("import time\nvalue = 6\ntime.sleep(.5)\nbreakpoint()\nprint(value * 7)\n")
    job = at_prompt(client, [PYTHON, "a.py"])
    assert step(client, job, "p value") == "6\n(Pdb) "
    assert client.send(job, "c").output == "42\n"


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_gdb_runs_to_a_late_crash_and_survives_the_supervisor(client, mcp, workspace):
    source = "#include <unistd.h>\nvoid deep(int *p) { *p = 1; }\nint main(void) { sleep(1); deep(0); }\n"
    (workspace / "a.c").write_text(source)
    subprocess.run([need("gcc"), "-g", "a.c"], check=True)
    first = mcp()
    job = first("start", command=need("gdb"), args=["-q", "-nx", "./a.out"], pty=True, until_input=True)["job"]["id"]
    assert "Breakpoint 1 at" in first("send", job=job, text="break deep")["output"]
    assert "Breakpoint 1, deep" in first("send", job=job, text="run", max_wait=50)["output"]
    screen = client.screen(job).screen
    kill(first.pid)
    kill_supervisor(client)
    second = mcp()
    assert second("read", job=job, screen=True)["screen"] == screen
    assert "SIGSEGV" in second("send", job=job, text="continue")["output"]
    trace = second("send", job=job, text="bt")
    assert (trace["reason"], "in main () at a.c:3" in trace["output"]) == ("input", True)
    second("send", job=job, text="delete 1")
    assert "(y or n)" in second("send", job=job, text="run")["output"]
    assert "SIGSEGV" in second("send", job=job, text="y", max_wait=50)["output"]


def test_sqlite3(client):
    job = at_prompt(client, [need("sqlite3")])
    count = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000000)\nSELECT count(*) FROM n;"
    assert step(client, job, count) == "3000000\nsqlite> "


def test_node(client):
    job = at_prompt(client, [need("node")])
    assert step(client, job, "6 * 7") == "42\n> "
    assert step(client, job, "await new Promise((done) => setTimeout(() => done('late'), 1000))") == "'late'\n> "
    assert step(client, job, "for (const end = Date.now() + 500; Date.now() < end; ); 'busy'") == "'busy'\n> "


def test_vim(client, workspace):
    job = at_prompt(client, [need("vim"), "-u", "NONE", "-N", "-n", "notes"])
    assert step(client, job, "ione\ntwo", newline=False, keys=["up", "end", "!"]).startswith("one!\ntwo\n~")
    screen = client.screen(job)
    assert (screen.alternate, screen.cursor_row, screen.cursor_col) == (True, 1, 5)
    assert step(client, job, "?", newline=False, keys=["escape"]).startswith("one!?\n")
    assert "INSERT" not in client.screen(job).screen
    assert client.send(job, ":wq", until="never").job.exit_code == 0
    assert (workspace / "notes").read_text() == "one!?\ntwo\n"


@pytest.mark.own_home
@pytest.mark.exhaustive
def test_a_screen_is_rebuilt_with_its_size_and_no_query_is_answered_twice(client):
    script = r"stty raw -echo; seq 300000; printf '\033[?1049h\033[5;7Hhere\033[6n'; read -rdR; printf '!'; cat -v"
    job = at_prompt(client, script)
    client.resize(job, rows=12, cols=50)
    step(client, job, "typed", newline=False)
    before = client.screen(job)
    kill_supervisor(client)
    after = client.screen(job)
    assert (after.screen, after.rows, after.cols, after.alternate) == (before.screen, 12, 50, True)
    assert step(client, job, ".", newline=False).strip() == "here!typed."


def test_bad_input_types_nothing(client):
    job, plain, ended = (
        at_prompt(client, ["cat"]),
        client.start("sleep 60", stdin_open=False).job.id,
        client.run("true").job.id,
    )
    with refused("bad_argument", "did you mean enter?"):
        client.send(job, "text", keys=["entr"])
    with refused("bad_argument", "regex"):
        client.send(job, "text", until="(")
    with refused("bad_argument", "1,000"):
        client.resize(job, rows=100_000)
    with refused("not_running"):
        client.send(ended, "text")
    with refused("stdin_closed"):
        client.send(plain, "text")
    with refused("bad_argument", "no terminal"):
        client.screen(plain)
    assert client.logs(job).output == ""


def test_keys_on_a_pipe_do_what_they_mean(client):
    assert client.send(at_prompt(client, ["cat"], pty=False), "x", keys=["ctrl-d"]).job.exit_code == 0
    assert client.send(at_prompt(client, ["cat"], pty=False), keys=["ctrl-c"], until="never").job.signal == "SIGINT"
