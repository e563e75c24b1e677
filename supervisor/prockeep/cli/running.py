"""Running one command line, and how every failure leaves it."""

import os
import signal
import sys
from contextlib import suppress

from prockeep.cli import console, parsing, views
from prockeep.cli.declarations import FLEET, SHARED, Command, load_command
from prockeep.cli.invocation import COMPLETION_VARIABLE, Invocation
from prockeep.model.errors import ProckeepError
from prockeep.model.options import BadOption

_CONDITIONS = ("--until", "--quiet", "--idle")
_NOT_MET = ("not_ready", "not_delivered")


def run(words: list[str]) -> int:
    invocation, own_words = Invocation(), words[: words.index("--")] if "--" in words else words
    try:
        try:
            command = _parse(words, invocation)
        except ProckeepError:
            invocation.json |= "--json" in own_words
            raise
        status = command if isinstance(command, int) else command.function(invocation, **invocation.values) or 0
        if sys.stdout:
            sys.stdout.flush()
    except ProckeepError as error:
        status = _refuse(error, invocation, own_words)
    except KeyboardInterrupt:
        console.note("")
        status = 128 + signal.SIGINT
    except console.OutputClosed as closed:
        invocation.client.retract()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the last flush would fail again
        status = closed.status
    finally:
        console.end_progress()
    return status


def _parse(words: list[str], invocation: Invocation) -> Command | int:
    """Return the command to run, or an exit status if all is done, as after `--help`."""
    if COMPLETION_VARIABLE not in os.environ:
        with suppress(parsing.Unusual):
            return parsing.parse(words, invocation)
    from prockeep.cli import app

    return app.parse(words, invocation)


def _reword(error: ProckeepError, invocation: Invocation, words: list[str]) -> None:
    """Put a refusal in the terms of the command line. Its code stays."""
    error.hint = console.in_cli_words(error.hint)
    if isinstance(error, BadOption) and (flag := _typed_flag(error.name, invocation.command, words)):
        error.message = error.message.replace(error.name, flag, 1)
    elif error.code == "not_found" and os.isatty(2) and not invocation.json:  # it may name a service's next run
        error.message = views.with_local_time(error.message)


def _typed_flag(name: str, command: str | None, words: list[str]) -> str | None:
    """Find how an option was spelt. None if its value came from elsewhere, such as a variable."""
    declared = (*SHARED, *FLEET, *load_command(command).parameters) if command else ()
    spellings = [spelling for each in declared if each.name == name for spelling in each.spellings]
    typed = {word.partition("=")[0] if word.startswith("--") else word[:2] for word in words}
    return next((spelling for spelling in spellings if spelling in typed), None)


def _refuse(error: ProckeepError, invocation: Invocation, words: list[str]) -> int:
    console.end_progress()
    _reword(error, invocation, words)
    if invocation.json:
        console.print_json(error.to_json())
    elif invocation.brief or "--brief" in words:
        from prockeep.brief.audience import Audience
        from prockeep.brief.render import render_refusal

        if not console.note(render_refusal(error, Audience.CLI)) and error.notices:
            invocation.client.retract()
    else:
        invocation.note_notices(error)
        console.note(f"prockeep: {error.code}: {error.message}\n  hint: {error.hint}")
    if error.code in _NOT_MET:
        return 1
    if error.code == "still_starting":
        return 124
    # These two pass on the job's own status, in which a 2 would be taken for the job's.
    is_bare = invocation.command in ("run", "wait") and not any(word.startswith(_CONDITIONS) for word in words)
    return 125 if is_bare else 2
