"""Reading a well-formed command line without click, whose import takes twice as long as Python's start.

Anything else is left to click, from the same declarations: help, completion, mistakes and rare spellings. A property
test holds the two to the same results.
"""

from collections.abc import Sequence
from typing import Any

from prockeep.cli.declarations import DB, FLEET, MODULES, SHARED, Command, Parameter, load_command
from prockeep.cli.invocation import Invocation


class Unusual(Exception):
    """The command line is one for click."""


def parse(words: Sequence[str], invocation: Invocation) -> Command:
    """Return the command, with its values in the `Invocation`."""
    before, rest = _take_flags((DB, *SHARED, *FLEET), words, flags_come_first=True)
    if not rest or rest[0] not in MODULES:
        raise Unusual
    command = load_command(rest[0])
    given, arguments = _take_flags((*command.shared, *command.parameters), rest[1:], command.flags_come_first)
    given |= _take_arguments([each for each in command.parameters if not each.spellings], arguments)
    for each in command.parameters:
        if each.name in given and (each.checked_as or (each.choices and given[each.name] not in each.choices)):
            raise Unusual
    for name, value in (*before.items(), *((each.name, given.get(each.name)) for each in command.shared)):
        invocation.remember(name, value)
    invocation.command = rest[0]
    invocation.values = {each.name: given.get(each.name, each.default) for each in command.parameters}
    return command


def own_flags(words: Sequence[str]) -> set[str]:
    """List the flags that were typed for prockeep itself, even on a line with mistakes.

    A flag's value is none, and neither is any argument of a job's command.
    """
    found, remaining = set[str](), iter(words)
    parameters: Sequence[Parameter] = (DB, *SHARED, *FLEET)
    command = None
    for word in remaining:
        if word == "--":
            break
        if word.startswith("-") and word != "-":
            found.add(spelling := word.partition("=")[0] if word.startswith("--") else word[:2])
            if word == spelling and any(word in each.spellings and not each.is_switch for each in parameters):
                next(remaining, None)
        elif not command and word in MODULES:
            command = load_command(word)
            parameters = (*parameters, *command.parameters)
        elif command and command.flags_come_first:
            break
    return found


def _take_flags(
    parameters: Sequence[Parameter], words: Sequence[str], flags_come_first: bool
) -> tuple[dict[str, Any], list[str]]:
    by_spelling = {spelling: each for each in parameters for spelling in (*each.spellings, each.negation)}
    given, arguments, remaining = dict[str, Any](), list[str](), iter(words)
    for word in remaining:
        if word == "--":
            arguments += remaining
        elif word == "-" or not word.startswith("-"):
            arguments += [word, *remaining] if flags_come_first else [word]
        else:
            spelling, equals, attached = word.partition("=") if word.startswith("--") else (word, "", "")
            if not (flag := by_spelling.get(spelling)) or (flag.is_switch and equals):
                raise Unusual
            if flag.is_switch:
                given[flag.name] = spelling != flag.negation
            elif (value := attached if equals else next(remaining, None)) is None:
                raise Unusual
            else:
                given[flag.name] = (*given.get(flag.name, ()), value) if flag.repeats else value
    return given, arguments


def _take_arguments(parameters: list[Parameter], words: list[str]) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for each in parameters:
        if words:
            given[each.name], words = (tuple(words), []) if each.repeats else (words[0], words[1:])
        elif each.required:
            raise Unusual
    if words:
        raise Unusual
    return given
