"""Tokens that can be told by their form alone."""

import re
import string
from collections.abc import Iterator
from functools import cache

from prockeep.secrets.labels import Span
from prockeep.secrets.needles import alternatives
from prockeep.secrets.strength import is_no_secret, looks_generated

CONTEXT_BYTES = 160  # how much of the text before a match decides whether it is one

_LONGEST_TOKEN = 16 << 10
_TOKEN_BYTES = (string.ascii_letters + string.digits + "_./+=-").encode()
# A word begins after anything but a letter or a digit, and also after a colour or an escaped character.
_WORD_START = re.compile(rb"(?<![A-Za-z0-9])|(?<=[0-9\[][mK])|(?<=\\[nrt])|(?<=%[23][0-9A-F])")

# A label, the prefixes, and what follows them. Vendors lengthen their tokens, so only a least length is set.
_TOKENS = [
    ("AGE_SECRET_KEY", "AGE-SECRET-KEY-1", r"[A-Z0-9]{50,}"),
    ("API_KEY", "sk-", r"(?:ant|proj|svcacct|admin|service|None|or)-[\w-]{20,}|[A-Za-z0-9]{32,}"),
    ("API_KEY", "gsk_ pplx- r8_ xai-", r"[A-Za-z0-9]{37,}"),
    ("ATLASSIAN_TOKEN", "ATATT3 ATCTT3", r"[\w=-]{100,}"),
    ("AWS_ACCESS_KEY_ID", "AKIA ASIA", r"[A-Z0-9]{16,}"),
    ("AWS_BEDROCK_KEY", "ABSK bedrock-api-key-", r"[A-Za-z0-9+/]{40,}=*"),
    ("DIGITALOCEAN_TOKEN", "doo_v1_ dop_v1_ dor_v1_", r"[0-9a-f]{64,}"),
    ("DISCORD_WEBHOOK", "discord.com/api/webhooks/", r"[0-9]+/[\w-]{60,}"),
    ("DOCKER_TOKEN", "dckr_oat_ dckr_pat_", r"[\w-]{27,}"),
    ("GITHUB_TOKEN", "ghp_ gho_ ghu_ ghr_ github_pat_", r"\w{30,}"),
    ("GITHUB_TOKEN", "ghs_", r"[0-9]+_eyJ[\w-]+(?:\.[\w-]+)*|\w{30,}"),
    (
        "GITLAB_TOKEN",
        "glagent- glcbt- gldt- glffct- glft- glimt- gloas- glpat- glptt- glrt- glrtr- glsoat- glwt- GR1348941",
        r"[\w-]{20,}(?:\.[\w-]+)*",
    ),
    ("GOOGLE_API_KEY", "AIza AQ.", r"[\w-]{35,}"),
    ("GOOGLE_CLIENT_SECRET", "GOCSPX-", r"[\w-]{24,}"),
    ("GOOGLE_TOKEN", "ya29.", r"(?:[a-z]\.)?[\w-]{20,}(?:\.[\w-]+)*"),
    ("GOOGLE_TOKEN", "1//0", r"[\w-]{40,}"),
    ("GRAFANA_TOKEN", "glsa_ glc_eyJ", r"[\w+/]{32,}=*"),
    ("HUGGING_FACE_TOKEN", "hf_", r"[A-Za-z0-9]{34,}"),
    ("JWT", "eyJ", r"[\w-]{10,2000}+\.eyJ[\w-]{4,}+\.[\w-]{10,}"),
    ("LINEAR_KEY", "lin_api_", r"[A-Za-z0-9]{40,}"),
    ("NETLIFY_TOKEN", "nfp_", r"[A-Za-z0-9]{36,}"),
    ("NOTION_TOKEN", "ntn_", r"[0-9]{11}[A-Za-z0-9]{35,}"),
    ("NPM_TOKEN", "npm_", r"[A-Za-z0-9]{36,}"),
    ("ONE_PASSWORD_TOKEN", "ops_eyJ", r"[\w+/-]{100,}=*"),
    ("PYPI_TOKEN", "pypi-AgE", r"[\w-]{50,}"),
    ("RUBYGEMS_KEY", "rubygems_", r"[0-9a-f]{48,}"),
    ("SENDGRID_KEY", "SG.", r"[\w-]{22}\.[\w-]{43,}"),
    ("SENTRY_TOKEN", "sntrys_ sntryu_", r"[\w+/=]{60,}"),
    ("SHOPIFY_TOKEN", "shpat_ shpca_ shppa_ shpss_", r"[0-9a-fA-F]{32,}"),
    ("SLACK_TOKEN", "xapp- xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xoxe.xoxb- xoxe.xoxp- xwfp-", r"[0-9][\w-]{10,}"),
    ("SLACK_WEBHOOK", "hooks.slack.com/", r"(?:services|triggers|workflows)/(?:\w+/){2,3}\w{20,}"),
    ("STRIPE_KEY", "rk_live_ rk_test_ sk_live_ sk_org_ sk_test_ whsec_", r"(?:live_|test_)?[A-Za-z0-9]{16,}"),
    ("SUPABASE_KEY", "sb_secret_", r"[\w-]{30,}"),
    ("SUPABASE_TOKEN", "sbp_", r"(?:v0_|oauth_)?[0-9a-f]{40,}"),
    ("TAILSCALE_KEY", "tskey-", r"[a-z]+-[A-Za-z0-9]{10,}-[A-Za-z0-9]{20,}"),
    ("VAULT_TOKEN", "hvb. hvs.", r"(?=[\w-]*[A-Z])[\w-]{24,}"),
]

_ASSIGNED = rb"""=["']?([^\s"'\\\x00-\x1f]{8,4000}+)"""
_ANNOUNCED = dict.fromkeys([b"TOKEN", b"SECRET", b"PASSWORD", b"API_KEY", b"SECRET_KEY", b"ACCESS_KEY"], _ASSIGNED)
_ANNOUNCED[b"://"] = rb"[^\s:/]{,200}+:([^\s/@]{8,200}+)@"

_KEY_MARK = b"-----BEGIN "
_KEY_HEADER = _KEY_MARK + rb"[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BREAK = rb"(?:\s|\\[rn])*+"
_KEY_FIELDS = rb"(?:%s[A-Z][A-Za-z-]{,20}:[^\r\n\\]{,100}+){,4}" % _BREAK  # as an encrypted key has
_FULL_LINES, _LAST_LINES = rb"(?:%s[A-Za-z0-9+/=]{40,}+)++" % _BREAK, rb"(?:%s[A-Za-z0-9+/=]++){1,2}" % _BREAK
_KEY = re.compile(rb"%s(%s(?:%s(?=%s-----))?)" % (_KEY_HEADER + _KEY_FIELDS, _FULL_LINES, _LAST_LINES, _BREAK))
_KEY_LINE = re.compile(rb"\\[rn]|([A-Za-z0-9+/=]+)")
_UNFINISHED_KEY = re.compile(rb"%s(%s[A-Za-z0-9+/=\s\\]*+-{,4}[A-Za-z]{,9})\Z" % (_KEY_HEADER, _KEY_FIELDS))


_BY_PREFIX = {prefix: (name, rest) for name, prefixes, rest in _TOKENS for prefix in prefixes.encode().split()}
BEGINNINGS = frozenset(prefix[:size] for prefix in _BY_PREFIX for size in range(1, len(prefix)))
PREFIXES = (*_BY_PREFIX, _KEY_MARK)


@cache
def _shape(prefix: bytes) -> re.Pattern[bytes]:
    return re.compile(rb"%s(?:%s)" % (re.escape(prefix), _BY_PREFIX[prefix][1].encode()))


@cache
def _unfinished_token() -> re.Pattern[bytes]:
    return re.compile(rb"(?:%s)(?:%s|%s\Z)" % (_WORD_START.pattern, alternatives(_BY_PREFIX), alternatives(BEGINNINGS)))


def tokens(data: bytes, prefix: bytes) -> Iterator[Span]:
    """Find the tokens that begin with a string, if that is one of `PREFIXES`. Each line of a private key is one."""
    if prefix == _KEY_MARK:
        lines = (line for key in _KEY.finditer(data) for line in _KEY_LINE.finditer(data, *key.span(1)))
        yield from (Span(*line.span(), "PRIVATE_KEY") for line in lines if line[1])
    at = 0
    while prefix in _BY_PREFIX and (found := _shape(prefix).search(data, at)):
        at = found.start() + 1
        if _WORD_START.match(data, found.start()):
            at = found.end()
            yield Span(*found.span(), _BY_PREFIX[prefix][0])


def assigned_secrets(data: bytes) -> Iterator[Span]:
    """Find generated values that stand as secrets: after a variable's clear name, or as the password of a URL."""
    for announcement, rest in _ANNOUNCED.items():
        for found in re.finditer(announcement + rest, data):
            if looks_generated(value := found[1].decode("latin-1")) and not is_no_secret(value):
                yield Span(*found.span(1), "SECRET")


def start_of_unfinished_token(data: bytes) -> int:
    """Find where a token may have begun that the next bytes would continue. With none, return the end."""
    end = data[-_LONGEST_TOKEN:]
    if (header := end.rfind(_KEY_MARK)) >= 0 and (key := _UNFINISHED_KEY.match(end, header)):
        return len(data) - len(key[1])
    word = 0 if data.endswith(b"\n") else len(end) - len(end.rstrip(_TOKEN_BYTES))
    found = _unfinished_token().search(data, len(data) - word) if word else None
    return found.start() if found else len(data)
