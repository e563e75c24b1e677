"""A stream's whole output as one string, which two of the tools return."""

from prockeep.client.client import Client, StreamName
from prockeep.model.jobs import Job


def whole_stream(client: Client, job: Job, stream: StreamName) -> str:
    """Read one stream of a job's last attempt. These tools have no field for a gap, so it is marked in the text."""
    parts: list[bytes] = []

    def mark_gap(_job: str, size: int) -> None:
        parts.append(f"\n[... {size:,} bytes are no longer stored ...]\n".encode())

    if job.attempt:
        for part in client.iter_output(job.id, stream, job.attempt, raw=True, on_gap=mark_gap):
            parts.append(part)
    return b"".join(parts).decode(errors="replace")
