"""Passing a stop's signal through a process tree, so that each parent can end its children in its own way."""

import math
import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from prockeep.system import backend
from prockeep.system.process import ProcessInfo
from prockeep.system.tree import Tree

_SHELLS = frozenset({"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "fish", "csh", "tcsh"})
_LAST_CALL_SHARE = 0.8  # of the grace: a second signal then does little harm, since KILL is near
_LAST_READ_S = 0.3  # for a pipeline's later stage to pass on what is left

_Identity = tuple[int, int]  # PID and start time


class TreeStop:
    """Signals the top of the tree, and any other process once no parent is left to do that. It signals each once."""

    def __init__(self, tree: Tree, number: int, grace: float, on_terminal: bool) -> None:
        self._tree = tree
        self._number = number
        self._on_terminal = on_terminal
        self._last_call_at = time.monotonic() + grace * _LAST_CALL_SHARE
        self._children: dict[int, list[ProcessInfo]] = {}
        self._signalled: set[_Identity] = set()
        self._entrusted: dict[_Identity, int] = {}  # to a parent that may pass the signal on; with its switches then
        self._in_doubt: set[_Identity] = set()  # they may have it from their parent, so ours is their last call
        self._fed_at: dict[_Identity, float] = {}  # the later stages of a pipeline, and when each last had a writer
        self._writers: dict[str, set[int]] = {}
        self._paused: ProcessInfo | None = None
        self._goes_parents_first = False

    def begin(self, parents_first: bool) -> None:
        """Signal the top of the tree; or, unless `parents_first`, all of it at once."""
        if not parents_first or self._number in (0, signal.SIGKILL):
            for member in self._tree.signal(self._number, signal.SIGCONT):
                self._hang_up(member)
            return
        members, self._goes_parents_first = self._tree.signal(signal.SIGCONT), True
        self._index(members)
        self._paused = next((each for each in members if self._must_outlast_children(each)), None)
        if self._paused:
            _send(self._paused, signal.SIGSTOP)
        self._signal_those_due(members)

    def advance(self) -> None:
        """Signal the processes whose turn has come since the last look."""
        if self._goes_parents_first:
            self._index(members := self._tree.members())
            self._signal_those_due(members)

    def _index(self, members: list[ProcessInfo]) -> None:
        self._children, self._writers = defaultdict(list), defaultdict(set)
        for member in members:
            self._children[member.parent].append(member)
            self._writers[backend.open_file(member.pid, 1)].add(member.pid)

    def _signal_those_due(self, members: list[ProcessInfo]) -> None:
        others = [each for each in members if not self._paused or _identity(each) != _identity(self._paused)]
        if not others:
            others, self._paused = members, None
        pids, is_late = {each.pid for each in others}, time.monotonic() >= self._last_call_at
        for member in others:
            identity = _identity(member)
            is_on_top = member.parent not in pids or identity in self._fed_at
            if identity in self._signalled or not (is_on_top or identity in self._in_doubt):
                continue
            if is_late or (is_on_top and not self._may_have_it(member)):
                self._signal_once(member)

    def _signal_once(self, process: ProcessInfo) -> None:
        """Signal a process, and those of its children that it will not stop."""
        if _identity(process) in self._signalled or self._is_still_fed(process):
            return
        self._signalled.add(_identity(process))
        unprotected = list(self._unprotected_children(process))
        if self._handles(process):
            for parent in filter(self._handles, self._descendants(process)):
                for child in self._children[parent.pid]:
                    self._entrusted.setdefault(_identity(child), backend.context_switches(child.pid))
        _send(process, self._number)
        self._hang_up(process)
        _send(process, signal.SIGCONT)
        for child in unprotected:
            self._signal_once(child)

    def _unprotected_children(self, parent: ProcessInfo) -> Iterator[ProcessInfo]:
        """Yield the children that their parent will not stop. A shell's trap waits for its foreground command."""
        for child in self._children[parent.pid]:
            if not _is_shell(parent):
                if _ignores(parent, self._number):
                    yield child
            elif not self._handles(parent):
                yield child
            elif _ignores(child, signal.SIGQUIT) and not _ignores(parent, signal.SIGQUIT):
                continue  # that is how a shell starts a command with &
            elif backend.open_file(child.pid, 0) == os.devnull != backend.open_file(parent.pid, 0):
                self._in_doubt.add(_identity(child))  # this is another sign of &, and Node undoes the first
            else:
                yield child

    def _is_still_fed(self, process: ProcessInfo) -> bool:
        """Tell whether a process reads another's output, as `tee` does. Its end would break that one's pipe."""
        source, now = backend.open_file(process.pid, 0), time.monotonic()
        if source.startswith("pipe:") and self._writers[source] - {each.pid for each in self._descendants(process)}:
            self._fed_at[_identity(process)] = now
        return now < min(self._fed_at.get(_identity(process), -math.inf) + _LAST_READ_S, self._last_call_at)

    def _may_have_it(self, orphan: ProcessInfo) -> bool:
        """Tell whether a parent may have passed the signal on before it left. What has not run since has not had it."""
        switches = self._entrusted.get(_identity(orphan))
        has_run = orphan.state != "S" or switches != backend.context_switches(orphan.pid)
        return switches is not None and has_run and self._handles(orphan)

    def _must_outlast_children(self, process: ProcessInfo) -> bool:
        """Tell whether the main process has to be paused, and signalled last.

        When it ends, the kernel hangs up on all else on its terminal. And `sh -c` passes on no INT from a wrapper.
        """
        if not self._tree.is_main(process) or not (self._on_terminal or self._number == signal.SIGINT):
            return False
        children = self._children[process.pid]
        is_wrapper = len(children) == 1 and _is_shell(children[0]) and "-c" in backend.command_line(children[0].pid)
        is_in_the_way = is_wrapper or (self._on_terminal and not self._handles(process))
        below = (each for child in children for each in self._descendants(child))
        return is_in_the_way and any(self._handles(each) and not _is_shell(each) for each in below)

    def _descendants(self, process: ProcessInfo) -> list[ProcessInfo]:
        """List a process and all below it."""
        found = [process]
        for each in found:
            found += self._children[each.pid]
        return found

    def _handles(self, process: ProcessInfo) -> bool:
        """Tell whether a process handles the signal. Where the system does not tell, any program but a shell may."""
        if (known := backend.dispositions(process.pid)) is None:
            # A shell's child may have become another program since the look, or have ended.
            is_shell = _is_shell(process) or process.name in _SHELLS
            return not is_shell and backend.start_time(process.pid) == process.started
        return self._number in known.handled and not _is_interactive_shell(process)

    def _hang_up(self, process: ProcessInfo) -> None:
        """Send HUP to what ignores TERM on a terminal, as an interactive shell does. It ends as if that were closed."""
        is_due = self._on_terminal and self._number == signal.SIGTERM
        if is_due and (_ignores(process, signal.SIGTERM) or _is_interactive_shell(process)):
            _send(process, signal.SIGHUP)


def _identity(process: ProcessInfo) -> _Identity:
    return process.pid, process.started


def _send(process: ProcessInfo, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if backend.start_time(process.pid) == process.started:
            os.kill(process.pid, number)


def _ignores(process: ProcessInfo, number: int) -> bool:
    return (known := backend.dispositions(process.pid)) is not None and number in known.ignored


def _is_shell(process: ProcessInfo) -> bool:
    """Tell a shell by its command line, since the process of a script has the script's name."""
    return os.path.basename("".join(backend.command_line(process.pid)[:1])).lstrip("-") in _SHELLS


def _is_interactive_shell(process: ProcessInfo) -> bool:
    if not _is_shell(process):
        return False
    known = backend.dispositions(process.pid)
    return "-c" not in backend.command_line(process.pid) if known is None else signal.SIGTTOU in known.ignored
