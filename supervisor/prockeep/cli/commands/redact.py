"""`redact`."""

import getpass
import os
import select
from contextlib import suppress
from typing import Any

from prockeep.brief.phrases import counted
from prockeep.cli import console
from prockeep.cli.declarations import command, flags
from prockeep.cli.invocation import Invocation
from prockeep.model import requests
from prockeep.model.errors import bad_argument
from prockeep.model.replies import Redacted
from prockeep.text.printable import one_line

_NAMED_JOBS = 20
_LONGEST_SECRET = 1 << 20
_SILENT_WAIT_S = 1.0  # a file or `echo` has delivered by then
_LONGEST_WAIT_S = 60.0  # time to unlock a password manager; an agent's shell may leave stdin open for ever
_WITHOUT_VALUE = "--detect takes out only what masking would, and does not read stdin"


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
