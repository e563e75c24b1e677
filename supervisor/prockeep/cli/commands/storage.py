"""`export`, `prune`, `repair` and `redact`, which work on stored history."""

import getpass
import os
import select
from contextlib import suppress
from typing import Any

import click

from prockeep.cli import console
from prockeep.cli.declarations import argument, command, flags, job_argument, switch
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.model.errors import bad_argument
from prockeep.model.results.admin import Exported, Pruned, Redacted, Repaired
from prockeep.model.units import format_size
from prockeep.present.states import counted
from prockeep.text.printable import one_line

_NAMED_JOBS = 20
_LONGEST_SECRET = 1 << 20
_SILENT_WAIT_S = 1.0  # a file or `echo` has delivered by then
_LONGEST_WAIT_S = 60.0  # time to unlock a password manager; an agent's shell may leave stdin open for ever
_WITHOUT_VALUE = "--detect takes out only what masking would, and does not read stdin"


def _count(jobs: list[str]) -> str:
    return f"{len(jobs):,} job{'s' * (len(jobs) != 1)}"


@command(
    argument("file", type=click.Path()),
    job_argument(repeats=True),
    *flags(requests.Export, "format", "force", "everywhere", "redact"),
    switch("--detect", help="As --redact, without reading stdin"),
    takes_secret_with="--redact",
)
def export(invocation: Invocation, file: str, job: tuple[str, ...], detect: bool, **options: Any) -> None:
    """Write some jobs, or the workspace's, to one file.

    \b
    Example:
      prockeep export night.db
      prockeep --db night.db why j7
      prockeep export --redact night.db < key.txt
    """
    if options["redact"] and not detect:
        options["value"] = read_secret()
    options["redact"] = options["redact"] or detect
    result = invocation.client.export(file, job, **options)
    invocation.show(result, lambda: _exported(result))


def _exported(result: Exported) -> str:
    less = "" if result.redacted is None else f", with {counted(result.redacted, 'secret')} redacted"
    warnings = "".join(f"Warning: {one_line(each)}.\n" for each in result.warnings)
    return f"Wrote {_count(result.jobs)} to {one_line(result.file)} ({format_size(result.bytes)}){less}.\n{warnings}"


@command(*flags(requests.Prune, "dry_run"))
def prune(invocation: Invocation, **options: Any) -> None:
    """Delete old jobs and output now, as the retention settings ask.

    \b
    Example:
      prockeep prune --dry-run
    """
    result = invocation.client.prune(**options)
    invocation.show(result, lambda: _pruned(result))


def _pruned(result: Pruned) -> str:
    removed, trimmed, freed = _count(result.removed), _count(result.trimmed), format_size(result.freed_bytes)
    verb = "Would delete" if result.dry_run else "Deleted"
    backups = "".join(f"{verb} the expired backup {one_line(each)}.\n" for each in result.backups)
    if result.dry_run:
        return f"Would remove {removed}, trim {trimmed}, and free {freed}.\n{backups}"
    return f"Removed {removed}, trimmed {trimmed}, and freed {freed}.\n{backups}"


@command()
def repair(invocation: Invocation) -> None:
    """Replace a damaged database with what can be saved of it.

    Live jobs keep running, and stay under supervision.

    \b
    Example:
      prockeep repair
    """
    result = invocation.client.repair()
    invocation.show(result, lambda: _repaired(result))


def _repaired(result: Repaired) -> str:
    if result.damaged_file is None:
        return "The database is sound.\n"
    kept = f"The damaged file is kept as {one_line(result.damaged_file)}."
    return f"Saved {_count(result.saved)}; live jobs are in hand either way. {kept}\n"


@command(*flags(requests.Redact, "detect", "dry_run"), takes_secret_with="redact")
def redact(invocation: Invocation, **options: Any) -> None:
    """Overwrite a secret in all stored history.

    The secret is read from stdin or at a prompt, so that it appears in no command line. Give it alone, or as a URL, a
    line of a dotenv or YAML file, or a whole `.env`.

    \b
    Example:
      prockeep redact < key.txt
      prockeep redact < .env
      prockeep redact --detect --dry-run
    """
    result = invocation.client.redact(None if options["detect"] else read_secret(), **options)
    invocation.show(result, lambda: _as_text(result))


def read_secret() -> str | bytes:
    """Read stdin to its end; from a terminal, one line that is not shown."""
    with suppress(OSError, EOFError):
        return getpass.getpass("The value to redact (it is not shown): ") if os.isatty(0) else _read_to_end()
    return ""


def _read_to_end() -> bytes:
    data, has_said_so = b"", False
    while len(data) < _LONGEST_SECRET:
        if select.select([0], [], [], _LONGEST_WAIT_S if has_said_so else _SILENT_WAIT_S)[0]:
            if not (more := os.read(0, _LONGEST_SECRET - len(data))):
                break
            data += more
        elif has_said_so:  # to go on without the value would leave the secret in
            message = f"stdin is still open, and has been silent for {_LONGEST_WAIT_S:g} seconds"
            raise bad_argument(message, f"write the value to redact there, and close it; {_WITHOUT_VALUE}")
        else:
            console.note(f"prockeep: waiting for the value to redact on stdin, up to its end; {_WITHOUT_VALUE}")
            has_said_so = True
    return data


def _as_text(result: Redacted) -> str:
    verb, jobs = "Would redact" if result.dry_run else "Redacted", result.jobs
    where = ", ".join(jobs) if 0 < len(jobs) <= _NAMED_JOBS else counted(len(jobs), "job")
    lines = [
        f"{verb} {counted(result.count, 'copy', 'copies')} in {where}."
        if jobs or result.warnings
        else "Found nothing to redact in any job's history."
    ]
    lines += [f"{verb} {path}." for path in result.files]
    lines += [f"Warning: {warning}." for warning in result.warnings]
    return "".join(f"{one_line(line)}\n" for line in lines)
