"""How a live job differs from the one that a call asks for under its name."""

import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from prockeep.config.watched_files import edits_since
from prockeep.daemon.runtime.pool import WorkerPool
from prockeep.home import Home
from prockeep.model import requests
from prockeep.model.caller import Inherited, Lending
from prockeep.model.errors import ProckeepError
from prockeep.model.record import Origin, Record, Spec
from prockeep.system import contexts
from prockeep.system.process import MOUNTS, NETWORK
from prockeep.text.printable import shortened

FindEdits = Callable[[str, float], Awaitable[list[str]]]  # the files in a folder that have changed since a time

# These say which shell, terminal or session a call came from. They differ between two calls that mean the same.
_OF_THE_SESSION = frozenset(
    """_ SHLVL OLDPWD COLUMNS LINES TERM COLORTERM TERM_PROGRAM TERM_PROGRAM_VERSION TERM_SESSION_ID ITERM_SESSION_ID
    WINDOWID KITTY_WINDOW_ID WEZTERM_PANE WT_SESSION GNOME_TERMINAL_SCREEN TMUX TMUX_PANE STY WINDOW GPG_TTY SSH_TTY
    SSH_CLIENT SSH_CONNECTION XDG_SESSION_ID CLAUDE_CODE_SESSION_ID CODEX_THREAD_ID PROCKEEP_JOB PROCKEEP_WORKSPACE
    """.split()  # noqa: SIM905
)
_UNLESS_GIVEN = ("mask", "owner", "rows", "cols")  # their defaults depend on the caller, and change no result
_EDITS_LIMIT_S = 4.0
_LONGEST_LIST = 120


class JobSetting(NamedTuple):
    """All that a job is started with."""

    spec: Spec
    inherited: Inherited
    origin: Origin


def differences(request: requests.Launch, wanted: JobSetting, running: JobSetting) -> list[str]:
    """Name what the running job has otherwise. No value is shown. For a `start`, only the given options count."""
    is_run, ours, its = isinstance(request, requests.Run), wanted.inherited, running.inherited
    names = {*ours.environment, *its.environment} - (_OF_THE_SESSION - {*wanted.spec.env, *running.spec.env})
    variables = sorted(name for name in names if ours.environment.get(name) != its.environment.get(name))
    found = [f"env ({_listed(variables)})"] if variables else []
    compared = (
        name for name in vars(request.stored) if name in request.given() or (is_run and name not in _UNLESS_GIVEN)
    )
    found += [name for name in compared if getattr(wanted.spec, name) != getattr(running.spec, name)]
    if request.tied_to and wanted.origin.tied_to != running.origin.tied_to:
        found.append("tied_to")
    if is_run and not set(wanted.spec.after) <= set(running.spec.after):
        found.append("after")
    our_streams, its_streams = ours.lending or Lending(""), its.lending or Lending("")
    # A job from `start` gets its input by `send`, whatever stdin the calls that wait for it have.
    has_other_input = running.origin.foreground and our_streams.input_key != its_streams.input_key
    if is_run and (has_other_input or ours.stdin != its.stdin):
        found.append("stdin or other input")
    if its_streams.is_merged and our_streams.has_output and not our_streams.is_merged:
        found.append("2>&1")
    if ours.context and its.context:
        found += [name for name in contexts.other_isolation(its.context, ours.context) if name in (NETWORK, MOUNTS)]
    return found


def note_on(found: list[str]) -> str | None:
    if not found:
        return None
    return f"the running job differs in {', '.join(found)}, and keeps its own: pass `replace` to start it anew"


def refusal_to_join(holder: Record, problem: str) -> ProckeepError:
    message = f"{holder.spec.name} is running as j{holder.id}, and {problem}"
    return ProckeepError("name_in_use", message, "`wait` for it, pass `replace`, or choose another name")


async def check_files(holder: Record, started_at: float, find_edits: FindEdits) -> None:
    """Refuse to join a job whose result may not hold for the files as they are now."""
    workspace, cwd = holder.spec.workspace, holder.spec.cwd
    folders = [workspace] if os.path.commonpath([workspace, cwd]) == workspace else [workspace, cwd]
    try:
        edits = [os.path.relpath(path, workspace) for each in folders for path in await find_edits(each, started_at)]
    except TimeoutError:
        raise refusal_to_join(holder, "there are too many files to tell whether any has changed since") from None
    if edits:
        raise refusal_to_join(holder, f"files have changed since it began ({_listed(edits)})")


def _listed(names: list[str]) -> str:
    return shortened(", ".join(names), _LONGEST_LIST)


async def find_edits(pool: WorkerPool, home: Home, folder: str, since: float) -> list[str]:
    """List what has changed below a folder since a time, apart from what git ignores. It may raise TimeoutError."""
    return await pool.run(partial(edits_since, home.path, folder, since), _EDITS_LIMIT_S)
