"""Making any failure into an error that the page can show."""

import traceback

from prockeep.model.errors import ProckeepError


def reported(error: Exception) -> ProckeepError:
    if isinstance(error, ProckeepError):
        return error
    traceback.print_exception(error)
    return ProckeepError("internal_error", f"the dashboard failed: {error!r}", "prockeep web has printed the details")
