"""Pickers such as `fzf --height`, which draw all their rows within one line of output, by moving the cursor."""

_NEXT_ROW = b"\x1b[1B\r"
_ERASE = b"\r\x1b[J"
_FEWEST_ROWS = 3


def is_open_picker(unfinished_line: bytes) -> bool:
    return unfinished_line.count(_NEXT_ROW, max(0, unfinished_line.rfind(_ERASE))) >= _FEWEST_ROWS


def without_closed_picker(data: bytes) -> bytes:
    """Leave out a picker that has erased itself, since its result follows on the same line."""
    if _NEXT_ROW not in data or _ERASE not in data:
        return data
    parts = (line.rpartition(_ERASE) for line in data.split(b"\n"))
    return b"\n".join(
        after if drawn.count(_NEXT_ROW) >= _FEWEST_ROWS else drawn + erase + after for drawn, erase, after in parts
    )
