"""`export`, `prune` and `repair`, which work on stored history."""

from typing import Any

from prockeep.brief.phrases import counted
from prockeep.cli.commands.redact import read_secret
from prockeep.cli.declarations import argument, command, flags, job_argument, switch
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.model.replies import Exported, Pruned, Repaired
from prockeep.model.units import format_size
from prockeep.text.printable import one_line


def _count(jobs: list[str]) -> str:
    return f"{len(jobs):,} job{'s' * (len(jobs) != 1)}"


@command(
    argument("file", checked_as="path"),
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
