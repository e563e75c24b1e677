"""Which values of a job's environment and command line are secrets."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from urllib.parse import quote, quote_plus, unquote

from prockeep.masking.finder import SecretFinder
from prockeep.masking.names import is_ordinary, is_secret_name

Named = tuple[str, str]  # a name, and its value

_SHORTEST_LINE = 16  # of a value that has several
_LONGEST_NAME = 64
_MOST_IN_COMMAND = 500  # each one costs a search of all output

_URL = re.compile(r"[\w+.-]+://\S*")
_URL_PASSWORD = re.compile(r"://[^\s:/@]*+:([^\s/]{1,1000})@")
_AFTER_SCHEME = re.compile(r"(?i:bearer|basic) (\S+)")
_MAY_HOLD_SETTINGS = re.compile(r"(?i:password|passwd|secret|token|key)=")  # as a connection string does
_OTLP_HEADERS = re.compile(r"OTEL_EXPORTER_OTLP_\w*HEADERS")

_WHOLE_ARGUMENT = re.compile(r"--[\w-]+|[A-Z][A-Z0-9_]*")
_NAME = re.compile(r"""(?<![\w.-])(?P<name>[\w.-]{1,64}+)["']?(?P<joint>=|:\s*+|(?:\s|\\\n)++)""")
_SCHEME = r"(?i:bearer|basic|token) "
_QUOTED = re.compile(rf"""'(?:{_SCHEME})?([^'\n]{{1,4000}}+)'|"(?:{_SCHEME})?([^"$`\n]{{1,4000}}+)\"""")
_BARE = re.compile(rf"(?:{_SCHEME})?([\w@%+=:,./~!#^*?-]{{1,4000}}+)(?![(\[$])")  # no call, index or expansion


def finder_for(environment: Mapping[str, str], command: Sequence[str]) -> SecretFinder:
    """Make the finder of all that `mask` covers for a job."""
    names: dict[bytes, str] = {}
    in_command = list(dict.fromkeys([*_in_text(" ".join(command)), *_in_arguments(command)]))[:_MOST_IN_COMMAND]
    for name, value in (*in_command, *_in_environment(environment)):
        label = re.sub(r"\W", "_", name.lstrip("-"), flags=re.ASCII).upper()[:_LONGEST_NAME]
        names |= {each.encode(errors="surrogateescape"): label for each in _secret_texts(value.strip())}
    return SecretFinder(names, finds_tokens=True)


def _in_environment(environment: Mapping[str, str]) -> Iterator[Named]:
    for name, value in environment.items():
        values = _secrets_of(value) if is_secret_name(name) else _url_passwords(value)
        if _OTLP_HEADERS.fullmatch(name):
            values += [unquote(pair.partition("=")[2]) for pair in value.split(",")]
        values += [found[1] for each in (value, *values) if (found := _AFTER_SCHEME.fullmatch(each))]
        if not values and _MAY_HOLD_SETTINGS.search(value) and not name.startswith("BASH_FUNC_"):
            values = [each for _, each in _in_text(value, may_be_code=False)]
        yield from ((name, each) for each in values)


def _secrets_of(value: str) -> list[str]:
    """List the secret parts of a value. Of a URL with a password only that is one, as the rest is worth seeing."""
    passwords = _url_passwords(value)
    return passwords if passwords and _URL.fullmatch(value) else [value, *passwords]


def _url_passwords(text: str) -> list[str]:
    return [spelling for each in _URL_PASSWORD.findall(text) if each[0] != "$" for spelling in (each, unquote(each))]


def _in_arguments(command: Sequence[str]) -> Iterator[Named]:
    """Find the secrets that are whole arguments, whatever characters they have. A shell's script is none."""
    for before, word, following in zip_longest(["", *command], command, command[1:], fillvalue=""):
        name, equals, value = word.partition("=")
        if _WHOLE_ARGUMENT.fullmatch(name) and is_secret_name(name) and not re.fullmatch(r"-[a-z]*c", before):
            if equals:
                yield from ((name, each) for each in _secrets_of(value))
            elif name.startswith("--") and _may_be_secret(following):
                yield name, following


def _in_text(line: str, may_be_code: bool = True) -> Iterator[Named]:
    """Find secrets after their names in a text.

    A command may hold source code, as `token=next_token`. So only the plainest forms count without a digit.
    """
    yield from (("PASSWORD", each) for each in _url_passwords(line))
    named = (found for found in _NAME.finditer(line) if is_secret_name(found["name"]))
    for found in islice(named, _MOST_IN_COMMAND):
        name, joint = found["name"], found["joint"].strip(" \t\n\\")
        if not (joint or name.startswith("--")):
            continue
        if given := _QUOTED.match(line, found.end()) or _BARE.match(line, found.end()):
            value = given[given.lastindex or 0]
            has_scheme = re.match(f"[\"']?{_SCHEME}", given[0])
            is_plain = joint == "=" and (not may_be_code or name.startswith("--") or name.isupper())
            if has_scheme or is_plain or _may_be_secret(value):
                yield from ((name, each) for each in _secrets_of(value))


def _may_be_secret(word: str) -> bool:
    return any(map(str.isdigit, word)) and not word.startswith("-")


def _secret_texts(value: str) -> list[str]:
    lines = [line.strip() for line in value.splitlines()]
    if len(lines) > 1:
        return [line for line in lines if len(line) >= _SHORTEST_LINE and not line.startswith("-----")]
    return [] if is_ordinary(value) else spellings(value)


def spellings(value: str) -> list[str]:
    """List the ways in which programs print a value: as it is, in JSON, in a URL and in a form."""
    data = value.encode(errors="surrogateescape")
    return [value, json.dumps(value)[1:-1], quote(data, safe=""), quote_plus(data)]
