"""How talking to a server of the fleet goes wrong."""

from importlib.util import find_spec
from typing import NamedTuple

from prockeep.fleet.settings import OPENSEARCH, OTLP
from prockeep.model.errors import ProckeepError

REFUSED, UNAVAILABLE = "fleet_refused", "fleet_unavailable"  # only the second can pass with nobody's help

_LIBRARIES = {OTLP: ("urllib3", "opentelemetry", "opentelemetry.proto"), OPENSEARCH: ("opensearchpy",)}


class Throttled(ProckeepError):
    """The server has said when to come back."""

    pause_s = 0.0


class Rejection(NamedTuple):
    """Records that a server has refused for good."""

    records: int = 0
    reason: str | None = None

    def plus(self, other: "Rejection") -> "Rejection":
        return Rejection(self.records + other.records, other.reason or self.reason)


def unreachable(where: str, why: str) -> ProckeepError:
    if "CERTIFICATE_VERIFY_FAILED" in why:
        hint = "use the name in its certificate, and give its authority as fleet.ca_file"
        return ProckeepError(REFUSED, f"the certificate of {where} is not trusted: {why}", hint)
    return ProckeepError(
        UNAVAILABLE, f"cannot reach {where}: {why}", "check that it runs, and that this is its port for HTTP or HTTPS"
    )


def check_libraries(sink: str) -> None:
    if not all(map(find_spec, _LIBRARIES[sink])):
        hint = "install prockeep[fleet]: in a clone, `pip install '.[fleet]'`"
        raise ProckeepError("missing_extra", f"the libraries for fleet.{sink} are not installed", hint)
