"""Telling from its look whether a value could also turn up in ordinary output."""

import re

SHORTEST_STRONG = 6  # a shorter value occurs by chance

_SHORTEST_SECRET = 3
_SHORTEST_GENERATED = 8
_LONGEST_WEAK = 19
_LONG_WORD, _LONGEST_WORD = 10, 15

_SETTING = re.compile(
    r"(?i:true|false|yes|off|null|none|nil|undefined|disabled?|enabled?)|(.)\1*|\$\{.*\}|\$[A-Z][A-Z_]*|<[\w |/-]*>"
    r"|\[(?:masked|redacted).*"
)
# Base64 has slashes too, but hardly ever begins with a folder in small letters, and has no dots.
_PATH = re.compile(
    r"(?:~|\.\.?|/[a-z]{3,}|/Users)/[\w.@/ -]*|[\w.@/-]+\.(?:crt|env|ini|json|key|p12|pem|toml|txt|ya?ml)"
    r"|[\w.-]+/[\w./-]+\.[a-z]{2,4}"
)
_NUMBER = re.compile(r"[-+]?[0-9]{1,9}(?:[.:][0-9]{1,5})*[A-Za-z]{,3}")
_SEPARATORS = re.compile(r"[-_.,:;/@= ]+")
_PART_OF_NAME = re.compile(
    r"[a-z]*+(?:[0-9]{1,4}[a-z]*+)?|[a-z]{2,}[0-9]{5}|[A-Z]++(?:[0-9]{1,4}[A-Z]*+)?|[0-9]{1,8}|[0-9]{1,3}[A-Z]"
    r"|[A-Z]?[a-z]{2,}+(?:[A-Z][a-z]{2,}+)*+[0-9]{,4}"
)
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{5}|[jqxz].*[jqxz]|q[^lu]|[fjkvwxz][bcdfgjkmpqvwxz]|[bcdgmp][fqvxz]")


def is_no_secret(value: str) -> bool:
    """Tell whether a value is a switch, a placeholder or the path of a file, whatever its name."""
    return len(value) < _SHORTEST_SECRET or bool(_SETTING.fullmatch(value) or _PATH.fullmatch(value))


def is_weak(value: str) -> bool:
    """Tell whether a value is very short, a small number, or a few plain words."""
    if len(value) < SHORTEST_STRONG or _NUMBER.fullmatch(value):
        return True
    return len(value) <= _LONGEST_WEAK and not any(map(str.isdigit, value)) and reads_as_name(value)


def reads_as_name(value: str) -> bool:
    """Tell whether a value is made of words and numbers, as `reports/2024_q3` is and a generated key is not."""
    return all(map(_PART_OF_NAME.fullmatch, _SEPARATORS.split(value))) and all(map(_is_word, _WORDS.findall(value)))


def looks_generated(value: str) -> bool:
    shortest = _SHORTEST_GENERATED * (2 if value.isdigit() else 1)
    return len(value) >= shortest and not (is_weak(value) or reads_as_name(value))


def _is_word(letters: str) -> bool:
    return len(letters) < _LONG_WORD or (len(letters) <= _LONGEST_WORD and not _UNPRONOUNCEABLE.search(letters.lower()))
