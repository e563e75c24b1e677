"""Dotenv files, read by python-dotenv's parser."""

import io
import re
from collections.abc import Mapping

from prockeep.config.files import bad_config, read_text

_SINGLE_QUOTED = re.compile(r"[^=]*=\s*'")


def read_env_file(path: str, known: Mapping[str, str]) -> dict[str, str]:
    """`${NAME}` takes an earlier value of the file, or else one of `known`. Single quotes keep it as it is."""
    from dotenv.parser import parse_stream  # an idle supervisor does without it
    from dotenv.variables import parse_variables

    values: dict[str, str] = {}
    scope = dict(known)
    for binding in parse_stream(io.StringIO(read_text(path))):
        source = binding.original.string
        if binding.error or "=" in (binding.key or ""):
            # The line itself stays out of the message: it may hold a secret.
            line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
            raise bad_config(path, f"line {line}", "this is not KEY=VALUE", "check its = and its quotes")
        if binding.key is None or binding.value is None:
            continue
        value = binding.value
        if not _SINGLE_QUOTED.match(source):
            value = "".join(part.resolve(scope) for part in parse_variables(value))
        if len(value) > 1 << 20:  # each line could double it
            raise bad_config(path, binding.key, "its value is over 1 MiB", "keep it in a file of its own")
        values[binding.key] = scope[binding.key] = value
    return values
