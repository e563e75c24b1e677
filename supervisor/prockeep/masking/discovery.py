"""Which values of a job's environment and command line are secrets."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from urllib.parse import quote, unquote

from prockeep.masking.finder import SecretFinder

SHORTEST_SECRET = 6  # a shorter value occurs in ordinary output by chance

_SHORTEST_LINE = 16  # of a value that has several
_LONGEST_NAME = 64
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"\w*(?:SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|ACCESSKEY|SECRETKEY|PRIVATEKEY)"
    r"|AUTH|AUTHORIZATION|COOKIE|DSN|PASS|PAT|SALT|WEBHOOK"
)
# These two mean a secret only after another word, as in MYSQL_PWD, and not after one of the harmless ones.
_SECRET_WHEN_QUALIFIED = ("KEY", "PWD")
_HARMLESS = re.compile(r"CACHE|FOREIGN|GPG|IDEMPOTENCY|OLD|PARTITION|PRIMARY|PUBLIC|PUBLISHABLE|SORT|CONFIG")
# A name that ends in one of these describes a secret, and is none.
_DESCRIPTION = re.compile(
    r"ALGORITHM|BACKEND|CMD|COMMAND|DIR|DOMAIN|EMAIL|ENABLED|ENDPOINT|EXPIRY|FILE|FORMAT|HEADER|HELPER|HOST|ID|LENGTH"
    r"|METHOD|MODE|NAME|PATH|POLICY|PORT|PREFIX|PROVIDER|REGION|SOCK|STDIN|STORE|TIMEOUT|TTL|TYPE|URI|URL|USER|USERNAME"
)
_ORDINARY_WORD = re.compile(
    r"administrator|anonymous|bearer|changeme|database|default|development|disabled?|docker|elastic|enabled?|example"
    r"|external|internal|localhost|mariadb|mongodb|optional|password|placeholder|postgres(?:ql)?|preview|private"
    r"|production|public|rabbitmq|release|required|sandbox|secret|staging|standard|strict|system|testing|undefined"
    r"|unknown|verbose|warning",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?[0-9]{1,9}(?:[.:][0-9]{1,5})*[A-Za-z]{,3}")
_PATH = re.compile(r"(?:~|\.\.?)(?:/[\w.@-]*)+|/[a-z]+(?:/[\w.@-]*)+|/Users/.*")

_URL_PASSWORD = re.compile(r"://[^\s:/@]*+:([^\s/]+)@")
_IN_COMMAND = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]++)["']?
    (?P<joint>=|:\ ?|(?<=\w)\ )
    (?=(?P<quote>["']?)(?P<scheme>(?i:bearer|basic|token)\ )?
       (?P<value>(?<=["'])[^"'$`\s][^"'$`\n]*+(?=(?P=quote))|[\w@%+=:,./~!\#^*-]++(?![(\[$])))""",
    re.VERBOSE,
)


@lru_cache(1024)
def is_secret_name(name: str) -> bool:
    words = [word.upper() for word in _WORDS.findall(name)]
    if not words or (_DESCRIPTION.fullmatch(words[-1]) and words[-2:] != ["WEBHOOK", "URL"]):
        return False
    if any(word in _SECRET_WHEN_QUALIFIED for word in words[1:]) and not any(map(_HARMLESS.fullmatch, words)):
        return True
    return any(map(_SECRET_WORD.fullmatch, words))


def is_ordinary(value: str) -> bool:
    return len(value) < SHORTEST_SECRET or any(each.fullmatch(value) for each in (_ORDINARY_WORD, _NUMBER, _PATH))


def finder_for(environment: Mapping[str, str], command: Sequence[str]) -> SecretFinder:
    """Make the finder of all that `mask` covers for a job."""
    names: dict[bytes, str] = {}
    for name, value in (*_in_command(command), *_in_environment(environment)):
        label = re.sub(r"\W", "_", name.lstrip("-"), flags=re.ASCII).upper()[:_LONGEST_NAME]
        names |= {each.encode(errors="surrogateescape"): label for each in _secret_texts(value.strip())}
    return SecretFinder(names, finds_tokens=True)


def _in_environment(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, value in environment.items():
        passwords = _url_passwords(value)
        yield from ((name, each) for each in passwords or ([value] if is_secret_name(name) else []))


def _url_passwords(text: str) -> list[str]:
    return [spelling for each in _URL_PASSWORD.findall(text) if each[0] != "$" for spelling in (each, unquote(each))]


def _in_command(command: Sequence[str]) -> Iterator[tuple[str, str]]:
    """A command may hold source code, as `token=next_token`. So only the plainest forms count without a digit."""
    for word, following in zip_longest(command, command[1:], fillvalue=""):
        name, equals, value = word.partition("=")
        if re.fullmatch(r"--[\w-]+", name) and is_secret_name(name) and (equals or _may_be_flags_value(following)):
            yield name, value if equals else following
    line = " ".join(command)
    yield from (("PASSWORD", each) for each in _url_passwords(line))
    for found in _IN_COMMAND.finditer(line):
        name, joint, value = found.group("name", "joint", "value")
        is_flag = name.startswith("--")
        if (is_flag or joint != " ") and is_secret_name(name) and not (value.startswith("-") or "://" in value):
            is_plain = found["scheme"] or (joint == "=" and (is_flag or name.isupper()))
            if is_plain or _has_digit(value):
                yield name, value


def _may_be_flags_value(word: str) -> bool:
    return _has_digit(word) and not word.startswith("-")


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _secret_texts(value: str) -> list[str]:
    lines = [line.strip() for line in value.splitlines()]
    if len(lines) > 1:
        return [line for line in lines if len(line) >= _SHORTEST_LINE and not line.startswith("-----")]
    return [] if is_ordinary(value) else spellings(value)


def spellings(value: str) -> list[str]:
    """List the ways in which programs print a value: as it is, in JSON, and in a URL."""
    return [value, json.dumps(value)[1:-1], quote(value, safe="", errors="surrogateescape")]
