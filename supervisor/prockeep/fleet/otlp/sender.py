"""Posting log records, and reading the answer as OTLP's specification says."""

import gzip
import json
import ssl
from contextlib import suppress
from itertools import groupby
from urllib.parse import unquote, urlsplit

import urllib3
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsPartialSuccess,
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)

from prockeep import __version__
from prockeep.fleet.access import Access
from prockeep.fleet.failures import REFUSED, UNAVAILABLE, Rejection, Throttled, unreachable
from prockeep.fleet.otlp.records import Encoder, Entry
from prockeep.fleet.parcels import EventParcel, JobParcel, RequestRoom
from prockeep.fleet.settings import FROM_VARIABLES, parse_address, without_credentials
from prockeep.model.errors import ProckeepError

_RETRYABLE = (429, 502, 503, 504)
_TOO_LARGE = 413
# No data could get past these, so dropping it would only lose all history to one wrong setting.
_MISCONFIGURED = (*range(300, 400), 401, 403, 404, 405, 407, 415)
_LONGEST_ANSWER = 64 << 10
_STATUS_TAGS = (b"\x08", b"\x12")  # a google.rpc.Status in protobuf begins with its code or its message

_PATH = "/v1/logs"
_DEFAULT_ADDRESS = "http://localhost:4318"
_DEFAULT_TIMEOUT_MS, _LONGEST_TIMEOUT_MS = 10_000, 60_000


class OtlpSender:
    room = RequestRoom(bytes=512 << 10, lines=5000)

    def __init__(self, access: Access) -> None:
        variables = OtlpVariables(access)
        address = variables.address()
        self._access = access
        self._where = without_credentials(address)
        self._url = urlsplit(self._where)._replace(query=urlsplit(address).query).geturl()
        self._encoder = Encoder(variables.resource_attributes())
        self._compresses = variables.compresses()
        headers = {
            "user-agent": f"prockeep/{__version__}",
            **access.header_from_address(address),
            **variables.headers(),
            "content-type": "application/x-protobuf",
        }
        if self._compresses:
            headers["content-encoding"] = "gzip"
        tls = variables.tls() if address.startswith("https") else None
        self._http = urllib3.PoolManager(headers=headers, timeout=variables.timeout_s(), retries=False, ssl_context=tls)

    def send_events(self, parcels: list[EventParcel]) -> Rejection:
        return self._send(list(map(self._encoder.event, parcels)))

    def send_jobs(self, parcels: list[JobParcel]) -> Rejection:
        entries = [entry for parcel in parcels for entry in self._encoder.job(parcel)]
        return self._send(entries) if entries else Rejection()

    def publish(self) -> None:
        """A collector has no such step."""

    def expire(self) -> None:
        """Whatever stands behind the collector has a retention of its own."""

    def close(self) -> None:
        self._http.clear()

    def _send(self, entries: list[Entry]) -> Rejection:
        response, answer = self._post(_request(entries))
        if 200 <= response.status < 300:
            return self._partial_success(response, answer)
        reason = self._access.quote(_reason(answer))
        said = f"{self._where} answered {response.status}" + (f": {reason}" if reason else "")
        if response.status == _TOO_LARGE and (half := len(entries) // 2):
            return self._send(entries[:half]).plus(self._send(entries[half:]))
        if response.status in _RETRYABLE:
            error = Throttled(UNAVAILABLE, said, "it is tried again")
            with suppress(urllib3.exceptions.InvalidHeader):
                error.pause_s = urllib3.Retry().get_retry_after(response) or 0
            raise error
        if response.status in _MISCONFIGURED:
            raise ProckeepError(REFUSED, said, "check the address and the credentials, then run `prockeep fleet flush`")
        return Rejection(len(entries), said)

    def _post(self, body: bytes) -> tuple[urllib3.BaseHTTPResponse, bytes]:
        body = gzip.compress(body, compresslevel=1) if self._compresses else body
        try:
            with self._http.request("POST", self._url, body=body, preload_content=False) as response:
                return response, response.read(_LONGEST_ANSWER)
        except urllib3.exceptions.HTTPError as error:
            raise unreachable(self._where, self._access.quote(error)) from None

    def _partial_success(self, response: urllib3.BaseHTTPResponse, answer: bytes) -> Rejection:
        if response.headers.get("content-type", "").startswith("text/html"):
            raise ProckeepError(REFUSED, f"{self._where} answered with a web page", "give a collector's address")
        decoded = ExportLogsServiceResponse()
        with suppress(DecodeError, json_format.ParseError, ValueError):
            if answer.startswith(b"{"):  # some servers answer in JSON
                json_format.Parse(answer, decoded, ignore_unknown_fields=True)
            else:
                decoded.ParseFromString(answer)
        partial = decoded.partial_success
        count = max(0, partial.rejected_log_records)
        reason = self._access.quote(partial.error_message)
        said = f"rejected {count:,} records" if count else "warned"
        return Rejection(count, f"{self._where} {said}: {reason or 'it gave no reason'}" if count or reason else None)


def _reason(answer: bytes) -> str:
    """Take the message of a google.rpc.Status, in protobuf or JSON. Any other answer counts as text."""
    if answer.startswith(_STATUS_TAGS):
        with suppress(DecodeError, ValueError):  # this type has the same two fields, which saves a dependency
            return str(ExportLogsPartialSuccess.FromString(answer).error_message)
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return str(json.loads(answer)["message"])
    return answer.decode(errors="replace")


def _request(entries: list[Entry]) -> bytes:
    request = ExportLogsServiceRequest()
    for _, run in groupby(entries, lambda entry: id(entry.resource)):
        same = list(run)
        resource, records = same[0].resource, [entry.record for entry in same]
        scope = {"name": "prockeep", "version": __version__}
        request.resource_logs.add(resource=resource).scope_logs.add(scope=scope, log_records=records)
    return bytes(request.SerializeToString())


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
