"""Finding the secrets in variables, command lines and other text that gives values their names."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, zip_longest
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote

from prockeep.secrets.finder import SecretFinder
from prockeep.secrets.labels import UNNAMED
from prockeep.secrets.names import Secrecy, is_identity, secrecy_of
from prockeep.secrets.strength import is_no_secret, is_weak, looks_generated, reads_as_name

Variable = tuple[str, str]  # a name, and its value

_SHORTEST_LINE = 16  # of a value that has several
_SHORTEST_PART = 12  # of a value, for that part to be a secret by itself
_SHORTEST_TOKEN_AS_USER = 20  # as in https://TOKEN@host
_LONGEST_NAME = 64
_LONGEST_CACHED = 4096
_MOST_IN_TEXT = 500  # each one costs a search of all output
_DEEPEST_JSON = 8

_NOT_SEARCHED = re.compile(r"(?:OLD)?PWD|BASH_FUNC_.*")  # the shell's own
_OTLP_HEADERS = re.compile(r"OTEL_EXPORTER_OTLP_\w*HEADERS")
_URL = re.compile(r"[\w+.:-]+://\S*")
_CREDENTIALS = re.compile(r"://([^\s:/]{,200}+):([^\s/]{1,1000}|[^\s@]{1,100})@|://([^\s:/@]{1,1000}+)@")
_PORT_AND_PATH = re.compile(r"[0-9]+/.*")  # in http://localhost:4873/@scope
_IN_DSN = re.compile(r"(?<![\w.-])[\w.-]{1,64}+:(\S{1,200}?)@(?:tcp|unix)\(|:thin:\w+/(\S{1,200}?)@")  # Go's, Oracle's
_DEFAULT = re.compile(r"""["']?\$\{\w+:?[-=]([^{}$\n]{1,4000}+)\}""")
_AFTER_SCHEME = re.compile(r"(?i:bearer|basic) (\S+)")
_MAY_NAME_SECRET = re.compile(r"(?i:pass|pwd|secret|token|key|auth|sig)|://|@")
_PARTS = re.compile(r"[^\s,:;=@]+")
_URL_PARTS = re.compile(r"[/=]([\w-]+)(?![\w.-])")

_WHOLE_ARGUMENT = re.compile(r"--[\w-]+|[A-Z][A-Z0-9_]*")
_NAME = re.compile(r"""(?<![\w.-])(?P<name>[\w.-]{1,64}+)(?P<quote>["']?)(?P<joint> ?= ?|:(?!:)\s*+|(?:\s|\\\n)++)""")
_SCHEME = r"(?i:bearer|basic|token) "
_QUOTED = re.compile(rf"""'(?:{_SCHEME})?([^'\n]{{1,4000}}+)'|"(?:{_SCHEME})?([^"$`\n]{{1,4000}}+)\"""")
_BARE = re.compile(rf"(?:{_SCHEME})?([\w@%+=:,./~!#^*?-]{{1,4000}}+)(?![(\[$])")  # no call, index or expansion
_IN_CONNECTION_STRING = re.compile(r"([^;\n]{1,4000}+)(?:;|$)")
# Programs that take a password after a flag whose name does not say so.
_TERSE_FLAG = re.compile(
    r"""\b(?:(?:mysql|mariadb)\w*\b[^\n|;&]{,500}? -p|curl\b[^\n|;&]{,500}? (?:-[a-zA-Z]*u ?|--user[ =])["']?[^\s:]*:"""
    r"""|(?:sshpass|docker login|mongo\w*)\b[^\n|;&]{,500}? -p ?|sqlcmd\b[^\n|;&]{,500}? -P ?"""
    r"""|redis-cli\b[^\n|;&]{,500}? -a )["']?([^\s"'$][^\s"']*)"""
)


class Secret(NamedTuple):
    name: str
    value: str


def finder_for(variables: Iterable[Variable], command: Sequence[str] = (), places: Iterable[str] = ()) -> SecretFinder:
    """Make the finder of all that masking covers. `places` are the paths and names by which the project is known."""
    return SecretFinder(*_known_values(tuple(variables), tuple(in_command(command)), tuple(places)))


@lru_cache(32)  # one job after another brings the same environment
def _known_values(
    variables: tuple[Variable, ...], others: tuple[Secret, ...], places: tuple[str, ...]
) -> tuple[dict[bytes, str], dict[bytes, str]]:
    found = [*others, *(secret for name, value in variables for secret in in_variable(name, value))]
    finder = finder_of_secrets(found, variables, places)
    return finder.strong, finder.weak


def finder_of_secrets(
    secrets: Sequence[Secret],
    variables: Iterable[Variable] = (),
    places: Iterable[str] = (),
    finds_tokens: bool = True,
    strong_values: Iterable[str] = (),
) -> SecretFinder:
    """Sort secrets into the strong and the weak. One that also names the project or its user is weak."""
    strong = {each.encode(errors="surrogateescape"): UNNAMED for value in strong_values for each in spellings(value)}
    weak: dict[bytes, str] = {}
    known_names = _known_names(variables, places) if secrets else ""
    for name, value in secrets:
        label = re.sub(r"\W", "_", name.lstrip("-"), flags=re.ASCII).upper()[:_LONGEST_NAME]
        kind = weak if is_weak(value) or _folded(value) in known_names else strong
        kind |= {each.encode(errors="surrogateescape"): label for each in spellings(value)}
    return SecretFinder(strong, weak, finds_tokens)


def _known_names(variables: Iterable[Variable], places: Iterable[str]) -> str:
    names = []
    for name, value in variables:
        if "://" in value:  # its user, host and database
            names += re.split(r"[/?&@]", _CREDENTIALS.sub(r"/\1\3/", value).partition("?")[0])
        elif is_identity(name) or name == "HOME":
            names.append(value)
    return _folded("\n".join([*places, *filter(_reads_as_name, names)]))


_reads_as_name = lru_cache(256)(reads_as_name)


def _folded(text: str) -> str:
    return text.lower().replace("-", "_")


@lru_cache(256)
def spellings(value: str) -> frozenset[str]:
    """List the ways in which programs print a value: as it is, in source code, in JSON, in a URL and in HTML."""
    data, as_json = value.encode(errors="surrogateescape"), json.dumps(value)[1:-1]
    for_html = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", as_json)  # as Go and Rails write it
    in_json = (as_json, as_json.replace("/", "\\/"), for_html)
    in_url = (quote(data), quote(data, safe=""), quote_plus(data))
    return frozenset([value, repr(value)[1:-1], value.replace("'", "'\\''"), html.escape(value), *in_json, *in_url])


def in_variable(name: str, value: str) -> tuple[Secret, ...]:
    """Find the secrets of one variable: its value, or the parts of it that are secret."""
    return (_in_variable_cached if len(value) <= _LONGEST_CACHED else _in_variable)(name, value)


def _in_variable(name: str, value: str) -> tuple[Secret, ...]:
    if _NOT_SEARCHED.fullmatch(name):
        return ()
    values = list(_secret_parts(value, secrecy_of(name)))
    if _OTLP_HEADERS.fullmatch(name):
        headers = (unquote(pair.partition("=")[2]) for pair in value.split(","))
        values += [part for each in headers for part in _secret_parts(each, Secrecy.POSSIBLE)]
    return tuple(Secret(name, each) for each in dict.fromkeys(values))


_in_variable_cached = lru_cache(2048)(_in_variable)  # environments differ in few variables


def _secret_parts(value: str, secrecy: Secrecy, depth: int = 0) -> Iterator[str]:
    """Yield what is secret in a value. Of a URL or a JSON object that is only a part, as the rest is worth seeing."""
    value = default[1] if (default := _DEFAULT.fullmatch(value)) else value.strip()
    if value[:1] in "{[" and (parts := list(_in_json(_parsed(value), secrecy, depth))):
        yield from parts
    elif len(lines := value.splitlines()) > 1:
        yield from (each.value for each in _in_text(value, may_be_code=True))
        long_lines = (line for line in map(str.strip, lines) if len(line) >= _SHORTEST_LINE and line[:5] != "-----")
        yield from filter(looks_generated, long_lines) if secrecy else ()
    elif after_scheme := _AFTER_SCHEME.fullmatch(value):
        yield from _whole(after_scheme[1], Secrecy.CERTAIN if secrecy else Secrecy.POSSIBLE)
    else:
        yield from (parts := [each.value for each in _in_text(value, may_be_code=False)])
        if not (parts and (_URL.fullmatch(value) or secrecy is not Secrecy.CERTAIN)):
            yield from _whole_and_parts(value, secrecy)


def _whole_and_parts(value: str, secrecy: Secrecy) -> list[str]:
    whole = _whole(value, secrecy)
    return [*whole, *generated_parts(value)] if whole else []


def generated_parts(text: str) -> list[str]:
    """List the parts of a URL, a list or a pair of user and password that could be keys by themselves."""
    parts = (_URL_PARTS if _URL.fullmatch(text) else _PARTS).findall(re.sub(r"^[a-z][a-z0-9]{3,}/", "", text))
    return [each for each in parts if len(each) >= _SHORTEST_PART and looks_generated(each) and not is_no_secret(each)]


def _whole(value: str, secrecy: Secrecy) -> list[str]:
    is_secret = secrecy is Secrecy.CERTAIN or (secrecy is Secrecy.POSSIBLE and looks_generated(value))
    return [value] if is_secret and not is_no_secret(value) else []


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _in_json(value: object, secrecy: Secrecy, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield from _secret_parts(value.encode(errors="replace").decode(), secrecy, depth + 1)  # as for \ud800
    elif isinstance(value, list) and depth < _DEEPEST_JSON:
        yield from (part for each in value for part in _in_json(each, secrecy, depth + 1))
    elif isinstance(value, Mapping) and depth < _DEEPEST_JSON:
        for key, each in value.items():
            # Inside a secret, any key may hold one, unless it says that it describes something.
            inherited = secrecy and min(secrecy_of(f"credentials_{key}"), Secrecy.POSSIBLE)
            yield from _in_json(each, max(secrecy_of(key), Secrecy(inherited)), depth + 1)


def in_command(command: Sequence[str]) -> list[Secret]:
    return list(dict.fromkeys([*in_script(" ".join(command)), *_in_arguments(command)]))[:_MOST_IN_TEXT]


def in_script(text: str) -> list[Secret]:
    """Find the secrets in what could be a line for a shell or a REPL."""
    terse = (Secret("PASSWORD", each) for given in _TERSE_FLAG.findall(text) for each in _whole(given, Secrecy.CERTAIN))
    return [*terse, *_in_text(text, may_be_code=True)]


def _in_arguments(command: Sequence[str]) -> Iterator[Secret]:
    """Find the secrets that are whole arguments, whatever characters they have. A shell's script is none."""
    for before, word, following in zip_longest(["", *command], command, command[1:], fillvalue=""):
        name, equals, value = word.partition("=")
        if _WHOLE_ARGUMENT.fullmatch(name) and not re.fullmatch(r"-[a-z]*c", before):
            if equals:
                yield from in_variable(name, value)
            elif name.startswith("--") and not following.startswith("-"):
                yield from in_variable(name, following)


def _in_text(text: str, may_be_code: bool) -> Iterator[Secret]:
    """Find the credentials of URLs, and secrets after their names.

    Code has names such as `token=next_token`. There, a value counts only in a plain place, or if it looks generated.
    """
    if not _MAY_NAME_SECRET.search(text) and not may_be_code:
        return
    yield from (Secret("PASSWORD", each) for each in _in_urls(text))
    named = (found for found in _NAME.finditer(text) if secrecy_of(found["name"]))
    for found in islice(named, _MOST_IN_TEXT):
        yield from (Secret(found["name"], each) for each in _after_name(found, may_be_code))


def _after_name(found: re.Match[str], may_be_code: bool) -> list[str]:
    text, at, name, joint = found.string, found.end(), found["name"], found["joint"].strip(" \t\n\\")
    given = _DEFAULT.match(text, at) or _QUOTED.match(text, at)
    if not given and joint == "=" and not may_be_code and ";" in text:
        given = _IN_CONNECTION_STRING.match(text, at)
    if not (given := given or _BARE.match(text, at)) or (not joint and given[0].startswith("-")):
        return []
    value, secrecy, is_flag = given[given.lastindex or 0], secrecy_of(name), name.startswith("-")
    if not (joint or is_flag):  # as in `aws configure set aws_secret_access_key …`
        is_setting = secrecy is Secrecy.CERTAIN and ("_" in name or name == "password")
        return generated_parts(value) if is_setting else []
    if re.match(f"[\"']?{_SCHEME}", given[0]):
        secrecy = Secrecy.CERTAIN
    elif not (is_flag or found["quote"] or (found["joint"] == "=" and (name.isupper() or not may_be_code))):
        secrecy = Secrecy.POSSIBLE
    has_password = _URL.fullmatch(value) and re.search("://[^/]*:", value)
    return (list(_in_urls(value)) if has_password else []) or _whole_and_parts(value, secrecy)


def _in_urls(text: str) -> Iterator[str]:
    for found in islice(_CREDENTIALS.finditer(text), _MOST_IN_TEXT):
        user, password = found[1] or found[3] or "", found[2] or ""
        if len(user) >= _SHORTEST_TOKEN_AS_USER and is_weak(password.removeprefix("x-oauth-")):
            yield from _whole(user, Secrecy.POSSIBLE)
        password = default[1] if (default := _DEFAULT.fullmatch(password)) else password
        if not (password.startswith(("${", "$(")) or _PORT_AND_PATH.fullmatch(password)):
            secrecy = Secrecy.POSSIBLE if "/" in password else Secrecy.CERTAIN  # it may be a path after a host
            yield from (each for spelt in sorted({password, unquote(password)}) for each in _whole(spelt, secrecy))
    if "@" in text:
        passwords = (found[1] or found[2] for found in islice(_IN_DSN.finditer(text), _MOST_IN_TEXT))
        yield from (each for password in passwords for each in _whole(password, Secrecy.CERTAIN))
