"""Telling a secret from an ordinary value, by its name and by its look."""

import re
from functools import lru_cache
from itertools import pairwise

SHORTEST_SECRET = 6  # a shorter value occurs in ordinary output by chance

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"\w*(?:SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(?:API|ACCESS|PRIVATE|SECRET)KEY)"
)
_SECRET_AS_LAST_WORD = ("AUTH", "AUTHORIZATION", "COOKIE", "DSN", "PASS", "PAT", "SALT", "WEBHOOK")
_SECRET_AS_LAST_WORDS = (["WEBHOOK", "URL"], ["SECRET", "ID"])
# These mean a secret only after another word, as in MYSQL_PWD, and not after one of the harmless ones.
_SECRET_WHEN_QUALIFIED = ("KEY", "KEYS", "PWD")
_HARMLESS = re.compile(r"CACHE|CONFIG|FOREIGN|GPG|IDEMPOTENCY|OLD|PARTITION|PRIMARY|PUBLIC|PUBLISHABLE|SORT")
# A name that ends in one of these describes a secret, and is none.
_DESCRIPTION = re.compile(
    r"ALGORITHM|BACKEND|CMD|COMMAND|DIR|DOMAIN|EMAIL|ENABLED|ENDPOINT|EXPIRY|FILE|FORMAT|HEADER|HELPER|HOST|ID|LENGTH"
    r"|METHOD|MODE|NAME|PATH|POLICY|PORT|PREFIX|PROVIDER|REGION|SERVICE|SOCK|STDIN|STORE|TIMEOUT|TTL|TYPE|URI|URL|USER"
    r"|USERNAME"
)

_ORDINARY_WORD = re.compile(
    r"administrator|anonymous|bearer|changeme|database|default|development|disabled?|docker|elastic|enabled?|example"
    r"|external|internal|localhost|mariadb|mongodb|optional|password|placeholder|postgres(?:ql)?|preview|private"
    r"|production|public|rabbitmq|release|required|sandbox|secret|staging|standard|strict|system|testing|undefined"
    r"|unknown|verbose|warning",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?[0-9]{1,9}(?:[.:][0-9]{1,5})*[A-Za-z]{,3}")
# Base64 has slashes too, but hardly ever begins with a folder in small letters, and has no dots.
_PATH = re.compile(r"(?:~|\.\.?|/[a-z]+|/Users)/[\w.@/-]*|[\w.@/-]+\.(?:crt|env|ini|json|key|p12|pem|toml|txt|ya?ml)")


@lru_cache(1024)
def is_secret_name(name: str) -> bool:
    words = [word.upper() for word in _WORDS.findall(name)]
    if not words or words[0] == "NO":
        return False
    if words[-1] in _SECRET_AS_LAST_WORD or words[-2:] in _SECRET_AS_LAST_WORDS:
        return True
    is_key = any(word in _SECRET_WHEN_QUALIFIED and not _HARMLESS.fullmatch(before) for before, word in pairwise(words))
    return (is_key or any(map(_SECRET_WORD.fullmatch, words))) and not _DESCRIPTION.fullmatch(words[-1])


def is_ordinary(value: str) -> bool:
    """Tell whether a value is too short or too common to be masked, whatever its name."""
    is_placeholder = len(set(value)) == 1
    looks_usual = any(each.fullmatch(value) for each in (_ORDINARY_WORD, _NUMBER, _PATH))
    return len(value) < SHORTEST_SECRET or is_placeholder or looks_usual
