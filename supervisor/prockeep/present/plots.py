"""A series over time, as rows of block characters."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import ceil

_BLOCKS = " ▁▂▃▄▅▆▇█"


def columns(times: Sequence[float], values: Sequence[float], count: int) -> list[float]:
    """Cut the time into equal spans, and take the highest value of each. A value covers the time since the last."""
    step = (times[-1] - times[0]) / max(count - 1, 1)
    ends = [min(times[0] + step * index, times[-1]) for index in range(count)]
    return [
        max(values[min(bisect_right(times, end - step), last := bisect_left(times, end)) : last + 1]) for end in ends
    ]


def bars(values: Sequence[float], top: float, height: int) -> list[str]:
    """Draw one bar for each value. Even the lowest has some height."""
    levels = len(_BLOCKS) - 1
    heights = [max(1, ceil(value / top * height * levels)) if top else 1 for value in values]
    rows = reversed(range(height))
    return ["".join(_BLOCKS[min(max(each - row * levels, 0), levels)] for each in heights) for row in rows]
