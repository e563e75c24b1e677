"""Writing jobs to a file."""

import os
from contextlib import suppress
from dataclasses import replace

from prockeep.client.admin.redact import read_given, warnings_about
from prockeep.client.backends.file import screening_for
from prockeep.client.place import expanded
from prockeep.client.session import Session
from prockeep.model import requests
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.jobs import job_number
from prockeep.model.results.admin import Exported
from prockeep.model.results.listings import Jobs
from prockeep.model.results.replies import OneJob

_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".txt": "text", ".log": "text"}


def export(session: Session, file: str, request: requests.Export) -> Exported:
    session.check_is_here("export")
    if file == "-":
        raise bad_argument("an export goes to a file", "give its path; `logs` prints to stdout")
    path = os.path.join(session.cwd, expanded(file))
    if "format" not in request.given():
        request.format = _FORMATS.get(os.path.splitext(file)[1], request.format)
    given = read_given(request.value, finds_tokens=True) if request.redact else None
    if not session.db:
        listing = requests.Ps({"everywhere": request.everywhere})
        for job in request.job or [each.id for each in session.call(listing, Jobs).jobs]:
            with suppress(ProckeepError):  # asking about a job brings its output up to date
                session.call(requests.Show({"job": job, "everywhere": request.everywhere}), OneJob)
    screening = screening_for(session.home, not session.db, is_asked_for=request.redact)
    try:
        exported = session.file.export(path, request, session.scope(request), given and given.finder, screening)
    except ProckeepError as error:
        if request.redact and error.subject in request.job and not job_number(error.subject or ""):
            message = "one of the jobs was not found; its name is not repeated here, since it may be a secret"
            raise ProckeepError("not_found", message, "give the value to redact on stdin, not as an argument") from None
        raise
    return replace(exported, warnings=warnings_about(given)) if given else exported
