"""How many columns the emulator gives each character. Terminals disagree on that, by their version of Unicode."""

import re
from contextlib import closing
from functools import cache
from itertools import chain, groupby

from prockeep.terminal.factory import new_emulator

# Each plane that is left out has one width throughout, which its first character shows.
_PROBED = (range(0xA0, 0xD800), range(0xE000, 0x20001), (0x30000, 0x40000), range(0xE0000, 0xE1001))
_COLUMN = re.compile(rb"(\d+)R")


@cache
def character_widths() -> list[tuple[int, int]]:
    """Print each character after a letter, and ask where the cursor is."""
    codes = list(chain(*_PROBED))
    with closing(new_emulator(2, 10)) as emulator:
        answers = emulator.feed("".join(f"\ra{chr(code)}\x1b[6n" for code in codes).encode())
    widths = zip(codes, (int(column) - 2 for column in _COLUMN.findall(answers)), strict=True)
    return [(0x20, 1), *(next(alike) for _, alike in groupby(widths, key=lambda each: each[1]))]
