"""Choosing an emulator. Its library loads when the first one is made, so an idle supervisor has none."""

import os
import sys
from collections.abc import Callable

from prockeep.model.errors import ProckeepError
from prockeep.terminal.emulator import Emulator

# pyproject.toml installs pyghostty under the same condition, and bittty otherwise.
_HAS_GHOSTTY = sys.platform in ("linux", "darwin") and os.uname().machine in ("x86_64", "aarch64", "arm64")


def emulator_class() -> Callable[[int, int], Emulator]:
    """Load this system's emulator."""
    try:
        if _HAS_GHOSTTY:
            from prockeep.terminal.ghostty import Ghostty

            return Ghostty
        from prockeep.terminal.bittty import Bittty
    except (ImportError, OSError) as error:
        hint = "install prockeep again, then run `prockeep daemon stop`; jobs without `pty` still work"
        raise ProckeepError("broken_install", f"the terminal emulator cannot be loaded: {error}", hint) from None
    return Bittty


def new_emulator(rows: int, cols: int) -> Emulator:
    return emulator_class()(rows, cols)
