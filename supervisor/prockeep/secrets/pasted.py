"""Reading what a user gives to `redact`: a bare value, a URL, a line of a dotenv or YAML file, or a whole such file."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from dotenv.parser import parse_stream

from prockeep.secrets.discovery import Secret, Variable, finder_of_secrets, generated_parts, in_script, in_variable
from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.names import secrecy_of
from prockeep.secrets.strength import SHORTEST_STRONG, is_no_secret, looks_generated, reads_as_name

_ASSIGNMENT = re.compile(
    r"""(?:[-#]+\s*|(?i:export|set|env)\s+|\$env:)*["']?(?P<name>[A-Za-z_][\w.-]*)["']?\s*(?:=|:(?=\s|$|["']))\s*(?P<rest>.*)"""
)
_QUOTED = re.compile(r"""(["'`])(.*)\1[,;]?(?:\s+#.*)?""")
_COMMENT = re.compile(r"\s+#.*")
_OPENS_BLOCK = re.compile(r"[|>][-+]?|[{\[]|")


class Pasted(NamedTuple):
    finder: SecretFinder
    skipped: list[str]  # the variables that hold no secret
    weak: list[str]  # those whose secret is found only where it stands as one


def read_pasted(text: str, finds_tokens: bool) -> Pasted:
    """Find the secrets by the rules of masking. A value that is given by itself is a secret, whatever it looks like."""
    variables, others = _split(text)
    secrets = [secret for line in text.splitlines() for secret in in_script(line)]
    secrets += [secret for name, value in variables for secret in in_variable(name, value)]
    tokens = SecretFinder({})
    for name, value in variables:
        data = value.encode(errors="surrogateescape")
        secrets += [Secret(name, data[start:end].decode()) for start, end, _ in tokens.spans(data)]
    if len({name for name, _ in variables}) == 1 and not secrets:  # the user has picked this line out
        name, value = variables[0]
        is_key = looks_generated(value) and not (is_no_secret(value) or re.search(r"\s|://", value))
        secrets = [Secret(name, each) for each in ([value] if is_key else generated_parts(value))]
    bare = [value for line in others for value in _bare_values(line, is_in_file=bool(variables))]
    finder = finder_of_secrets(secrets, variables, finds_tokens=finds_tokens, strong_values=bare)
    skipped = [name for name, value in variables if value and not any(each.value in value for each in secrets)]
    return Pasted(finder, list(dict.fromkeys(skipped)), sorted(set(finder.weak.values())))


def _split(text: str) -> tuple[list[Variable], list[str]]:
    """Part a text into its assignments and its other lines."""
    variables: list[Variable] = []
    others: list[str] = []
    for binding in parse_stream(io.StringIO(text)):
        source = binding.original.string.strip()
        if binding.key and binding.value and _is_name(binding.key) and "\n" in source:  # a quoted value of many lines
            variables.append((binding.key, binding.value))
            continue
        for line in filter(None, map(str.strip, source.splitlines())):
            if not ((found := _ASSIGNMENT.fullmatch(line)) and _is_name(found["name"]) and found["rest"] != "=") or (
                line.endswith("=") and not (found["name"].isupper() or found["rest"])
            ):
                others.append(line)
            elif _OPENS_BLOCK.fullmatch(found["rest"]):
                variables.append((found["name"], ""))
            else:
                quoted = _QUOTED.fullmatch(found["rest"])
                written = quoted[2] if quoted else _COMMENT.sub("", found["rest"])
                values = {written, binding.value} if binding.key == found["name"] and binding.value else {written}
                is_pair = found["name"] == "value" and variables and variables[-1][0] == "name"  # as in Kubernetes
                name = variables.pop()[1] if is_pair else found["name"]
                variables += [(name, value) for value in sorted(values)]
    return variables, others


def _is_name(name: str) -> bool:
    """Tell a name from the start of a password that has an equals sign."""
    return bool(secrecy_of(name)) or reads_as_name(name)


def _bare_values(line: str, is_in_file: bool) -> Iterator[str]:
    """Yield what is meant by a line that assigns nothing. Among assignments, that must look like a key."""
    value = quoted[2] if (quoted := _QUOTED.fullmatch(line)) else line
    if len(value) < SHORTEST_STRONG or value.startswith("-----"):
        return
    if is_in_file:
        yield from generated_parts(value) if re.fullmatch(r"[^#\s]\S*", value) else ()
    elif not ("://" in value and in_script(value)):  # of a URL with credentials, the host may stay
        yield from {line, value, *generated_parts(value)}
