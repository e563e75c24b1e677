import pytest

from prockeep.model.cursors import Cursor
from prockeep.model.output import Form, Piece, Stream
from prockeep.terminal.echo.drawn import DrawnEcho
from prockeep.terminal.echo.lines import LineEcho
from prockeep.text.reading import Reader


def reply(echo, *timed_outputs):
    pieces = (Piece(0, 1, Stream.STDOUT, Form.LINES, time, 120, data) for time, data in timed_outputs)
    return "".join(echo.without(Reader(Cursor(1)).row(line)) for piece in pieces for line in piece.split())


def test_one_garbled_echo_does_not_let_the_rest_through():
    echo = LineEcho("one\ntwo\necho MARK\n", by_kernel=True, by_editor=False)
    assert reply(echo, (1, b"one> \r\ntwo\r\necho MARK\r\nMARK\r\n")) == "one> \nMARK\n"


def test_a_bare_copy_of_the_next_line_is_output_at_once_and_echo_after_a_wait():
    def after(seconds):
        echo = LineEcho("slow\nnext\n", by_kernel=False, by_editor=True)
        return reply(echo, (1, b"$ slow\r\n"), (1 + seconds, b"next\r\n"), (9, b"$ next\r\n"))

    assert (after(0.01), after(1)) == ("next\n", "")


def test_what_a_block_editor_draws_is_left_out_with_its_room_for_a_menu():
    drawn = b"In [1]: if 1:\r\n   ...:     go()\r\n\x1b[?2004lwent\r\n\x1b[?2004hIn [2]: \r\n\r\n\r\n"
    assert reply(DrawnEcho(entries=1), (1, drawn)) == "went\nIn [2]: \n"


def test_fish_4_draws_on_after_it_has_turned_bracketed_paste_off():
    pause = b"\x1b[?2004l\x1b[?2031l\x1b[=0u"
    drawn = b"echo " + pause + b"\x1b[A\r\x1b]133;A\x07top\r\n> \r\n\x1b[Aecho hi\r\n\x1b]133;C\x07\rhi\r\n"
    assert reply(DrawnEcho(entries=1), (1, drawn)) == "hi\n"


@pytest.mark.parametrize("early", [1, 2, 3])
@pytest.mark.parametrize("place", ["before the output", "after the output", "after the filler"])
def test_behind_a_relay_any_later_line_may_be_echoed_as_it_arrives(place, early):
    lines = ["echo 1", "echo 2", "echo 3", "echo 4"]
    echo = DrawnEcho()
    echo.lines.is_relayed = True
    echo.lines.add("".join(f"{line}\n" for line in lines), by_kernel=False, by_editor=True)
    echo.begin(0, at_prompt=True, is_certain=True)
    drawn = ""
    for line in lines:
        at = {place: f"{lines[early]}\r\n"} if line == lines[0] else {}
        drawn += f"{line}\x1b[?2004l\r\r\n{at.get('before the output', '')}{line[-1]}\r\n"
        drawn += f"{at.get('after the output', '')}\x1b[7m%\x1b[27m{' ' * 79}\r \r{at.get('after the filler', '')}"
        drawn += "\r\x1b[Jtop\r\n> \x1b[K\x1b[?2004h"
    assert reply(echo, (1, drawn.encode() + b"\r\n")) == "1\n2\n3\n4\ntop\n> \n"


@pytest.mark.parametrize("shown", [b"> echo $x\r\ndone\r\n", b"done\r\n> echo $x\r\n"])
def test_behind_a_relay_the_early_echo_of_a_blocks_end_is_no_output(shown):
    echo = LineEcho("for x in 1 2; do\necho $x\ndone\n", by_kernel=False, by_editor=True)
    echo.is_relayed = True
    assert reply(echo, (0, b"$ for x in 1 2; do\r\n" + shown + b"> done\r\n1\r\n2\r\n")) == "1\n2\n"


def test_behind_a_relay_a_program_may_repeat_a_line_that_was_echoed():
    echo = LineEcho("a b\nc d\n", by_kernel=False, by_editor=True)
    echo.is_relayed = True
    assert reply(echo, (1, b"a b\r\nc d\r\na b\r\nc d\r\n")) == "a b\nc d\n"
