"""Tokens that can be told by their form alone."""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

CONTEXT_BYTES = 64  # how much of the text before a match decides whether it is one

_LONGEST_TOKEN = 16 << 10
_TOKEN_BYTES = (string.ascii_letters + string.digits + "_./-").encode()
# A word begins after anything but a letter or a digit, and also after a colour or an escaped line end.
_WORD_START = re.compile(rb"(?<![A-Za-z0-9])|(?<=[0-9\[][mK])|(?<=\\[nrt])")

_TOKENS = [
    ("AWS_ACCESS_KEY_ID", "AKIA ASIA", r"[A-Z0-9]{16,}"),
    ("GITHUB_TOKEN", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\w{30,}"),
    ("GITLAB_TOKEN", "glpat-", r"[\w-]{20,}(?:\.[\w-]+)*"),
    ("GOOGLE_API_KEY", "AIza", r"[\w-]{35,}"),
    ("HUGGING_FACE_TOKEN", "hf_", r"[A-Za-z0-9]{34,}"),
    ("JWT", "eyJ", r"[\w-]{10,2000}+\.eyJ[\w-]{4,}+\.[\w-]{10,}"),
    ("NPM_TOKEN", "npm_", r"[A-Za-z0-9]{36,}"),
    ("PYPI_TOKEN", "pypi-AgE", r"[\w-]{50,}"),
    ("API_KEY", "sk-", r"(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{32,}"),
    ("SENDGRID_KEY", "SG.", r"[\w-]{22}\.[\w-]{43,}"),
    ("SLACK_TOKEN", "xoxa- xoxb- xoxp- xoxr- xapp-", r"[0-9][\w-]{10,}"),
    ("SLACK_WEBHOOK", "hooks.slack.com/services/", r"T\w+/B\w+/\w{20,}"),
    ("STRIPE_KEY", "sk_live_ sk_test_ rk_live_ whsec_", r"[A-Za-z0-9]{16,}"),
]

_KEY_MARK = b"-----BEGIN "
_KEY_HEADER = _KEY_MARK + rb"[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BREAK = rb"(?:\s|\\[rn])*+"
_KEY_FIELDS = rb"(?:%s[A-Z][A-Za-z-]{,20}:[^\r\n\\]{,100}+){,4}" % _BREAK  # as an encrypted key has
_FULL_LINES, _LAST_LINES = rb"(?:%s[A-Za-z0-9+/=]{40,}+)++" % _BREAK, rb"(?:%s[A-Za-z0-9+/=]++){1,2}" % _BREAK
_KEY = re.compile(rb"%s(%s(?:%s(?=%s-----))?)" % (_KEY_HEADER + _KEY_FIELDS, _FULL_LINES, _LAST_LINES, _BREAK))
_KEY_LINE = re.compile(rb"\\[rn]|([A-Za-z0-9+/=]+)")
_UNFINISHED_KEY = re.compile(rb"%s(%s[A-Za-z0-9+/=\s\\]*+-{,4}[A-Za-z]{,9})\Z" % (_KEY_HEADER, _KEY_FIELDS))


class Span(NamedTuple):
    """Where a secret lies in some bytes, and the name for its label."""

    start: int
    end: int
    name: str


_BY_PREFIX = {
    prefix: (name, re.compile(rb"%s(?:%s)" % (re.escape(prefix), rest.encode())))
    for name, prefixes, rest in _TOKENS
    for prefix in prefixes.encode().split()
}
_BEGINNINGS = {prefix[:size] for prefix in _BY_PREFIX for size in range(1, len(prefix))}
_UNFINISHED_TOKEN = re.compile(
    rb"(?:%s)(?:%s|(?:%s)\Z)"
    % (_WORD_START.pattern, b"|".join(map(re.escape, _BY_PREFIX)), b"|".join(map(re.escape, sorted(_BEGINNINGS))))
)

PREFIXES = [*_BY_PREFIX, _KEY_MARK]


def tokens(data: bytes, prefix: bytes) -> Iterator[Span]:
    """Find the tokens that begin with one of `PREFIXES`. Each line of a private key is one."""
    if prefix == _KEY_MARK:
        lines = (line for key in _KEY.finditer(data) for line in _KEY_LINE.finditer(data, *key.span(1)))
        yield from (Span(*line.span(), "PRIVATE_KEY") for line in lines if line[1])
        return
    (name, shape), at = _BY_PREFIX[prefix], 0
    while found := shape.search(data, at):
        at = found.start() + 1
        if _WORD_START.match(data, found.start()):
            at = found.end()
            yield Span(*found.span(), name)


def start_of_unfinished_token(data: bytes) -> int:
    """Find where a token may have begun that the next bytes would continue. With none, return the end."""
    end = data[-_LONGEST_TOKEN:]
    if (header := end.rfind(_KEY_MARK)) >= 0 and (key := _UNFINISHED_KEY.match(end, header)):
        return len(data) - len(key[1])
    word = len(end) - len(end.rstrip(_TOKEN_BYTES))
    found = _UNFINISHED_TOKEN.search(data, len(data) - word) if word else None
    return found.start() if found else len(data)
