"""A terminal emulator behind a small interface: Ghostty's where it has a wheel, else bittty."""

from prockeep.terminal.emulator import Emulator


def new_emulator(rows: int, cols: int) -> Emulator:
    try:
        from prockeep.terminal.ghostty import Ghostty
    except (ImportError, OSError):
        from prockeep.terminal.bittty import Bittty

        return Bittty(rows, cols)
    return Ghostty(rows, cols)
