"""The table `[fleet]` of the settings."""

import os
import re
import socket
from urllib.parse import urlsplit

from prockeep.config.files import bad_config, read_table
from prockeep.config.settings import FeatureTable
from prockeep.home import expand_user
from prockeep.model import options as kinds
from prockeep.model.errors import unknown_tilde
from prockeep.model.options import Arguments, Kind, choice, option

OTLP, OPENSEARCH = "otlp", "opensearch"
FROM_VARIABLES = "from OTLP's variables"  # as the address, after `otlp = true`

_DAY_S = 86400.0


def parse_address(value: object) -> str:
    """Check an HTTP address. No error here may quote the value, which can hold a password."""
    try:
        parts = urlsplit(value if isinstance(value, str) and value.isprintable() else "")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and "@" not in parts.path:
            return parts.geturl()
    except ValueError:
        pass
    raise ValueError("begin it with http:// or https://, and percent-encode any special characters in a password")


def without_credentials(address: str) -> str:
    parts = urlsplit(address)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def _otlp_address(value: object) -> str | None:
    if isinstance(value, bool):
        return FROM_VARIABLES if value else None
    return parse_address(value)


def _addresses(value: object) -> list[str]:
    return [parse_address(each) for each in (value if isinstance(value, list) else [value])]


def _age(value: object) -> float:
    if (seconds := kinds.AGE.parse(value)) < _DAY_S:  # "6m" for six months would delete the history of every host
        raise ValueError('give a day or more, such as "30d"; or "never"')
    return seconds


def _matching(pattern: str, hint: str) -> Kind[str]:
    """Make a kind of option that takes only the names which match a pattern."""

    def parse(value: object) -> str:
        if not (isinstance(value, str) and re.fullmatch(pattern, value)):
            raise ValueError(hint)
        return value

    return Kind("NAME", "string", parse)


_HOST = _matching(r"[\w.-]{1,255}", "use letters, digits and _ . -")
_INDEX = _matching(r"[a-z][a-z0-9_]{0,63}", "use a small letter, then small letters, digits and _")


class FleetSettings(Arguments):
    host = option(_HOST, "This machine's name in the fleet", None)
    otlp = option(Kind("URL", "string", _otlp_address, is_private=True), "A collector's address, or true", None)
    opensearch = option(Kind("URL", "array", _addresses, is_private=True), "One node, or several", list[str]())
    output = option(choice("all", "failed", "none"), "Whose output is sent", "failed")
    unmasked_output = option(kinds.FLAG, "Also send the output of jobs that were not masked", False)
    index = option(_INDEX, "How the names of the OpenSearch indexes begin", "prockeep")
    max_age = option(Kind("DURATION", "string", _age), "The age at which any host's history is deleted", None)
    ca_file = option(kinds.PATH, "The authorities to trust, in place of the system's", None)
    credentials_file = option(kinds.PATH, "A dotenv file with the credentials", None)

    @property
    def host_name(self) -> str:
        return self.host or re.sub(r"[^\w.-]", "-", socket.gethostname()) or "localhost"

    @property
    def sinks(self) -> list[str]:
        return [name for name, address in ((OTLP, self.otlp), (OPENSEARCH, self.opensearch)) if address]

    def shown_address(self, sink: str) -> str:
        return ", ".join(map(without_credentials, [self.otlp or ""] if sink == OTLP else self.opensearch))


def _read(table: object, path: str) -> FleetSettings:
    """Read the table `[fleet]`. Its relative paths start at the folder of the settings."""
    settings = read_table(FleetSettings, table, path, "fleet")
    for name in ("ca_file", "credentials_file"):
        if given := getattr(settings, name):
            if not (file := expand_user(given)):
                error = unknown_tilde(given)
                raise bad_config(path, f"fleet.{name}", error.message, error.hint)
            setattr(settings, name, os.path.join(os.path.dirname(path), file))
    return settings


FLEET_TABLE = FeatureTable("fleet", FleetSettings, _read)
