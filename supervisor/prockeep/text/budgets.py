"""How much text fits a reply."""

import json
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

from prockeep.model.requests import Budgeted


def json_size(value: object) -> int:
    """Measure a value as JSON with every non-ASCII character escaped, which is the most that a client makes of it."""
    return len(json.dumps(value))


def _escaped_size(text: str) -> int:
    return json_size(text) - 2


class Budget(NamedTuple):
    """The size that a text may have, and the function that measures it."""

    size: int
    cost: Callable[[str], int] = len
    share_of_end: float = 0.75  # if only the start and the end of some output fit

    @classmethod
    def of(cls, request: Budgeted, default: int) -> "Budget":
        return json_budget(request.max_bytes) if request.max_bytes else cls(request.max_chars or default)

    def start_of(self, text: str, room: int) -> str:
        """Return the longest start of `text` that costs `room` at most."""
        text = text[: max(room, 0)]
        return text[: bisect_right(range(1, len(text) + 1), room, key=lambda size: self.cost(text[:size]))]

    def end_of(self, text: str, room: int) -> str:
        return self.start_of(text[: -max(room, 0) - 1 : -1], room)[::-1]


def json_budget(size: int) -> Budget:
    return Budget(size, _escaped_size)
