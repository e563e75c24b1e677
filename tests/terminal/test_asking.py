import pytest

from prockeep.terminal.asking import Signs, quiet_needed
from prockeep.terminal.bittty import Bittty
from prockeep.terminal.factory import new_emulator

HIDE = "\x1b[?25l"


def asks(make, drawing, **signs):
    emulator = make(20, 80)
    emulator.feed(drawing.replace("\n", "\r\n").encode())
    view = emulator.view()
    emulator.close()
    new_line = drawing.rpartition("\n")[2].replace(HIDE, "")
    return quiet_needed(Signs(view, **{"is_raw": True, "new_line": new_line} | signs)) is not None


on_both = pytest.mark.parametrize("make", [new_emulator, Bittty])


@on_both
@pytest.mark.parametrize(
    "drawing",
    [
        HIDE + "◆  Name\n│  a name\n└\n",
        HIDE + "? Colour\n  red\n❯ green\n\nThe colour of grass\n",
        "Choose one:\n  red\n→ green\n",
        HIDE + "[x] red\n[ ] green\n",
        "Watching.\npress h to show help\npress q to quit\n",
        "\x1b[?2004hanything at all ",
        "\x1b[?1000hclick somewhere\n",
        "Press any key to continue... ",
        "? Retries (3/5) ",
    ],
)
def test_a_screen_that_asks(make, drawing):
    assert asks(make, drawing)
    assert not asks(make, drawing, is_entered=True, has_printed=False)


@on_both
@pytest.mark.parametrize(
    "drawing",
    [
        HIDE + "◇  Name\n│  Ada\n│\n◒  Installing (slowly)",
        HIDE + "◆  Installed\n│\n",
        HIDE + "? Colour\n  red\n❯ green\n✔ Copied\n",
        HIDE + "❯ Build\n  ⠋ Compile\n",
        "> run()\n  indented output\n",
        "press h to show help\nRunning tests\n",
        "Press ctrl-c to stop\n",
        "Copying [====>    ]",
        "Copying (12.5 MB)",
        "Copying 45%",
        "Working... ",
    ],
)
def test_a_screen_that_does_not(make, drawing):
    assert not asks(make, drawing)


def test_a_menu_needs_a_terminal_that_passes_keys_on():
    assert not asks(new_emulator, HIDE + "? Colour\n  red\n❯ green\n", is_raw=False)
