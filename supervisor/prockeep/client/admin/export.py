"""Writing jobs to a file."""

import os
from contextlib import suppress

from prockeep.client.admin.given_secrets import finder_of_given
from prockeep.client.session import Session
from prockeep.client.workspaces import expanded
from prockeep.model import requests
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.replies import Exported, Jobs, OneJob
from prockeep.text.redaction import Redactor

_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".txt": "text", ".log": "text"}


def export(session: Session, file: str, request: requests.Export) -> Exported:
    session.check_is_here("export")
    if file == "-":
        raise bad_argument("an export goes to a file", "give its path; `logs` prints to stdout")
    path = os.path.join(session.cwd, expanded(file))
    if "format" not in request.given():
        request.format = _FORMATS.get(os.path.splitext(file)[1], request.format)
    redactor = Redactor(finder_of_given(request.value, finds_tokens=True)) if request.redact else None
    if not session.db:
        listing = requests.Ps({"everywhere": request.everywhere})
        for job in request.job or [each.id for each in session.call(listing, Jobs).jobs]:
            with suppress(ProckeepError):  # asking about a job brings its output up to date
                session.call(requests.Show({"job": job, "everywhere": request.everywhere}), OneJob)
    return session.local.export(path, request, session.scope(request), redactor)
