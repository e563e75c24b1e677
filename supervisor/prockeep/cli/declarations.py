"""How a command and its flags are declared. Most flags are made from the options that each operation declares."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from prockeep.cli.invocation import Invocation
from prockeep.model.options import Arguments, Option
from prockeep.model.requests import FleetScope
from prockeep.model.values import Value

Complete = Callable[[Invocation], Sequence[str]]

_SHORT = {"all": "-a", "ignore_case": "-i", "context": "-C", "tail": "-n", "env": "-e"}
_ON_OR_OFF = ("mask",)  # their default depends on the form and the settings
_COMPLETED_JOBS = 30
# A command's module loads only when it is used.
_COMMANDS = {
    "run": ("run", "start"),
    "wait": ("wait",),
    "send": ("send",),
    "restart": ("restart",),
    "stop": ("stop", "signal"),
    "rm": ("rm",),
    "services": ("up", "down"),
    "ps": ("ps",),
    "status": ("status", "why"),
    "usage": ("usage",),
    "notices": ("notices",),
    "history": ("history", "events"),
    "logs": ("logs",),
    "search": ("search",),
    "diff": ("diff",),
    "terminal": ("screen", "attach", "resize"),
    "storage": ("export", "prune", "repair"),
    "redact": ("redact",),
    "fleet": ("fleet",),
    "daemon": ("daemon",),
    "serve": ("mcp", "web"),
    "setup": ("setup",),
    "doctor": ("doctor",),
    "completion": ("completion",),
}
MODULES = {name: module for module, names in _COMMANDS.items() for name in names}


class Parameter(Value, kw_only=True):
    """A flag; or, with no spellings, a positional argument."""

    name: str
    spellings: tuple[str, ...] = ()
    negation: str | None = None  # the spelling that turns a switch off
    is_switch: bool = False
    repeats: bool = False
    required: bool = False
    default: Any = None
    choices: tuple[str, ...] = ()
    checked_as: Literal["port", "path"] | None = None
    metavar: str | None = None
    help: str | None = None
    complete: Complete | None = None


class Command(Value):
    """Its function gets the `Invocation` first, and may return its exit status.

    The function's docstring is the command's help, and its first line is the summary in `prockeep --help`.
    """

    function: Callable[..., int | None]
    parameters: tuple[Parameter, ...] = ()
    flags_come_first: bool = False  # all after its first argument is arguments
    asks_fleet: bool = False
    takes_secret_with: str = ""  # on a command line with this word, a stray one may be a secret, so no error repeats it

    @property
    def shared(self) -> tuple[Parameter, ...]:
        """The flags that may also follow it, and set the `Invocation`."""
        return (*SHARED, *FLEET) if self.asks_fleet else SHARED


def option(*spellings: str, name: str = "", **facets: Any) -> Parameter:
    return Parameter(name=name or spellings[-1].lstrip("-").replace("-", "_"), spellings=spellings, **facets)


def switch(*spellings: str, default: bool | None = False, **facets: Any) -> Parameter:
    return option(*spellings, is_switch=True, default=default, **facets)


def argument(name: str, required: bool = True, repeats: bool = False, **facets: Any) -> Parameter:
    facets.setdefault("default", () if repeats else None)
    return Parameter(name=name, required=required and not repeats, repeats=repeats, **facets)


def job_argument(required: bool = True, repeats: bool = False) -> Parameter:
    return argument("job", required, repeats, complete=_recent_jobs)


def flags(kind: type[Arguments], *names: str) -> list[Parameter]:
    """Declare a flag for each option. One that is not given is None, so its default comes from the operation."""
    return [_flag(name, kind.options[name]) for name in names]


def command(*parameters: Parameter, **facets: Any) -> Callable[[Callable[..., Any]], Command]:
    return lambda function: Command(function, parameters, **facets)


def load_command(name: str) -> Command:
    found: Command = getattr(__import__(f"prockeep.cli.commands.{MODULES[name]}", fromlist=[name]), name)
    return found


def _flag(name: str, declared: Option[Any]) -> Parameter:
    long, kind, default = "--" + name.replace("_", "-"), declared.kind, declared.default
    spellings = (_SHORT[name], long) if name in _SHORT else (long,)
    if kind.json_type == "boolean" and default:
        return switch(long, negation=f"--no-{long[2:]}", default=None, help=f"{declared.help} (default: yes)")
    if name in _ON_OR_OFF:
        return switch(long, negation=f"--no-{long[2:]}", default=None, help=declared.help)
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


# These go before or after the command, and set the `Invocation`.
SHARED = (
    switch("--json", help="Answer in JSON"),
    switch("--brief", help="Answer in short plain text, for a model"),
    option("--reader", metavar="NAME", help="Remember this reader's place, and give it notices"),
    option("--workspace", metavar="DIR", help="Default: the nearest folder with .git or prockeep.toml"),
)
FLEET = (
    switch("--fleet", help=FleetScope.options["fleet"].help),
    option("--host", metavar="HOST", help="With --fleet: only this host's jobs"),
)
DB = option("--db", metavar="FILE", help="Answer queries from this file, with no supervisor")
