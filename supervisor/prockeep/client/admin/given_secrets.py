"""The secret that a user gives to `redact` or to an export."""

import re

from prockeep.masking.discovery import spellings
from prockeep.masking.finder import UNNAMED, SecretFinder
from prockeep.masking.names import SHORTEST_SECRET, is_ordinary, is_secret_name
from prockeep.model.errors import bad_argument
from prockeep.model.options import input_bytes

_ASSIGNMENT = re.compile(r"""(?:(?:export )?(?P<name>\w+) ?= ?)?(?P<quote>["']?)(?P<value>.+)(?P=quote)""")


def finder_of_given(value: str | None, finds_tokens: bool) -> SecretFinder:
    """Make a finder for each line of a value, also without the line's quotes or its `NAME=`.

    No error here may quote the value.
    """
    if value and "\0" in value:
        raise bad_argument("the value is not UTF-8 text", "save it as UTF-8, or type it at the prompt")
    lines = [line.strip() for line in (value or "").removeprefix("\ufeff").splitlines()]
    lines += [found["value"] for line in lines if (found := _ASSIGNMENT.fullmatch(line)) and _gives_secret(found)]
    values = [line for line in lines if len(line) >= SHORTEST_SECRET and not line.startswith("-----")]
    if not values and any(lines):
        message = f"the value has under {SHORTEST_SECRET} characters, so it would also match ordinary output"
        raise bad_argument(message, "give it with the text around it, or `rm` the jobs that printed it")
    if not (values or finds_tokens):
        raise bad_argument("there is nothing to redact", "give the value on stdin, or pass `detect`")
    return SecretFinder({input_bytes(each): UNNAMED for line in values for each in spellings(line)}, finds_tokens)


def _gives_secret(assignment: re.Match[str]) -> bool:
    return not assignment["name"] or (is_secret_name(assignment["name"]) and not is_ordinary(assignment["value"]))
