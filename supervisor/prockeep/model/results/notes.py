"""The notes that a reply may carry."""

from prockeep.model.caller import ENDS_WITH_SANDBOX
from prockeep.model.limits import MAX_JSON_DEPTH

NO_JSON = "No parsed JSON to validate"  # in `schema_errors`
JOINED = "it was running already, so this call waited for it"  # in `note`
STILL_OPEN = "a process that it left running still has its stdout or stderr"  # in `note`
KEPT_LITERAL, HELD_BY = "to have it filled in", "is held by"  # in `note`
STILL_MASKED = "some of its secrets are no longer known, so labels stand in their place"
JSON_TOO_DEEP = f"JSON nested deeper than the limit of {MAX_JSON_DEPTH} levels was passed over"
JSON_HAS_GAP = "some of its output is no longer stored, so no JSON was taken"

_JSON_PASSED_OVER = (JSON_TOO_DEEP, JSON_HAS_GAP)
_WARNINGS = (ENDS_WITH_SANDBOX, JOINED, STILL_OPEN, KEPT_LITERAL, HELD_BY, STILL_MASKED, *_JSON_PASSED_OVER)


def has_warning(note: str | None) -> bool:
    return any(words in (note or "") for words in _WARNINGS)


def lack_of_json(note: str | None) -> str | None:
    """Say why a reply has no JSON value, unless its note does."""
    return None if any(words in (note or "") for words in _JSON_PASSED_OVER) else "stdout holds no JSON"


def joined_notes(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None
