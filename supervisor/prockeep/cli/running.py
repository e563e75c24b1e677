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

_CONDITIONS = ("--until", "--until-port", "--until-input", "--until-ready", "--quiet", "--idle")
_BROKEN_PIPE = 128 + signal.SIGPIPE
_NOT_MET = ("not_ready", "not_delivered")


def run(words: list[str]) -> int:
    invocation = Invocation()
    try:
        try:
            command = _parse(words, invocation)
        except ProckeepError:
            invocation.json |= "--json" in parsing.own_flags(words)
            raise
        status = command if isinstance(command, int) else command.function(invocation, **invocation.values) or 0
        if sys.stdout:
            sys.stdout.flush()
    except ProckeepError as error:
        status = _refuse(error, invocation, parsing.own_flags(words))
    except KeyboardInterrupt:
        console.note("")
        status = 128 + signal.SIGINT
    except console.OutputClosed as closed:
        invocation.client.retract()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the last flush would fail again
        status = _BROKEN_PIPE if closed.is_broken_pipe else _refusal_status(invocation, parsing.own_flags(words))
    finally:
        console.end_progress()
    if invocation.is_interrupted:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return status


def _parse(words: list[str], invocation: Invocation) -> Command | int:
    """Return the command to run, or an exit status if all is done, as after `--help`."""
    if COMPLETION_VARIABLE not in os.environ:
        with suppress(parsing.Unusual):
            return parsing.parse(words, invocation)
    from prockeep.cli import app

    return app.parse(words, invocation)


def _reword(error: ProckeepError, invocation: Invocation, flags: set[str]) -> None:
    """Put a refusal in the terms of the command line. Its code stays."""
    error.hint = console.in_cli_words(error.hint)
    if isinstance(error, BadOption) and (flag := _typed_flag(error.name, invocation.command, flags)):
        error.message = error.message.replace(error.name, flag, 1)
    elif error.code == "not_found" and os.isatty(2) and not invocation.json:  # it may name a service's next run
        error.message = views.with_local_time(error.message)


def _typed_flag(name: str, command: str | None, flags: set[str]) -> str | None:
    """Find how an option was spelt. None if its value came from elsewhere, such as a variable."""
    declared = (*SHARED, *FLEET, *load_command(command).parameters) if command else ()
    spellings = [spelling for each in declared if each.name == name for spelling in each.spellings]
    return next((spelling for spelling in spellings if spelling in flags), None)


def _refuse(error: ProckeepError, invocation: Invocation, flags: set[str]) -> int:
    console.end_progress()
    if error.code == "broken_pipe":  # as silently as any command in a pipeline
        return _BROKEN_PIPE
    _reword(error, invocation, flags)
    if invocation.json:
        with suppress(console.OutputClosed):
            console.print_json(error.to_json())
    elif invocation.brief or "--brief" in flags:
        from prockeep.brief.audience import Audience
        from prockeep.brief.render import render_refusal

        if not console.note(render_refusal(error, Audience.CLI)) and error.notices:
            invocation.client.retract()
    else:
        invocation.note_notices(error)
        console.note(f"prockeep: {error.code}: {error.message}\n  hint: {error.hint}")
    if error.code in _NOT_MET:
        return 1
    return 124 if error.code == "still_starting" else _refusal_status(invocation, flags)


def _refusal_status(invocation: Invocation, flags: set[str]) -> int:
    """With no condition, `run` and `wait` pass on the job's own status, in which a 2 would be taken for the job's."""
    return 125 if invocation.command in ("run", "wait") and flags.isdisjoint(_CONDITIONS) else 2
