"""Queries on the fleet's OpenSearch. They need no supervisor, and use this process's credentials."""

import os
import sys
from typing import Any

from prockeep.home import Home
from prockeep.installation import is_upgraded
from prockeep.model import requests
from prockeep.model.callbacks import Checkpoint
from prockeep.model.errors import ProckeepError, not_for_fleet
from prockeep.model.wire import to_json

_LISTINGS = ("ps", "history", "printers", "events", "search", "hosts")
_ANSWERED = (*_LISTINGS, "show", "attempts", "why", "status", "read", "output")
_AS_USERS_SAY = {"changes": "following", "briefing": "status without a job"}


def ask_fleet(home: Home, request: requests.Request, host: str | None, checkpoint: Checkpoint) -> Any:
    if request.op not in _ANSWERED:
        raise not_for_fleet(_AS_USERS_SAY.get(request.op, request.op.replace("_", " ")))
    if "prockeep.fleet.opensearch.queries" not in sys.modules and is_upgraded():  # it would mix two releases
        raise ProckeepError("upgraded", "prockeep has been upgraded since this program began", "restart it")
    from prockeep.config.fleet import OPENSEARCH
    from prockeep.config.settings import load_settings
    from prockeep.fleet.access import Access
    from prockeep.fleet.failures import check_libraries

    settings = load_settings(home.settings).fleet
    if not settings.opensearch:
        hint = f"set `opensearch` under [fleet] in {home.settings}"
        raise ProckeepError("fleet_off", "there is no OpenSearch to ask", hint)
    check_libraries(OPENSEARCH)
    from prockeep.fleet.opensearch.queries import answer

    return to_json(answer(Access(settings, os.environ), request, host, checkpoint))
