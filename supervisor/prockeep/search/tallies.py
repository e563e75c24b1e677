"""Counting the lines that a search finds, in all or by group."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from prockeep.model import limits, requests
from prockeep.model.results.searches import Count, Group, Groups
from prockeep.search.where import MISSING, as_number, as_text, look_up, parse_fields, required_for_field
from prockeep.text.budgets import Budget
from prockeep.text.literals import Required
from prockeep.text.printable import shortened
from prockeep.text.templates import template

_BY_TEMPLATE = "template"  # a field of that name is `.template`
_LONGEST_VALUE = 300
_BATCH_LINES = 2000
_BRIEF_ROW_CHARS, _JSON_ROW_CHARS = 12, 36  # what a group takes beside its value


def required_for_groups(request: requests.Search) -> Required:
    return required_for_field(request.group_by) if request.group_by and request.group_by != _BY_TEMPLATE else []


def tally(lines: Iterator[str], request: requests.Search) -> Count | Groups:
    if request.group_by is None:
        return Count(sum(1 for _ in lines))
    counts: Counter[str] = Counter()
    while batch := list(islice(lines, _BATCH_LINES)):
        counts.update(shortened(value, _LONGEST_VALUE) for value in _values(batch, request.group_by))
        limits.check_size("the number of groups", len(counts), limits.MAX_GROUPS, "group by a field with fewer values")
    budget = Budget.of(request, requests.DEFAULT_MAX_CHARS if request.brief else limits.MAX_REPLY_CHARS)
    groups, room = list[Group](), budget.size
    row_cost = _BRIEF_ROW_CHARS if request.brief else _JSON_ROW_CHARS
    for value, count in counts.most_common(request.limit):
        room -= budget.cost(value) + row_cost
        if room < 0 and groups:
            break
        groups.append(Group(value if request.group_by == _BY_TEMPLATE else _typed(value), count))
    return Groups(groups, omitted_groups=len(counts) - len(groups))


def _values(lines: list[str], field: str) -> list[str]:
    """Return each line's value as text, so that JSON's 500 and logfmt's are one. A line that has none is left out."""
    if field == _BY_TEMPLATE:
        return template("\n".join(lines)).split("\n")
    values = (look_up(parse_fields(line), field.removeprefix(".")) for line in lines)
    return [as_text(value) for value in values if value is not MISSING]


def _typed(text: str) -> Any:
    """Give a number, a boolean or null its JSON type, where that loses nothing."""
    if text not in ("true", "false", "null") and as_number(text) is None:
        return text
    try:
        value = json.loads(text)
        return value if json.dumps(value) == text else text
    except ValueError:  # such as 007
        return text
