"""How a command and its flags are declared. Most flags are made from the options that each operation declares."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import click

from prockeep.cli.invocation import Invocation
from prockeep.model.errors import ProckeepError
from prockeep.model.options import Arguments, Option
from prockeep.model.requests import FleetScope

Complete = Callable[[Invocation], Sequence[str]]

_SHORT = {"all": "-a", "ignore_case": "-i", "context": "-C", "tail": "-n", "env": "-e"}
_ON_OR_OFF = ("mask",)  # their default depends on the form and the settings
_COMPLETED_JOBS = 30


class Command(click.Command):
    """A command whose function gets the `Invocation` first, and may return its exit status.

    The function's docstring is the command's help, and its first line is the summary in `prockeep --help`.
    """

    def __init__(
        self,
        function: Callable[..., int | None],
        parameters: Sequence[click.Parameter],
        flags_come_first: bool = False,
        asks_fleet: bool = False,
        takes_secret_with: str = "",
    ) -> None:
        """Make a command.

        With `flags_come_first`, all after its first argument is arguments. On a command line that has the word
        `takes_secret_with`, a stray word may be a secret, so no error repeats it.
        """
        text = inspect.getdoc(function) or ""
        super().__init__(
            function.__name__,
            {"allow_interspersed_args": not flags_come_first},
            params=[*parameters, *SHARED, *(FLEET if asks_fleet else ())],
            help=text,
            short_help=text.partition("\n")[0],  # one that click made itself would be cut short, also in completions
        )
        self.function = function
        self.takes_secret_with = takes_secret_with

    def parse_args(self, context: click.Context, words: list[str]) -> list[str]:
        rest, invocation = super().parse_args(context, words), context.ensure_object(Invocation)
        lists = {each.name for each in self.params if isinstance(each, click.Option) and each.multiple}
        invocation.values = {
            name: None if name in lists and not value else value for name, value in context.params.items()
        }
        invocation.flags |= given_flags(context)
        return rest

    def invoke(self, context: click.Context) -> "Command":
        """Leave the running to the caller, so that click makes nothing of Ctrl-C or of a broken pipe."""
        return self


def given_flags(context: click.Context) -> dict[str, list[str]]:
    """List the options that the command line has set, each with its spellings."""
    options = (each for each in context.command.params if isinstance(each, click.Option))
    from_line = click.core.ParameterSource.COMMANDLINE
    return {
        each.name: each.opts for each in options if each.name and context.get_parameter_source(each.name) is from_line
    }


def command(*parameters: click.Parameter, **facets: Any) -> Callable[[Callable[..., Any]], Command]:
    return lambda function: Command(function, parameters, **facets)


def option(
    *spellings: str, name: str = "", repeats: bool = False, complete: Complete | None = None, **facets: Any
) -> click.Option:
    completion = partial(_completions, complete) if complete else None
    return click.Option([*spellings, *filter(None, [name])], multiple=repeats, shell_complete=completion, **facets)


def switch(*spellings: str, default: bool | None = False, **facets: Any) -> click.Option:
    return option(*spellings, is_flag=True, default=default, **facets)


def argument(
    name: str,
    required: bool = True,
    repeats: bool = False,
    choices: Sequence[str] = (),
    complete: Complete | None = None,
    **facets: Any,
) -> click.Argument:
    if choices:
        facets["type"] = click.Choice(choices)
    if choices and not required:  # some releases of click would double the brackets
        facets["metavar"] = f"[{'|'.join(choices)}]"
    completion = partial(_completions, complete) if complete else None
    return click.Argument(
        [name], required and not repeats, nargs=-1 if repeats else 1, shell_complete=completion, **facets
    )


def job_argument(required: bool = True, repeats: bool = False) -> click.Argument:
    return argument("job", required, repeats, complete=_recent_jobs)


def flags(kind: type[Arguments], *names: str) -> list[click.Option]:
    """Declare a flag for each option. One that is not given is None, so its default comes from the operation."""
    return [_flag(name, kind.options[name]) for name in names]


def _flag(name: str, declared: Option[Any]) -> click.Option:
    long, kind, default = "--" + name.replace("_", "-"), declared.kind, declared.default
    spellings = (_SHORT[name], long) if name in _SHORT else (long,)
    if kind.json_type == "boolean" and default:
        return switch(f"{long}/--no-{long[2:]}", default=None, help=f"{declared.help} (default: yes)")
    if name in _ON_OR_OFF:
        return switch(f"{long}/--no-{long[2:]}", default=None, help=declared.help)
    if kind.json_type == "boolean":
        return switch(*spellings, default=None, help=declared.help)
    return option(
        *spellings,
        metavar=kind.metavar,
        repeats=kind.json_type == "array",
        help=declared.help + (f" (default: {default:g})" if isinstance(default, int | float) and default else ""),
        complete=_recent_jobs if kind.metavar == "JOB" else lambda _: kind.choices,
    )


def _recent_jobs(invocation: Invocation) -> list[str]:
    jobs = invocation.new_client(reader=False).ps(recent=_COMPLETED_JOBS).jobs
    return list(dict.fromkeys([job.name for job in jobs if job.name] + [job.id for job in jobs]))


def _completions(complete: Complete, context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    with suppress(ProckeepError):
        return [word for word in complete(context.ensure_object(Invocation)) if word.startswith(begun)]
    return []


def _remember(context: click.Context, parameter: click.Parameter, value: object) -> None:
    context.ensure_object(Invocation).remember(parameter.name or "", value)


# These go before or after the command, and set the `Invocation`.
_FOR_ALL: dict[str, Any] = {"expose_value": False, "callback": _remember, "is_eager": True}
SHARED = (
    switch("--json", help="Answer in JSON", **_FOR_ALL),
    switch("--brief", help="Answer in short plain text, for a model", **_FOR_ALL),
    option("--reader", metavar="NAME", help="Remember this reader's place, and give it notices", **_FOR_ALL),
    option("--workspace", metavar="DIR", help="Default: the nearest folder with .git or prockeep.toml", **_FOR_ALL),
)
FLEET = (
    switch("--fleet", help=FleetScope.options["fleet"].help, **_FOR_ALL),
    option("--host", metavar="HOST", help="With --fleet: only this host's jobs", **_FOR_ALL),
)
DB = option("--db", metavar="FILE", help="Answer queries from this file, with no supervisor", **_FOR_ALL)
