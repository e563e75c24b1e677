"""What results have in common."""

from dataclasses import dataclass, field

from prockeep.model.notices import Notice
from prockeep.model.wire import only_with


@dataclass(frozen=True, kw_only=True)
class Result:
    """The base of the results that can carry notices. Only a reader gets any."""

    notices: list[Notice] = field(default_factory=list, metadata=only_with("notices"))


@dataclass(frozen=True, kw_only=True)
class Answer(Result):
    """The base of the results of queries.

    `stale` says that no supervisor could start, so a job shown as live may have ended.
    """

    stale: bool = field(default=False, metadata=only_with("stale"))
    stale_cause: str | None = field(default=None, metadata=only_with("stale_cause"))
    caveat: str | None = field(default=None, metadata=only_with("caveat"))  # what the fleet lacks for this answer


@dataclass(frozen=True)
class Baseline:
    """The run that another is compared with, and how the repository differed. Git's fields are None outside git."""

    job: str
    attempt: int
    commit: str | None = None
    commit_now: str | None = None  # that of the run which is compared with this one
    changed_files: list[str] | None = None
    changed_count: int | None = None  # there may be more than are listed
    changes_are_partial: bool = False  # a run had more uncommitted files than are recorded
