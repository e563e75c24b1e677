"""Telling from a name whether its value is a secret."""

import re
from enum import IntEnum
from functools import lru_cache

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Each of these is matched against the name's words, in capitals and joined by _.
_VARIANT = re.compile(r"(?:_(?:BASE|DEV|LIVE|LOCAL|NEW|OLD|PROD|PRODUCTION|STAGING|TEST|V))+$")
_CLEAR_WORDS = (
    r"(?:SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|PASSCODE|MNEMONIC|(?:SSH|PG|DB|STORE|KEY)PASS|SEED_PHRASE"
    r"|(?:ACCESS|API|ENCRYPTION|MASTER|PRIVATE|SECRET|SIGNING)_?KEY|(?:^|_)(?:PASS|PSW|PW|PWD))"
)
_CERTAIN = re.compile(rf"{_CLEAR_WORDS}$")
_POSSIBLE = re.compile(
    r"(?:AUTH|CREDENTIALS?|KEYS?|PASS|PASSPHRASE|PASSWD|PASSWORDS?|PWD?|SECRETS?|TOKENS?)(?:_|$)"
    r"|(?:^|_)(?:AUTHORIZATION|BEARER|COOKIE|CREDS|DSN|HMAC|JWT|LICENSE|PAT|PEPPER|PSK|SALT|SAS|SEED|SIG|SIGNATURE"
    r"|WEBHOOKS?|SERVICE_ROLE)(?:_|$)|^(?:BW|OP)_SESSION|^BUNDLE_\w+_(?:COM|DEV|IO|NET|ORG)$"
)
# These look like a description or like a secret, and can be either: API_KEY_EMAIL, USE_AUTH_TOKEN.
_AMBIGUOUS = re.compile(
    r"(?:HOOK|RPC|ALCHEMY|INFURA|SAS)(?:_[A-Z]+)?_UR[IL]$|SECRET_ID$|AUTH[A-Z]*_HEADER$"
    rf"|{_CLEAR_WORDS}_(?:[A-Z]+_){{,3}}(?:BACKEND|EMAIL|HOST|SERVICE|TENANT|USER)$"
    rf"|^(?:ASK|SHOW|SKIP|USE|WITH)_(?:[A-Z]+_){{,3}}?{_CLEAR_WORDS.replace('(?:^|_)', '')}$"
)
_NO_SECRET = re.compile(
    r"^NO_|(?:CACHE|GPG|IDEMPOTENCY|PUBLIC|PUBLISHABLE|SITE)_KEYS?$"
    r"|(?:^|_)(?:(?:FIRST|MULTI|SECOND|SINGLE|TWO)_PASS|(?:BOS|CLS|EOS|MASK|PAD|SEP|STOP|UNK)_TOKEN)$"
    r"|_(?:ALGORITHM|ARN|AUDIENCE|BACKEND|CLASS|CMD|COMMAND|DIR|DOMAIN|EMAIL|ENDPOINT|FILE|FINGERPRINT|HASHERS?|HEADER"
    r"|HELPER|HOST|ID|ISSUER|METHOD|MODE|NAME|PATH|PREFIX|PROVIDER|SERVICE|SOCK|STDIN|TENANT|TYPE|URI|URL|USER|USERNAME"
    r"|VERSION)$"
)
_IDENTITY = re.compile(r"(?:APP|BUCKET|DATABASE|DB|DOMAIN|ENV|HOST|LOGIN|NAME|NAMESPACE|PROJECT|SCHEMA|SERVICE|USER)$")


class Secrecy(IntEnum):
    """What a name says of its value."""

    NONE = 0
    POSSIBLE = 1  # as STRIPE_KEY and JIRA_PROJECT_KEY do: the look of the value decides
    CERTAIN = 2


@lru_cache(1024)
def secrecy_of(name: str) -> Secrecy:
    words = _VARIANT.sub("", _in_words(name))
    if _AMBIGUOUS.search(words) or name == "--secret":  # that flag mostly names one in a vault
        return Secrecy.POSSIBLE
    if _NO_SECRET.search(words):
        return Secrecy.NONE
    if _CERTAIN.search(words):
        return Secrecy.CERTAIN
    return Secrecy.POSSIBLE if _POSSIBLE.search(words) else Secrecy.NONE


@lru_cache(1024)
def is_identity(name: str) -> bool:
    """Tell whether a variable names something, such as the project, its user or its database."""
    return _IDENTITY.search(_in_words(name)) is not None


def _in_words(name: str) -> str:
    return "_".join(_WORDS.findall(name)).upper()
