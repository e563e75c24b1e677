"""Choosing an emulator. Its library loads when the first one is made, so an idle supervisor has none."""

from prockeep.terminal.bittty import Bittty
from prockeep.terminal.emulator import Emulator


def new_emulator(rows: int, cols: int) -> Emulator:
    try:
        from prockeep.terminal.ghostty import Ghostty
    except (ImportError, OSError):
        return Bittty(rows, cols)
    return Ghostty(rows, cols)
