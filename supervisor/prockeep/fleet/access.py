"""The credentials and certificates with which the fleet's servers are reached."""

import json
import ssl
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from prockeep.config.env_files import EnvReader
from prockeep.fleet.settings import FleetSettings
from prockeep.model.errors import ProckeepError
from prockeep.model.options import input_bytes
from prockeep.text.printable import one_line, shortened

_VARIABLE_GROUPS = ("OTEL_EXPORTER_OTLP_", "OTEL_SERVICE_NAME", "OTEL_RESOURCE_ATTRIBUTES", "PROCKEEP_OPENSEARCH_")
_LONGEST_QUOTE = 400


class Access:
    """Makes the headers and TLS contexts for a server, and keeps their credentials out of messages."""

    def __init__(self, settings: FleetSettings, environment: Mapping[str, str]) -> None:
        """Read the credentials file. That is done for each request, so that a credential can be rotated there."""
        self.settings = settings
        from_file = EnvReader().load([settings.credentials_file], {}).values if settings.credentials_file else {}
        self.variables = {name: value for name, value in {**environment, **from_file}.items() if value}
        self._credentials: set[str] = set()

    def header(self, name: str, value: str) -> dict[str, str]:
        """Check a header that holds a credential, since a library's own complaint would quote it."""
        if not (name + value).isascii() or not (name + value).isprintable() or not name or set(name) & set(": "):
            message = "a credential or a header for the fleet holds a character that HTTP does not allow"
            raise ProckeepError("bad_config", message, "check it for line ends and for letters outside ASCII")
        self._credentials |= {value, value.rpartition(" ")[2]}
        return {name.lower(): value}

    def basic_header(self, user: str, password: str) -> dict[str, str]:
        self._credentials.add(password)
        return self.header("authorization", f"Basic {b64encode(input_bytes(f'{user}:{password}')).decode()}")

    def header_from_address(self, address: str) -> dict[str, str]:
        parts = urlsplit(address)
        values = [each.partition("=")[2] for each in parts.query.split("&")]
        self._credentials |= {*values, *map(unquote, values)}
        return self.basic_header(unquote(parts.username), unquote(parts.password or "")) if parts.username else {}

    def tls(self, ca_file: str | None = None, certificate: str | None = None, key: str | None = None) -> ssl.SSLContext:
        with _loading(authorities := self.settings.ca_file or ca_file):
            context = ssl.create_default_context(cafile=authorities)
        if certificate:
            with _loading(certificate):
                context.load_cert_chain(certificate, key, password="")  # never a prompt
        return context

    def quote(self, said: object) -> str:
        """Give what a server or a library said, less any credential that it repeats."""
        text, escaped = str(said).strip(), {json.dumps(each)[1:-1] for each in self._credentials}
        for credential in sorted(filter(None, self._credentials | escaped), key=len, reverse=True):
            text = text.replace(credential, "[masked]")
        return shortened(one_line(text), _LONGEST_QUOTE)


@contextmanager
def _loading(path: str | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = "give the path of a file in PEM format"
        raise ProckeepError("bad_config", f"cannot load {path}: {error.strerror}", hint) from None


def with_variables_of(environment: Mapping[str, str], earlier: Mapping[str, str]) -> dict[str, str]:
    """Take the fleet's variables from an environment. A group comes whole, so old and new credentials never mix."""
    groups = tuple(group for group in _VARIABLE_GROUPS if any(name.startswith(group) for name in environment))
    kept = {name: value for name, value in earlier.items() if not name.startswith(groups)}
    return kept | {name: value for name, value in environment.items() if name.startswith(groups)}
