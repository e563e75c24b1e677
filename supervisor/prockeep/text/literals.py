"""The literal text that every match of a regex must contain.

`re._parser` is private, but it is the only parser of regexes that Python has, and neither RE2 nor `regex` shows its
tree. tests/text/test_literals.py fails if it changes.
"""

import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any

# Every clause must hold; a clause holds if any one of its strings occurs.
Required = list[list[str]]

# Python's parser reads these otherwise than RE2 or `regex` does: POSIX classes, and fuzzy matching.
_AMBIGUOUS = re.compile(r"\[\[|\[:|\{[^}]{0,20}[eids]")
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")


def required_literals(regex: str) -> Required:
    """List the literals that every match contains. The list is empty where that cannot be told."""
    if _AMBIGUOUS.search(regex):
        return []
    try:
        return _of_sequence(_parser.parse(regex))
    except (re.error, RecursionError, OverflowError, ValueError):
        return []


def _of_sequence(items: Any) -> Required:
    clauses: Required = []
    literal = ""
    for operation, value in items:
        if operation.name == "LITERAL":
            literal += chr(value)
            continue
        if literal:
            clauses.append([literal])
            literal = ""
        if operation.name == "SUBPATTERN" or (operation.name in _REPEATS and value[0] > 0):
            clauses += _of_sequence(value[-1])
        elif operation.name == "BRANCH":
            branches = [_of_sequence(branch) for branch in value[1]]
            if all(branches):
                clauses.append([text for branch in branches for text in max(branch, key=_strength)])
    return [*clauses, [literal]] if literal else clauses


def _strength(clause: list[str]) -> int:
    return min(map(len, clause))
