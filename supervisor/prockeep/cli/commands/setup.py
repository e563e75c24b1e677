"""`setup`."""

from prockeep.cli import console
from prockeep.cli.declarations import argument, command, flags, switch
from prockeep.cli.invocation import Invocation
from prockeep.client.keywords import McpClientName
from prockeep.model import requests
from prockeep.model.replies import EditedFile, Registered
from prockeep.text.printable import one_line


@command(
    argument("client", choices=requests.Setup.options["client"].kind.choices, metavar="CLIENT"),
    switch("--print", name="dry_run", help=requests.Setup.options["dry_run"].help),
    *flags(requests.Setup, "hook", "remove_hook"),
)
def setup(invocation: Invocation, client: McpClientName, dry_run: bool, hook: bool, remove_hook: bool) -> None:
    """Add the MCP server to an agent's configuration.

    CLIENT is claude-code, claude-desktop, codex, cursor, gemini or vscode. The old file is kept as a backup.

    \b
    Example:
      prockeep setup claude-code
      prockeep setup claude-code --hook
      prockeep setup codex --print
    """
    result = invocation.client.setup(client, dry_run=dry_run, hook=hook, remove_hook=remove_hook)
    if dry_run:
        invocation.show(result, lambda: result.content + (result.hook.content if result.hook and hook else ""))
    else:
        invocation.show(
            result, lambda: ("" if remove_hook else _registered(result)) + _hooked(result.hook, remove_hook)
        )
    if not invocation.json:
        for warning in result.warnings:
            console.note(one_line(warning))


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
