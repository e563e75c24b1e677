"""Posting log records, and reading the answer as OTLP's specification says."""

import gzip
import json
from contextlib import suppress
from itertools import groupby
from urllib.parse import urlsplit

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
from prockeep.fleet.otlp.variables import OtlpVariables
from prockeep.fleet.parcels import EventParcel, JobParcel, RequestRoom
from prockeep.fleet.settings import without_credentials
from prockeep.model.errors import ProckeepError

_RETRYABLE = (429, 502, 503, 504)
_TOO_LARGE = 413
# No data could get past these, so dropping it would only lose all history to one wrong setting.
_MISCONFIGURED = (*range(300, 400), 401, 403, 404, 405, 407, 415)
_LONGEST_ANSWER = 64 << 10
_STATUS_TAGS = (b"\x08", b"\x12")  # a google.rpc.Status in protobuf begins with its code or its message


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
