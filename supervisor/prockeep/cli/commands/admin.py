"""The commands that look after prockeep itself: `daemon`, `doctor`, `completion`, `setup` and `hook`."""

from typing import Any, get_args

import click
from click.shell_completion import get_completion_class

from prockeep.cli import console
from prockeep.cli.declarations import argument, command, flags, switch
from prockeep.cli.hook import run_hook
from prockeep.cli.invocation import COMPLETION_VARIABLE, Invocation
from prockeep.client.client import DaemonAction
from prockeep.client.keywords import McpClientName
from prockeep.model import requests
from prockeep.model.results.admin import Checkup, Daemon, EditedFile, Registered
from prockeep.model.units import format_size
from prockeep.text.printable import one_line


@command(
    argument("action", required=False, choices=get_args(DaemonAction), default="status"),
    switch("--resume", help="With start or run: bring back the services that were up before a reboot"),
)
def daemon(invocation: Invocation, action: DaemonAction, resume: bool) -> None:
    """Look at, start or stop the supervisor.

    `run` keeps it in the foreground. Jobs keep running while it is stopped.

    \b
    Example:
      prockeep daemon status
      prockeep daemon start --resume
    """
    result = invocation.client.daemon(action, resume=resume)
    invocation.show(result, lambda: _daemon(result))


def _daemon(result: Daemon) -> str:
    state = (
        f"running: PID {result.pid}, version {result.version}, {result.live_jobs} live"
        if result.running
        else "not running"
    )
    return f"{state}\nhome: {one_line(result.home)} (database {format_size(result.db_bytes)})\n"


@command()
def doctor(invocation: Invocation) -> int:
    """Check the installation, with a trial job.

    \b
    Example:
      prockeep doctor
    """
    result = invocation.client.doctor()
    invocation.show(result, lambda: _checkup(result))
    return 0 if result.ok else 1


def _checkup(result: Checkup) -> str:
    lines = []
    for each in result.checks:
        verdict = console.paint("note" if each.hint else "ok  ", "green") if each.ok else console.paint("FAIL", "red")
        lines.append(f"{verdict} {each.check:<11}{one_line(each.detail)}\n")
        lines += [f"{'':<16}hint: {one_line(each.hint)}\n"] if each.hint else []
    return "".join(lines)


@command(argument("shell", choices=("bash", "zsh", "fish")))
def completion(invocation: Invocation, shell: str) -> None:
    """Print a script that completes commands, flags and job names.

    \b
    Example:
      eval "$(prockeep completion bash)"
    """
    kind = get_completion_class(shell)
    assert kind is not None
    script = kind(click.Command("prockeep"), {}, "prockeep", COMPLETION_VARIABLE).source()
    invocation.show({"script": script}, lambda: script)


@command(
    argument("client", choices=requests.Setup.options["client"].kind.choices, metavar="CLIENT"),
    switch("--print", name="dry_run", help=requests.Setup.options["dry_run"].help),
    *flags(requests.Setup, "shell", "hook", "remove_hook"),
)
def setup(invocation: Invocation, client: McpClientName, dry_run: bool, **hooks: Any) -> None:
    """Add the MCP server to an agent's configuration.

    CLIENT is claude-code, claude-desktop, codex, cursor, gemini, opencode or vscode. The old file is kept as a backup.

    \b
    Example:
      prockeep setup claude-code
      prockeep setup claude-code --shell --hook
      prockeep setup codex --print
    """
    result = invocation.client.setup(client, dry_run=dry_run, **hooks)
    remove_hook = hooks["remove_hook"]
    if dry_run:
        invocation.show(
            result, lambda: result.content + (result.hook.content if result.hook and not remove_hook else "")
        )
    else:
        invocation.show(
            result,
            lambda: (
                ("" if remove_hook else _registered(result))
                + _hooked(result.hook, remove_hook)
                + (f"{result.recording}\n" if result.recording else "")
            ),
        )
    if not invocation.json:
        for warning in result.warnings:
            console.note(one_line(warning))


@command(argument("client", choices=requests.HOOKED_CLIENTS, metavar="CLIENT"))
def hook(invocation: Invocation, client: str) -> None:
    """Answer a hook of an agent's client, whose JSON is on stdin.

    `setup --shell` has the client run this after each shell command. It always exits 0.

    \b
    Example:
      prockeep hook claude-code < payload.json
    """
    run_hook(client)


def _hooked(edited: EditedFile | None, is_removal: bool) -> str:
    if edited is None:
        return ""
    if not edited.changed:
        return f"{one_line(edited.file)} has {'no such hook' if is_removal else 'the hook already'}.\n"
    return (
        f"{'Took the hook out of' if is_removal else 'Wrote the hook to'} {one_line(edited.file)}.{_backup(edited)}\n"
    )


def _backup(edited: EditedFile | Registered) -> str:
    return f" The old file is {one_line(edited.backup)}." if edited.backup else ""


def _registered(result: Registered) -> str:
    if not result.changed:
        return f"{one_line(result.file)} has prockeep already.\n"
    return f"Wrote prockeep's entry to {one_line(result.file)}.{_backup(result)} Restart {result.client} to load it.\n"
