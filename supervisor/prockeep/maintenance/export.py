"""Writing jobs to a file: a database of their own, JSON lines, or text."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import Any

from sqlalchemy import case, select

from prockeep.findings import postmortem
from prockeep.findings.verdicts.reports import RunReport
from prockeep.home import open_private
from prockeep.maintenance.copying import copy_job
from prockeep.maintenance.redaction import Redaction
from prockeep.model import requests
from prockeep.model.callbacks import Progress
from prockeep.model.errors import ProckeepError, bad_argument
from prockeep.model.jobs import job_id
from prockeep.model.record import Spec
from prockeep.model.results.admin import Exported
from prockeep.model.results.pages import Line
from prockeep.model.units import format_time
from prockeep.model.wire import from_json, to_json
from prockeep.search.blocks import signature_reader
from prockeep.secrets.finder import SecretFinder
from prockeep.store.db.connections import explain, open_scratch, open_writer, transaction
from prockeep.store.db.schema import create_schema
from prockeep.store.db.statements import Database, Statement, given
from prockeep.store.db.tables import logs
from prockeep.store.jobs import export_time, facts, journal, listings, records
from prockeep.store.output.blocks import blocks
from prockeep.store.output.log import Log
from prockeep.store.output.screening import Screening
from prockeep.text.printable import command_text, one_line
from prockeep.text.redaction import Redactor

_TEXT_BYTES = case((logs.c.stored_bytes > 0, logs.c.size - logs.c.dropped_bytes), else_=0)
_SIZES = Statement(select(logs.c.stored_bytes, _TEXT_BYTES).where(logs.c.job == given("of")))

Step = Callable[[int], None]


def export(
    db: Database,
    path: str,
    request: requests.Export,
    workspace: str | None,
    progress: Progress,
    given: SecretFinder | None,
    screening: Screening | None,
) -> Exported:
    """Write jobs to a file, which appears whole or not at all.

    With `given`, each job is redacted of those secrets and of its own. Without, only one that needs `screening` is.
    """
    jobs = sorted({records.resolve(db, job, workspace) for job in request.job})
    jobs = jobs or listings.all_ids(db, workspace)
    _check_target(db, path, request.force)
    done, total = 0, sum(row[request.format != "db"] for job in jobs for row in _SIZES.rows(db, of=job))

    def step(size: int) -> None:
        nonlocal done
        done += size
        progress("exporting", done, total)

    def own_secrets(job: int, _copied: Spec) -> SecretFinder | None:
        record = records.find(db, job)  # the copy lacks its variables
        return screening.finder_of(job, record.spec) if screening and record else None

    unclean = jobs if given else screening.those_in_need(db, jobs) if screening else []
    redactor = Redactor(given or SecretFinder({}, finds_tokens=False))
    partial = f"{path}.{os.getpid()}.partial"
    try:
        with _scratch_copy(db, jobs) if unclean else nullcontext(db) as source:
            if unclean:
                Redaction(source, redactor, progress, own_secrets=own_secrets).run(unclean)
            if request.format == "db":
                with closing(open_writer(partial, wal=False)) as target:
                    _copy_jobs(source, target, jobs, step)
            else:
                _write_text(source, partial, jobs, step, _json_lines if request.format == "jsonl" else _plain_lines)
        os.replace(partial, path)
    except Exception as error:
        raise explain(error, path) or error from None
    finally:
        with suppress(OSError):
            os.unlink(partial)
    redacted = redactor.count if given or redactor.count else None
    return Exported(path, [job_id(job) for job in jobs], os.path.getsize(path), redacted)


def _check_target(db: Database, path: str, force: bool) -> None:
    if not os.path.isdir(os.path.dirname(path)):
        raise ProckeepError("not_found", f"there is no folder {os.path.dirname(path)}", "create it, or choose another")
    if not os.path.lexists(path):
        return
    source = db.execute("PRAGMA database_list").fetchall()[0]["file"]
    if not os.path.isfile(path) or os.path.realpath(path).removesuffix("-wal") == source:
        raise bad_argument(f"{path} is no file that an export may replace", "choose another path")
    if os.path.getsize(path) and not force:
        raise ProckeepError("file_exists", f"{path} exists", "choose another path, or pass --force")


@contextmanager
def _scratch_copy(db: Database, jobs: list[int]) -> Iterator[Database]:
    """Copy jobs for redacting. An export that is written from the copy holds no secret, even in a free page."""
    with closing(open_scratch()) as copy:
        _copy_jobs(db, copy, jobs, step=lambda _: None)
        yield copy


def _copy_jobs(db: Database, target: Database, jobs: list[int], step: Step) -> None:
    create_schema(target)
    in_block = signature_reader(db)
    with transaction(target, "IMMEDIATE"):
        for job in jobs:
            with transaction(db):
                copy_job(db, target, job, for_export=True, step=step, in_block=in_block)
        export_time.save(target, export_time.load(db) or time.time())


def _write_text(
    db: Database, path: str, jobs: list[int], step: Step, lines: Callable[[Database, Log, Step], Iterator[str]]
) -> None:
    with open(path, "w", encoding="utf-8", errors="backslashreplace", opener=open_private) as file:
        for job in jobs:
            if log := Log.if_present(db, job):
                file.writelines(lines(db, log, step))


def _json_lines(db: Database, log: Log, step: Step) -> Iterator[str]:
    def entry(kind: str, value: Any, **more: Any) -> str:
        return json.dumps({"type": kind, **to_json(value), **more}) + "\n"

    job = records.show(db, log.job)
    yield entry("job", job, dropped_bytes=log.dropped())
    events = listings.list_events(db, requests.EventsQuery({"limit": 2 * journal.KEPT_EVENTS}), log.job, None)
    yield from (entry("event", event) for event in events.events)
    for attempt, report in facts.all_findings(db, log.job).items():
        for each in from_json(RunReport, report).findings:
            shown = {"id": each.id or None, "message": each.message, "place": each.place, "line": each.line}
            yield entry("finding", {"job": job.id, "attempt": attempt, "tool": each.tool, **shown})
    for block in blocks(log.pieces()):
        texts = iter(block.text.decode().removesuffix("\n").split("\n"))
        for piece in block.pieces:
            moment = format_time(piece.time)
            for line in range(piece.line, piece.line + max(1, piece.lines_ended)):
                yield entry("line", Line(job.id, job.name, line, moment, piece.stream.label, next(texts)))
        step(len(block.text))


def _plain_lines(db: Database, log: Log, step: Step) -> Iterator[str]:
    record = records.get(db, log.job)
    yield f"== {record.label}: {one_line(command_text(record.spec.shown_command))}\n"
    line = 1
    for block in blocks(log.pieces()):
        if block.pieces[0].line > line:
            yield f"[... lines {line}-{block.pieces[0].line - 1} are no longer stored ...]\n"
        yield block.text.decode().removesuffix("\n") + "\n"
        line = block.pieces[-1].line + max(1, block.pieces[-1].lines_ended)
        step(len(block.text))
    dropped = f"; {log.dropped():,} bytes of output are no longer stored" if log.dropped() else ""
    yield f"== {record.label}: {one_line(postmortem.cause(record, None))}{dropped}\n\n"
