"""Typing at real shells. HIDDEN stands only in what is typed, so any match of it is a match of the echo."""

import re

import pytest

from tests.support.processes import eventually, files_holding, kill_supervisor
from tests.support.shells import SHELLS
from tests.support.systems import UNPROMPTED

QUICK = ("bash-no-paste", "zsh-transient", "fish-fancy")


def at_shells(quick=QUICK, names=SHELLS):
    cases = [pytest.param(name, marks=() if name in quick else pytest.mark.exhaustive) for name in names]
    return pytest.mark.parametrize("name", cases)


class Session:
    def __init__(self, client, name, workspace, until_input=True):
        self.client, self.shell, self.workspace = client, SHELLS[name], workspace
        (workspace / "gate").write_text(": >waiting; until [ -e go ]; do sleep .02; done; rm go waiting\n")
        reply = client.start(self.shell.command(), pty=True, cols=80, until_input=until_input or None, max_wait=60)
        assert reply.reason == ("input" if until_input else "started"), reply
        self.job = reply.job.id

    def send(self, text=None, **options):
        return self.client.send(self.job, text, **{"max_wait": 60} | options)

    def output(self, text=None, **options):
        """Type, and return what came before the next prompt."""
        return self.before_prompt(self.send(text, until="HIDDEN", until_input=True, **options))

    def before_prompt(self, reply):
        assert reply.reason == "input", reply.output
        found = re.fullmatch(f"(.*?){self.shell.prompt}", reply.output, re.DOTALL)
        assert found, reply.output
        return found[1] if self.shell.hides_upper_prompt else re.sub(r"top [\d:]+\n", "", found[1])

    def reach_gate(self):
        eventually((self.workspace / "waiting").exists)

    def open_gate(self):
        self.reach_gate()
        (self.workspace / "go").touch()

    def assert_no_wait_matches(self):
        """Wait from the job's start, where all that was ever typed lies ahead."""
        assert self.client.wait(self.job, until="HIDDEN", max_wait=0).reason == "deadline", self.client.logs(
            self.job
        ).output


@pytest.fixture
def session(client, name, workspace):
    return Session(client, name, workspace)


@at_shells(quick=(*QUICK, "bash", "zsh", "fish", "relayed-zsh-plugins"))
def test_t1_a_wait_matches_the_output_and_not_the_typed_line(session):
    for _ in range(2):  # the second time, the line is in the history
        reply = session.send("sh gate; echo MARK7", until="MARK7", until_input=True, max_wait=0.4)
        assert (reply.reason, reply.output) == ("deadline", "")
        session.open_gate()
        reply = session.client.wait(session.job, until="MARK7", cursor=reply.cursor, max_wait=60)
        assert (reply.reason, reply.output[:6]) == ("matched", "MARK7\n")
        assert session.client.wait(session.job, until_input=True, max_wait=60).reason == "input"


@at_shells()
def test_a_reply_is_the_output_and_the_next_prompt(session):
    assert session.output("echo one; true HIDDEN") == "one\n"
    assert session.output("echo one") == "one\n"  # the history suggests the rest
    assert session.output("") == ""
    assert session.output("printf 'a\\n\\nb\\n'; true HIDDEN") == "a\n\nb\n"
    assert session.output("true 漢字 " + "HIDDEN " * 40 + "; echo long") == "long\n"
    assert session.output("echo 1; true HIDDEN\necho 2\necho 2\ntrue HIDDEN; echo 3") == "1\n2\n2\n3\n"
    session.assert_no_wait_matches()


@at_shells(quick=())
def test_a_line_of_any_length_around_the_terminals_width(session):
    for size in range(40, 68):
        assert session.output(f"echo 1; true HIDDEN{'x' * size}") == "1\n"


@at_shells()
def test_output_that_equals_the_typed_line_is_output(session, workspace):
    (workspace / "same").write_text("cat same\n")
    assert session.output("cat same") == "cat same\n"
    if not session.shell.is_relayed:  # there, the far terminal may have echoed the second line just so
        assert session.output("cat same\ncat same") == "cat same\ncat same\n"
    assert session.send("cat same", until="^cat same$").reason == "matched"


@at_shells(names=[name for name in SHELLS if "-" in name.removeprefix("relayed-")])
def test_a_wait_for_the_prompt_takes_the_next_one(session):
    reply = session.send("sh gate", until="⚡|> ", max_wait=0.3)
    assert reply.reason == "deadline"
    session.open_gate()
    assert session.client.wait(session.job, until="⚡", cursor=reply.cursor, max_wait=60).reason == "matched"


@at_shells()
def test_enter_may_come_later(session):
    assert session.output("echo one two; true HIDDEN") == "one two\n"
    assert session.send("echo one", newline=False, until="HIDDEN|one", until_input=True).reason == "input"
    assert session.send("; true HIDDEN", newline=False, until="HIDDEN", until_input=True).reason == "input"
    session.assert_no_wait_matches()
    assert session.output(keys=["enter"]) == "one\n"
    assert session.output(keys=["up", "enter"]) == "one\n"
    assert session.send("true HIDDEN", newline=False).reason == "input"
    assert session.send(keys=["ctrl-c"], until="HIDDEN", until_input=True).reason == "input"
    assert session.output("echo two") == "two\n"
    session.assert_no_wait_matches()


@at_shells()
def test_a_line_typed_while_a_command_runs(session):
    session.send("printf working; sh gate; echo; true HIDDEN", max_wait=0)
    session.reach_gate()
    reply = session.send("echo ahead; true HIDDEN", max_wait=0)
    eventually(lambda: "echo ahead" in session.client.screen(session.job).screen)  # the kernel has echoed it
    session.assert_no_wait_matches()
    session.open_gate()
    assert session.client.wait(session.job, until="^ahead", max_wait=60).reason == "matched"
    last = session.client.wait(session.job, until="HIDDEN", until_input=True, cursor=reply.cursor, max_wait=60)
    assert session.before_prompt(last).split() in (["ahead"], ["working", "ahead"])
    session.assert_no_wait_matches()


@at_shells(names=[name for name in SHELLS if name != "relayed-bash-no-paste"])
def test_lines_typed_before_the_first_prompt(client, name, workspace, monkeypatch):
    monkeypatch.setitem(SHELLS, name, SHELLS[name]._replace(settings="sh gate\n" + SHELLS[name].settings))
    session = Session(client, name, workspace, until_input=False)
    session.reach_gate()
    session.send("echo first; true HIDDEN\necho second; true HIDDEN", max_wait=0)
    session.open_gate()
    assert "second\n" in client.wait(session.job, until="HIDDEN|^second", max_wait=60).output
    assert client.wait(session.job, until="HIDDEN", until_input=True, max_wait=60).reason == "input"


@at_shells()
def test_a_command_of_several_lines(session):
    is_fish = "fish" in session.shell.program
    head, foot = ("for x in 1 2", "end") if is_fish else ("for x in 1 2; do", "done")
    for indent in ("", "  "):
        assert session.output(f"{head}\n{indent}true HIDDEN\n{indent}echo $x\n{foot}") == "1\n2\n"
    for line in (head, "true HIDDEN", "echo $x"):
        assert session.send(line, until="HIDDEN", until_input=True).reason == "input"
    assert session.output(foot) == "1\n2\n"
    if not session.shell.is_relayed:  # there, all lines go at once, and `head` would swallow the last
        assert session.output("head -1 >file\nHIDDEN\necho read") == "read\n"
    session.assert_no_wait_matches()


@at_shells(quick=("fish-fancy",))
def test_a_background_job_is_heard_at_a_prompt_and_behind_half_a_line(session):
    reply = session.send("sh -c 'sh gate; echo LA\"\"TE' &")
    assert reply.reason == "input"
    assert session.send("true HIDDEN", newline=False).reason == "input"
    session.open_gate()
    assert session.client.wait(session.job, until="LATE", cursor=reply.cursor, max_wait=60).reason == "matched"
    session.assert_no_wait_matches()


@at_shells()
def test_a_completion_is_shown(session, workspace):
    (workspace / "unusual-name").touch()
    assert "al-name" in session.send("ls unusu", newline=False, keys=["tab"], until="al-name").output
    assert session.output(keys=["enter"]) == "unusual-name\n"


@at_shells(names=[name for name in SHELLS if "fish-" in name])
def test_fish_expands_an_abbreviation_and_refuses_a_line(session):
    reply = session.send("say one\nsay two", until="EXPANDED", until_input=True)
    assert session.before_prompt(reply) == "one\ntwo\n"
    reply = session.send("true HIDDEN )", until="HIDDEN", until_input=True)
    assert (reply.reason, reply.output.startswith("fish: Unexpected ')'")) == ("input", True)


@at_shells(names=["zsh-transient", "fish-fancy"])
def test_output_with_no_last_newline_gets_none_of_the_shells_filler(session):
    assert session.output("printf open") == "open\n"


@at_shells(quick=["bash"], names=["bash", "bash-no-paste"])
def test_a_shell_that_another_has_started(session):
    SHELLS["fish"].command()
    assert session.send("fish").reason == "input"
    reply = session.send("echo one; true HIDDEN\nexit\necho two; true HIDDEN", until="HIDDEN", until_input=True)
    assert session.before_prompt(reply).split() == ["one", "two"]
    session.assert_no_wait_matches()


@at_shells(quick=["fish"], names=["fish", "zsh-plugins", "bash"])
def test_a_reader_waits_later_and_gets_no_echo(reader, name, workspace):
    session = Session(reader, name, workspace)
    assert session.send("sh gate; echo MARK7", max_wait=0).output == ""
    session.reach_gate()
    reply = reader.wait(session.job, until="MARK7", max_wait=0.2)
    assert (reply.reason, reply.output) == ("deadline", "")
    session.open_gate()
    assert session.before_prompt(reader.wait(session.job, until_input=True, max_wait=60)) == "MARK7\n"
    assert reader.wait(session.job, until_input=True, max_wait=60).output == ""


@at_shells(quick=["zsh"], names=["zsh"])
def test_a_wait_under_way_does_not_match_what_another_caller_types(session, cli):
    waiter = cli.spawn("wait", "--json", session.job, "--until", "HIDDEN", "--max-wait", 60)
    for _ in range(20):
        assert session.output("sleep .05; true HIDDEN") == ""
    session.send("exit")
    assert re.search(rb'"reason": ?"ended"', waiter.communicate(timeout=60)[0])


@pytest.mark.own_home
@at_shells(quick=["zsh"], names=["zsh"])
def test_typed_text_is_in_no_file_and_a_new_supervisor_takes_up_the_shell(session, home):
    assert session.send("read -s word").reason == UNPROMPTED
    assert session.output("private-words") == ""
    assert files_holding(home, "private-words") == []
    kill_supervisor(session.client)
    assert session.output("echo one; true HIDDEN") == "one\n"


@at_shells(quick=["zsh-transient"])
def test_a_line_sent_just_as_the_last_command_ends(session):
    for number in range(25):
        reply = session.send(f"true HIDDEN; echo done {number}", until=f"HIDDEN|^done {number}$")
        assert (reply.reason, "HIDDEN" in reply.output) == ("matched", False), reply.output
    session.assert_no_wait_matches()
