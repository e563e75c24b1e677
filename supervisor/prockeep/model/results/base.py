"""What results have in common, and the notes that they may carry."""

from dataclasses import dataclass, field

from prockeep.model.caller import ENDS_WITH_SANDBOX
from prockeep.model.errors import Notice
from prockeep.model.limits import MAX_JSON_DEPTH
from prockeep.model.wire import only_with

NO_JSON = "No parsed JSON to validate"  # in `schema_errors`
JOINED = "it was running already, so this call waited for it"  # in `note`
STILL_OPEN = "a process that it left running still has its stdout or stderr"  # in `note`
KEPT_LITERAL, HELD_BY = "to have it filled in", "is held by"  # in `note`
STILL_MASKED = "some of its secrets are no longer known, so labels stand in their place"
JSON_TOO_DEEP = f"JSON nested deeper than the limit of {MAX_JSON_DEPTH} levels was passed over"
JSON_HAS_GAP = "some of its output is no longer stored, so no JSON was taken"

_JSON_PASSED_OVER = (JSON_TOO_DEEP, JSON_HAS_GAP)
_WARNINGS = (ENDS_WITH_SANDBOX, JOINED, STILL_OPEN, KEPT_LITERAL, HELD_BY, STILL_MASKED, *_JSON_PASSED_OVER)


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
class Result:
    """The base of the results that can carry notices. Only a reader gets any."""

    notices: list[Notice] = field(default_factory=list, metadata=only_with("notices"))


@dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)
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


@dataclass(frozen=True)
class FindingCounts:
    """How many failed tests and diagnostics an attempt has printed."""

    failed: int
    errors: int
    warnings: int
    causes: int | None  # of the failed tests and the errors; None if one of them has no message


def has_warning(note: str | None) -> bool:
    return any(words in (note or "") for words in _WARNINGS)


def lack_of_json(note: str | None) -> str | None:
    """Say why a reply has no JSON value, unless its note does."""
    return None if any(words in (note or "") for words in _JSON_PASSED_OVER) else "stdout holds no JSON"


def joined_notes(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None
