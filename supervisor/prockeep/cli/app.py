"""The `prockeep` command line: its commands, how one is run, and how every failure leaves."""

import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from prockeep import __version__
from prockeep.cli import console, views
from prockeep.cli.declarations import DB, FLEET, SHARED, Command, given_flags
from prockeep.cli.invocation import COMPLETION_VARIABLE, CONDITIONS, Invocation
from prockeep.model.errors import ProckeepError, bad_argument, quoted, suggest, without_secrets
from prockeep.model.options import BadOption
from prockeep.present.audience import Audience

# The sections of `prockeep --help`, in their order.
GROUPS = {
    "Run and control jobs": ("run", "start", "wait", "send", "restart", "stop", "signal", "rm"),
    "Run a project's services": ("up", "down"),
    "See how jobs are doing": ("ps", "status", "why", "stacks", "usage", "notices", "history", "tests", "events"),
    "Read output": ("logs", "search", "diff"),
    "Use a job's terminal": ("screen", "attach", "resize"),
    "Look after stored history": ("export", "redact", "prune", "repair"),
    "Connect other programs": ("setup", "hook", "mcp", "web", "fleet"),
    "Look after prockeep itself": ("daemon", "doctor", "completion"),
}
# A command's module loads only when it is used.
_COMMANDS_BY_MODULE = {
    "run": ("run", "start"),
    "waiting": ("wait", "send"),
    "control": ("restart", "stop", "signal", "rm", "up", "down"),
    "lists": ("ps", "history", "tests", "events"),
    "status": ("status", "why", "stacks"),
    "usage": ("usage",),
    "notices": ("notices",),
    "logs": ("logs",),
    "search": ("search", "diff"),
    "terminal": ("screen", "attach", "resize"),
    "storage": ("export", "prune", "repair", "redact"),
    "fleet": ("fleet",),
    "serve": ("mcp", "web"),
    "admin": ("daemon", "doctor", "completion", "setup", "hook"),
}
MODULES = {name: module for module, names in _COMMANDS_BY_MODULE.items() for name in names}

_BROKEN_PIPE = 128 + signal.SIGPIPE
_NOT_MET = ("not_ready", "not_delivered")
_HELP = """Run commands whose PID, input, output and exit code outlive every client.

\b
Example:
  prockeep start --name web --until-port 3000 -- npm run dev
  prockeep logs web
"""


def load_command(name: str) -> Command:
    found: Command = getattr(import_module(f"prockeep.cli.commands.{MODULES[name]}"), name)
    return found


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return [name for names in GROUPS.values() for name in names]

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))  # so that all sections line up
        for title, names in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), load_command(name).get_short_help_str()) for name in names])

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in MODULES:
            if context.resilient_parsing:
                return None
            raise bad_argument(f"{quoted(name)} is not a command", suggest(name, MODULES))
        if not context.resilient_parsing:
            invocation = context.ensure_object(Invocation)
            invocation.command, invocation.flags = name, given_flags(context)
        return load_command(name)


app = _Commands(
    "prockeep",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    help=_HELP,
    epilog="`prockeep COMMAND --help` gives a command's flags, with examples.",
)
click.version_option(__version__, message="%(prog)s %(version)s")(app)
app.params += (DB, *SHARED, *FLEET)


def run(words: list[str]) -> int:
    """Run one command line, and return its exit status."""
    invocation = Invocation()
    try:
        command = _parse(words, invocation)
        status = command if isinstance(command, int) else command.function(invocation, **invocation.values) or 0
        if sys.stdout:
            sys.stdout.flush()
    except ProckeepError as error:
        status = _refuse(error, invocation, words)
    except KeyboardInterrupt:
        console.note("")
        status = 128 + signal.SIGINT
    except console.OutputClosed as closed:
        invocation.client.retract()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or the last flush would fail again
        status = _BROKEN_PIPE if closed.is_broken_pipe else _refusal_status(invocation)
    finally:
        console.progress.end()
    if invocation.is_interrupted:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return status


def _parse(words: list[str], invocation: Invocation) -> Command | int:
    """Return the command, with its values in the `Invocation`; or an exit status if all is done, as after `--help`."""
    try:
        chosen: Command | int = app.main(words, "prockeep", COMPLETION_VARIABLE, standalone_mode=False, obj=invocation)
    except click.exceptions.NoArgsIsHelpError as error:
        console.note(error.format_message())
        return 2
    except (click.UsageError, ProckeepError) as error:
        _parse_despite_mistakes(words, invocation)
        raise (_bad_usage(error, invocation.command, words) if isinstance(error, click.UsageError) else error) from None
    except click.Abort:
        raise KeyboardInterrupt from None
    return chosen


def _parse_despite_mistakes(words: list[str], invocation: Invocation) -> None:
    """Take what can be told from a wrong command line, such as the form in which to say so."""
    leniency: dict[str, Any] = {"resilient_parsing": True, "ignore_unknown_options": True, "obj": invocation}
    while words and words[0] not in MODULES:  # the parser stops at each word that is no flag
        rest = click.Command.parse_args(app, click.Context(app, **leniency), list(words))
        words = rest if rest and rest[0] in MODULES else rest[1:]
    if words:
        load_command(words[0]).make_context(words[0], words[1:], **leniency)


def _bad_usage(error: click.UsageError, name: str | None, words: list[str]) -> ProckeepError:
    if isinstance(error, click.NoSuchOption) and error.option_name == "--db":
        return bad_argument(error.format_message(), "--db goes before the command")
    hint = f"see `{error.ctx.command_path if error.ctx else 'prockeep'} --help`"
    if name and (sign := load_command(name).takes_secret_with) and sign in words:
        message = f"{name} cannot take these arguments; they are not repeated here, since one may be a secret"
        return bad_argument(message, f"give the value on stdin, or at the prompt; {hint}")
    return bad_argument(without_secrets(error.format_message()), hint)


def _reworded(error: ProckeepError, invocation: Invocation, words: list[str]) -> ProckeepError:
    """Put a refusal in the terms of the command line. Its code stays."""
    message = error.message
    if isinstance(error, BadOption) and (spellings := invocation.flags.get(error.subject)):
        typed = next((each for each in spellings if any(word.startswith(each) for word in words)), spellings[-1])
        message = message.replace(error.subject, typed, 1)
    elif error.time and os.isatty(2) and not invocation.json:
        message = message.replace(error.time, views.local_time(error.time))
    return error.changed(message=message, hint=Audience.CLI.hint(error.hint))


def _refuse(error: ProckeepError, invocation: Invocation, words: list[str]) -> int:
    console.progress.end()
    if error.code == "broken_pipe":  # as silently as any command in a pipeline
        return _BROKEN_PIPE
    error = _reworded(error, invocation, words)
    if invocation.json:
        with suppress(console.OutputClosed):
            console.print_json(error.to_json())
    elif invocation.brief:
        if not console.note(Audience.CLI.refusal(error)) and error.notices:
            invocation.client.retract()
    else:
        invocation.note_notices(error)
        console.note(f"prockeep: {error.code}: {error.message}\n  hint: {error.hint}")
    if error.code in _NOT_MET:
        return 1
    return 124 if error.code == "still_starting" else _refusal_status(invocation)


def _refusal_status(invocation: Invocation) -> int:
    """With no condition, `run` and `wait` pass on the job's own status, in which a 2 would be taken for the job's."""
    return 125 if invocation.command in ("run", "wait") and invocation.flags.keys().isdisjoint(CONDITIONS) else 2
