"""`redact`."""

from typing import Any

from prockeep.brief.phrases import counted
from prockeep.cli import console
from prockeep.cli.declarations import command, flags
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.model.replies import Redacted
from prockeep.text.printable import one_line

_NAMED_JOBS = 20


@command(*flags(requests.Redact, "detect", "dry_run"))
def redact(invocation: Invocation, **options: Any) -> None:
    """Overwrite a secret in all stored history.

    The secret is read from stdin or at a prompt, so that it appears in no command line.

    \b
    Example:
      prockeep redact < key.txt
      prockeep redact --detect --dry-run
    """
    result = invocation.client.redact(None if options["detect"] else console.read_secret(), **options)
    invocation.show(result, lambda: _as_text(result))


def _as_text(result: Redacted) -> str:
    verb, jobs = "Would redact" if result.dry_run else "Redacted", result.jobs
    where = ", ".join(jobs) if len(jobs) <= _NAMED_JOBS else counted(len(jobs), "job")
    lines = [
        f"{verb} {counted(result.count, 'copy', 'copies')} in {where}."
        if jobs
        else "Found nothing to redact in any job's history."
    ]
    lines += [f"{verb} {path}." for path in result.files]
    lines += [f"Warning: {warning}." for warning in result.warnings]
    return "".join(f"{one_line(line)}\n" for line in lines)
