"""The client's back end for the fleet's OpenSearch. It needs no supervisor, and uses this process's credentials."""

import os
from dataclasses import dataclass
from typing import TypeVar, cast

from prockeep.config.settings import load_settings
from prockeep.fleet.access import Access
from prockeep.fleet.failures import check_libraries
from prockeep.fleet.settings import FLEET_TABLE, OPENSEARCH
from prockeep.home import Home
from prockeep.model.errors import ProckeepError, not_for_fleet
from prockeep.model.protocol import Question

T = TypeVar("T")

_LISTINGS = ("ps", "history", "printers", "events", "search", "hosts")
_ANSWERED = (*_LISTINGS, "show", "attempts", "why", "status", "read", "output")
_AS_USERS_SAY = {"changes": "following", "briefing": "status without a job"}


@dataclass
class FleetBackend:
    home: Home
    host: str | None

    def answer(self, question: Question, result: type[T]) -> T:
        request = question.request
        if request.op not in _ANSWERED:
            raise not_for_fleet(_AS_USERS_SAY.get(request.op, request.op.replace("_", " ")))
        settings = load_settings(self.home.settings, [FLEET_TABLE]).of(FLEET_TABLE)
        if not settings.opensearch:
            hint = f"set `opensearch` under [fleet] in {self.home.settings}"
            raise ProckeepError("fleet_off", "there is no OpenSearch to ask", hint)
        check_libraries(OPENSEARCH)
        from prockeep.fleet.opensearch.queries import answer  # it needs those libraries

        return cast(T, answer(Access(settings, os.environ), request, self.host, question.checkpoint))
