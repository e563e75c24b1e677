"""`fleet`."""

from prockeep.cli.declarations import argument, command, flags
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.model.errors import bad_argument
from prockeep.model.results.admin import FleetStatus, SinkStatus
from prockeep.model.units import format_duration, format_size
from prockeep.present.phrases import ago
from prockeep.present.states import counted
from prockeep.text.printable import one_line

_WHOSE_OUTPUT = {"all": "all output", "failed": "the output of failed jobs", "none": "no output"}


@command(
    argument("action", required=False, choices=("status", "flush"), default="status"),
    *flags(requests.FleetFlush, "max_wait"),
)
def fleet(invocation: Invocation, action: str, max_wait: float | None) -> None:
    """Show how far shipping to the fleet lags, or wait for it.

    `flush` waits until all is delivered, and exits 1 if it is not.

    \b
    Example:
      prockeep fleet status
      prockeep fleet flush --max-wait 2m
    """
    if max_wait is not None and action != "flush":
        raise bad_argument("--max-wait goes with flush", "leave it out")
    client = invocation.client
    result = client.fleet_flush(max_wait=max_wait) if action == "flush" else client.fleet_status()
    invocation.show(result, lambda: _as_text(result))


def _as_text(result: FleetStatus) -> str:
    lines = [f"host {result.host} sends events, job records and {_WHOSE_OUTPUT[result.output]}"]
    return "".join(
        f"{one_line(line)}\n" for line in [*lines, *(each for sink in result.sinks for each in _lines(sink))]
    )


def _lines(sink: SinkStatus) -> list[str]:
    waiting = f"{counted(sink.pending_events, 'event')}, {counted(sink.pending_jobs, 'job')}"
    lag = f", {format_duration(sink.lag_s)} behind: {waiting} and {format_size(sink.pending_bytes)} of output wait"
    lines = [f"{sink.name} ({sink.address}): {sink.state}{'' if sink.state == 'delivered' else lag}"]
    if sink.dropped_events or sink.dropped_bytes:
        lost = f"{counted(sink.dropped_events, 'event')} and {sink.dropped_bytes:,} bytes of output"
        lines.append(f"  gap: {lost} were deleted here before they could be sent")
    if sink.rejected:
        lines.append(f"  rejected by the server: {counted(sink.rejected, 'record')}")
    if sink.last_error:
        lines.append(f"  last error, {ago(sink.last_error_at)} ago: {sink.last_error}")
    return lines
