from contextlib import closing

import pytest

from prockeep.terminal.bittty import Bittty
from prockeep.terminal.ghostty import Ghostty


@pytest.mark.parametrize("kind", [Ghostty, Bittty])
def test_an_emulator_draws_answers_and_redraws(kind):
    with closing(kind(5, 20)) as terminal, closing(kind(5, 20)) as copy:
        assert terminal.feed(b"abc\x1b[?4m\x1b[6n").endswith(b"\x1b[1;4R")
        terminal.feed("\x1b[?1049h\x1b[?1h\x1b[3;2H\x1b[31m漢x".encode())
        view = terminal.view()
        assert (view.text, view.alternate, view.application_cursor, view.cursor_col) == ("\n\n 漢x", True, True, 4)
        copy.feed(terminal.redraw())
        assert copy.view() == view
        terminal.feed(b"\x1b[?1049l")
        terminal.resize(6, 30)
        assert (terminal.view().text, terminal.view().cols) == ("abc", 30)


@pytest.mark.parametrize("kind", [Ghostty, Bittty])
@pytest.mark.parametrize("state", [{}, {"state": None}, {"state": b"of another version"}])
def test_a_snapshot_holds_the_hidden_screen_and_half_a_sequence_even_as_a_drawing(kind, state):
    with closing(kind(3, 20)) as terminal, closing(kind(3, 20)) as copy:
        terminal.feed(b"1\r\n2\r\n3\r\n4\r\n\x1b[?1049hfull\x1b[?10")
        copy.restore(terminal.snapshot()._replace(**state))
        assert copy.view() == terminal.view()
        assert (copy.feed(b"49l\x1b[5n"), copy.view().text) == (b"\x1b[0n", "3\n4")


def test_a_resize_that_cuts_a_wide_character_leaves_a_terminal_that_can_be_saved():
    with closing(Ghostty(2, 5)) as terminal, closing(Ghostty(2, 4)) as copy:
        terminal.feed("main\x1b[?1049h\x1b[Hxxx漢".encode())
        terminal.resize(2, 4)
        copy.restore(terminal.snapshot())
        assert copy.view().text == terminal.view().text == "xxx"
        copy.feed(b"\x1b[?1049l")
        assert copy.view().text == "main"
