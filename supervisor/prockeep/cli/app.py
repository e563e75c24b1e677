"""The commands as click knows them: for help, completion, and any command line that `parsing` passes on."""

import inspect
from contextlib import suppress
from functools import partial
from typing import Any

import click

from prockeep import __version__
from prockeep.cli import console
from prockeep.cli.declarations import DB, FLEET, MODULES, SHARED, Command, Complete, Parameter, load_command
from prockeep.cli.invocation import COMPLETION_VARIABLE, Invocation
from prockeep.model.errors import ProckeepError, bad_argument, quoted, suggest, without_secrets

# The sections of `prockeep --help`, in their order.
GROUPS = {
    "Run and control jobs": ("run", "start", "wait", "send", "restart", "stop", "signal", "rm"),
    "Run a project's services": ("up", "down"),
    "See how jobs are doing": ("ps", "status", "why", "usage", "notices", "history", "events"),
    "Read output": ("logs", "search", "diff"),
    "Use a job's terminal": ("screen", "attach", "resize"),
    "Look after stored history": ("export", "redact", "prune", "repair"),
    "Connect other programs": ("setup", "mcp", "web", "fleet"),
    "Look after prockeep itself": ("daemon", "doctor", "completion"),
}

_TYPES: dict[str | None, Any] = {"port": click.IntRange(0, 65535), "path": click.Path()}
_HELP = """Run commands whose PID, input, output and exit code outlive every client.

\b
Example:
  prockeep start --name web --until-port 3000 -- npm run dev
  prockeep logs web
"""


def _completions(complete: Complete, context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    with suppress(ProckeepError):
        return [word for word in complete(context.ensure_object(Invocation)) if word.startswith(begun)]
    return []


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    context.ensure_object(Invocation).remember(parameter.name or "", value)


def _parameter(declared: Parameter) -> click.Parameter:
    facets: dict[str, Any] = {
        "type": click.Choice(declared.choices) if declared.choices else _TYPES.get(declared.checked_as),
        "metavar": declared.metavar,
        "shell_complete": declared.complete and partial(_completions, declared.complete),
    }
    if declared.is_switch or declared.default not in (None, ()):
        facets["default"] = declared.default
    if not declared.spellings:
        if declared.choices and not declared.required:  # some releases of Click would double the brackets
            facets["metavar"] = f"[{'|'.join(declared.choices)}]"
        return click.Argument([declared.name], declared.required, nargs=-1 if declared.repeats else 1, **facets)
    if declared in (DB, *SHARED, *FLEET):
        facets.update(expose_value=False, callback=_remember, is_eager=True)
    spellings = [f"{each}/{declared.negation}" if declared.negation else each for each in declared.spellings]
    is_flag = declared.is_switch or None
    return click.Option(
        [*spellings, declared.name], is_flag=is_flag, multiple=declared.repeats, help=declared.help, **facets
    )


def _command(name: str) -> click.Command:
    declared = load_command(name)

    @click.pass_obj
    def choose(invocation: Invocation, /, **given: Any) -> Command:
        invocation.values = {
            each.name: each.default if given[each.name] == () else given[each.name] for each in declared.parameters
        }
        return declared

    text = inspect.getdoc(declared.function) or ""
    return click.Command(
        name,
        {"allow_interspersed_args": not declared.flags_come_first},
        choose,
        [_parameter(each) for each in (*declared.parameters, *declared.shared)],
        text,
        short_help=text.partition("\n")[0],  # one that click made itself would be cut short, also in completions
    )


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return [name for names in GROUPS.values() for name in names]

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, MODULES))  # so that all sections line up
        for title, names in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), _command(name).get_short_help_str()) for name in names])

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in MODULES:
            if context.resilient_parsing:
                return None
            raise bad_argument(f"{quoted(name)} is not a command", suggest(name, MODULES))
        if not context.resilient_parsing:
            context.ensure_object(Invocation).command = name
        return _command(name)


app = _Commands(
    "prockeep",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    help=_HELP,
    epilog="`prockeep COMMAND --help` gives a command's flags, with examples.",
)
click.version_option(__version__, message="%(prog)s %(version)s")(app)
app.params += map(_parameter, (DB, *SHARED, *FLEET))


def _refusal(error: click.UsageError, name: str | None, words: list[str]) -> ProckeepError:
    if isinstance(error, click.NoSuchOption) and error.option_name == "--db":
        return bad_argument(error.format_message(), "--db goes before the command")
    hint = f"see `{error.ctx.command_path if error.ctx else 'prockeep'} --help`"
    if name and (sign := load_command(name).takes_secret_with) and sign in words:
        message = f"{name} cannot take these arguments; they are not repeated here, since one may be a secret"
        return bad_argument(message, f"give the value on stdin, or at the prompt; {hint}")
    return bad_argument(without_secrets(error.format_message()), hint)


def parse(words: list[str], invocation: Invocation) -> Command | int:
    """Return the command, with its values in the `Invocation`; or an exit status, if click has done all there was."""
    try:
        chosen: Command | int = app.main(words, "prockeep", COMPLETION_VARIABLE, standalone_mode=False, obj=invocation)
    except click.exceptions.NoArgsIsHelpError as error:
        console.note(error.format_message())
        return 2
    except click.UsageError as error:
        raise _refusal(error, invocation.command, words) from None
    except click.Abort:
        raise KeyboardInterrupt from None
    return chosen
