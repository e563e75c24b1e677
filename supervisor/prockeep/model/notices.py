"""What a reader is told beside the answer to its call."""

from dataclasses import dataclass, field
from enum import StrEnum

from prockeep.model.wire import only_with

READER_VARIABLE = "PROCKEEP_READER"


class NoticeKind(StrEnum):
    """What a notice is about. The most urgent kind comes first."""

    FAILED = "failed"
    CRASH_LOOP = "crash_loop"
    UNHEALTHY = "unhealthy"
    WARNING = "warning"
    RECOVERED = "recovered"
    ENDED = "ended"  # it exited 0, or someone else stopped it
    MORE = "more"  # stands for the notices that did not fit


@dataclass(frozen=True)
class Notice:
    kind: str
    job: str | None
    time: str
    text: str  # one line, which holds none of the job's output
    jobs: list[str] | None = field(default=None, metadata=only_with("jobs"))  # those that `more` stands for
