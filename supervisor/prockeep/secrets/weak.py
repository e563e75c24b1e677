"""Finding a weak secret only where it stands as a secret, as in `DB_PASSWORD=shop` or `postgres://app:shop@db`."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache

from prockeep.secrets.labels import Span
from prockeep.secrets.names import Secrecy, secrecy_of
from prockeep.secrets.shapes import CONTEXT_BYTES

_NAME_BYTES = (string.ascii_letters + string.digits + "_.-").encode()
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_IN_URL = re.compile(rb"://[^\s:/@]*:\Z")
_TERSE_FLAG = re.compile(rb"(?:^|[ \0])(?:-p|-[ap][ \0]|(?:-u|--user)[ \0=]?[\"']?[^\s:]*:)[\"']?\Z")
_TAKES_TERSE_FLAG = re.compile(rb"mysql|mariadb|curl|sshpass|docker.login|redis-cli")
_JOINTS = (b"=", b":", b"=>", b":=")


def copies(data: bytes, value: bytes, name: str) -> Iterator[Span]:
    for found in _likely_places(value).finditer(data):
        start, end = found.span()
        if may_stand_at(data, start, value, name) and (data[end : end + 1] == b"@" or not _is_in_url(data, start)):
            yield Span(start, end, name)


@lru_cache(64)
def _likely_places(value: bytes) -> re.Pattern[bytes]:
    """Match a whole word after something that could be a joint. The word is common, so few copies may get further."""
    word = re.escape(value)
    before = (rb"[=:\"'\0mKp]", rb"[=:> \t][ \t]", rb"(?i:word|sswd|pass|cret|oken|[-i]key|arer|. -[ap]) ")
    return re.compile(rb"%s(?:%s)(?![\w(/-]|\.\w)" % (word, b"|".join(b"(?<=%s%s)" % (each, word) for each in before)))


def may_stand_at(data: bytes, at: int, value: bytes, own_name: str) -> bool:
    """Tell whether the text before a place announces a secret."""
    before = _line_before(data, at)
    if _IN_URL.search(before) or (_TAKES_TERSE_FLAG.search(before) and _TERSE_FLAG.search(before)):
        return True
    unquoted = before.rstrip(b"\"'\\")
    up_to_joint = unquoted.rstrip(b" \t\0")
    up_to_name = up_to_joint.rstrip(b"=:>")
    joint, up_to_name = up_to_joint[len(up_to_name) :], up_to_name.rstrip(b" \t\"'\\]")
    name = up_to_name[len(up_to_name.rstrip(_NAME_BYTES)) :].decode()
    if joint not in _JOINTS and (joint or up_to_joint == unquoted or not re.match("--|(?i:bearer)$", name)):
        return False
    if name.upper() == own_name and name.isupper():
        return True
    is_code = secrecy_of(value.decode("latin-1")) and unquoted == before and name.islower() and name[:2] != "--"
    return not is_code and (secrecy_of(name) is Secrecy.CERTAIN or name.lower() == "bearer")  # as `token=token` is


def _is_in_url(data: bytes, at: int) -> bool:
    return _IN_URL.search(_line_before(data, at)) is not None


def _line_before(data: bytes, at: int) -> bytes:
    return _COLOUR.sub(b"", data[max(0, at - CONTEXT_BYTES) : at].rpartition(b"\n")[2])
