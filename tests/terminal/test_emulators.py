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
