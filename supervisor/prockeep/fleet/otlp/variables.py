"""OTLP's standard environment variables."""

import ssl
from urllib.parse import unquote, urlsplit

from prockeep.fleet.access import Access
from prockeep.fleet.settings import FROM_VARIABLES, parse_address
from prockeep.model.errors import ProckeepError

_PATH = "/v1/logs"
_DEFAULT_ADDRESS = "http://localhost:4318"
_DEFAULT_TIMEOUT_MS, _LONGEST_TIMEOUT_MS = 10_000, 60_000


class OtlpVariables:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._variables = access.variables

    def address(self) -> str:
        """Return the URL for logs. The settings win, since the variables may be meant for other programs here."""
        base = self._access.settings.otlp or ""
        if base == FROM_VARIABLES:
            if self._get("PROTOCOL") not in (None, "http/protobuf", "http/json"):
                message = "OTEL_EXPORTER_OTLP_PROTOCOL asks for gRPC, and prockeep sends protobuf over HTTP"
                raise ProckeepError("bad_config", message, "give the collector's HTTP address as fleet.otlp")
            if "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT" in self._variables:
                return self._checked_address("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT")
            base = self._checked_address("OTEL_EXPORTER_OTLP_ENDPOINT")
        parts = urlsplit(base)
        return parts._replace(path=parts.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()

    def headers(self) -> dict[str, str]:
        checked = (self._access.header(name, value) for name, value in _pairs(self._get("HEADERS")).items())
        return {name: value for header in checked for name, value in header.items()}

    def timeout_s(self) -> float:
        given = self._get("TIMEOUT") or ""
        milliseconds = int(given[:9]) if given.isdecimal() else _DEFAULT_TIMEOUT_MS
        return min(milliseconds or _LONGEST_TIMEOUT_MS, _LONGEST_TIMEOUT_MS) / 1000  # 0 asks for no limit

    def compresses(self) -> bool:
        return (self._get("COMPRESSION") or "").lower() == "gzip"

    def tls(self) -> ssl.SSLContext:
        return self._access.tls(*map(self._get, ("CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")))

    def resource_attributes(self) -> dict[str, str]:
        service = self._variables.get("OTEL_SERVICE_NAME")
        return _pairs(self._variables.get("OTEL_RESOURCE_ATTRIBUTES")) | ({"service.name": service} if service else {})

    def _get(self, name: str) -> str | None:
        for_logs = self._variables.get(f"OTEL_EXPORTER_OTLP_LOGS_{name}")
        return for_logs or self._variables.get(f"OTEL_EXPORTER_OTLP_{name}")

    def _checked_address(self, name: str) -> str:
        try:
            return parse_address(self._variables.get(name, _DEFAULT_ADDRESS))
        except ValueError as error:
            raise ProckeepError("bad_config", f"{name} is no HTTP address", str(error)) from None


def _pairs(text: str | None) -> dict[str, str]:
    pairs = (each.partition("=") for each in (text or "").split(","))
    return {unquote(name).strip(): unquote(value).strip() for name, equals, value in pairs if equals}
