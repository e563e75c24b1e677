"""What a dashboard shows, which is a home, a database file or the fleet; and how it reports a failure."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from prockeep.builds import own_build
from prockeep.client.client import Client
from prockeep.model.errors import ProckeepError


@dataclass(frozen=True)
class Source:
    kind: Literal["home", "file", "fleet"]
    name: str | None  # the file's, or that of the one host which was chosen
    new_client: Callable[..., Client]  # it takes the keywords of `Client`


def reported(error: Exception) -> ProckeepError:
    if isinstance(error, ProckeepError):
        own_build(afresh=error.code == "upgraded")  # the server then soon starts itself again
        return error
    traceback.print_exception(error)
    return ProckeepError("internal_error", f"the dashboard failed: {error!r}", "prockeep web has printed the details")
