"""Dotenv files, read by python-dotenv's parser."""

import io
import re
from collections.abc import Container, Iterator, Mapping
from typing import TYPE_CHECKING

from prockeep.config.files import bad_config, read_text
from prockeep.model.replies import KEPT_LITERAL

if TYPE_CHECKING:
    from dotenv.parser import Binding

_SINGLE_QUOTED = re.compile(r"[^=]*=\s*'")
_LONGEST_VALUE = 1 << 20  # each line could double the value of the line before
_LONGEST_TOTAL = 16 << 20  # and any number of lines could then copy it
_BARE_VARIABLE = re.compile(r"(?<![\\$])\$([A-Za-z_]\w+)")


def _bindings(path: str) -> Iterator["Binding"]:
    from dotenv.parser import parse_stream  # an idle supervisor does without it

    return parse_stream(io.StringIO(read_text(path)))


def read_env_file(path: str, known: Mapping[str, str]) -> dict[str, str]:
    """Read a dotenv file.

    `${NAME}` takes an earlier value of the file, or else one of `known`. Single quotes keep it as it is.
    """
    from dotenv.variables import parse_variables

    values: dict[str, str] = {}
    scope, total = dict(known), 0
    for binding in _bindings(path):
        source = binding.original.string
        if binding.error or "=" in (binding.key or ""):
            # The line itself stays out of the message: it may hold a secret.
            line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
            raise bad_config(path, f"line {line}", "this is not KEY=VALUE", "check its = and its quotes")
        if binding.key is None or binding.value is None:
            continue
        parts = [binding.value]
        if not _SINGLE_QUOTED.match(source):
            parts = [part.resolve(scope) for part in parse_variables(binding.value)]
        if (length := sum(map(len, parts))) > _LONGEST_VALUE:  # before they are joined, which takes the memory
            raise bad_config(path, binding.key, "its value is over 1 MiB", "keep it in a file of its own")
        if (total := total + length) > _LONGEST_TOTAL:
            raise bad_config(path, binding.key, "the values up to here are over 16 MiB", "keep long ones in files")
        values[binding.key] = scope[binding.key] = "".join(parts)
    return values


def literal_references(path: str, known: Container[str]) -> list[str]:
    """Warn of each bare `$NAME` that a shell would have filled in. No value is shown, since it may be a secret."""
    bindings = (each for each in _bindings(path) if each.key and each.value)
    return [
        f"{path}: {each.key} keeps ${name} as it is; write ${{{name}}} {KEPT_LITERAL}"
        for each in bindings
        if not _SINGLE_QUOTED.match(each.original.string) and (name := literal_variable(each.value or "", known))
    ]


def literal_variable(value: str, known: Container[str]) -> str | None:
    """Find a bare `$NAME` in a value. Only a name that is set counts, since a password may have a $ in it."""
    return next((name for name in _BARE_VARIABLE.findall(value) if name in known), None)
