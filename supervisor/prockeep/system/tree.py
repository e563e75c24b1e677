"""A job's process tree."""

import math
import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from prockeep.home import MARKER_VARIABLE
from prockeep.system import backend, ports
from prockeep.system.process import ProcessInfo

_SESSION_MEMORY_S = 30.0  # longer than the time between a keeper's looks, and too short for PIDs to come round
_MOST_PAUSES = 10  # another user's process cannot be paused, and may start new groups without end


def snapshot(pids: Iterable[int] | None = None) -> list[ProcessInfo]:
    return [found for pid in (backend.pids() if pids is None else pids) if (found := backend.process(pid))]


class Tree:
    """The descendants of a keeper. Where that is not enough, also whatever has the job's marker or a session of it."""

    def __init__(self, keeper: int | None, marker: str, main: Sequence[int] | None, is_recent: bool = False) -> None:
        """`is_recent` says that the keeper lived a moment ago, so the job's session id cannot be another's yet."""
        self._keeper = keeper
        self._marker = marker
        self._main = tuple(main or ())  # PID and start time
        self._has_subreaper = bool(keeper) and backend.ADOPTS_ORPHANS
        # Until when each session counts as the job's. An id is not used again while its session has members.
        self._sessions = {main[0]: math.inf} if main and (keeper or is_recent) else {}
        self._known: tuple[int | None, list[int]] = (None, [])
        self._outsiders: set[tuple[int, int]] = set()  # each one's PID and session
        self._seen_outside: set[tuple[int, int]] = set()

    def members(self) -> list[ProcessInfo]:
        """List the tree's processes, oldest first. While no process has been created, only the known ones are read."""
        if (newest := backend.newest_pid()) is None:
            return self._members_past_outsiders()
        seen, known = self._known
        members = self.among(snapshot(known if newest == seen else None))
        self._known = (newest, [member.pid for member in members])
        return members

    def fresh_members(self) -> list[ProcessInfo]:
        """List the members without the short cut of `members`, which a process can slip past as it is re-parented."""
        return self.among(snapshot(self._not_older_than_job(backend.pids())))

    def listening_ports(self) -> list[int]:
        return ports.of_processes(member.pid for member in self.members())

    def signal(self, *numbers: int) -> list[ProcessInfo]:
        """Signal every member, and return them. It goes by process group, which a fork cannot outrun."""
        members = self.fresh_members()
        for group in {member.group for member in members} - {os.getpgrp(), 0}:
            for number in numbers:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, number)
        return members

    def kill(self) -> None:
        """Kill every member, for a caller that will not look again.

        A process can leave its group between the look and the signal. So the members are paused until a look finds no
        new group, which also keeps the parents through which their children are found.
        """
        paused: set[int] = set()
        for _ in range(_MOST_PAUSES):
            groups = {member.group for member in self.signal(signal.SIGSTOP)}
            if groups <= paused:
                break
            paused |= groups
        self.signal(signal.SIGKILL)

    def _members_past_outsiders(self) -> list[ProcessInfo]:
        """List the members without reading those that have twice been none, since that is slow without /proc."""
        everyone = {(pid, _session_of(pid)) for pid in backend.pids()}
        members = self.among(snapshot(self._not_older_than_job(pid for pid, _ in everyone - self._outsiders)))
        outside = everyone - {(member.pid, member.session) for member in members}
        self._outsiders, self._seen_outside = outside & self._seen_outside, outside
        return members

    def _not_older_than_job(self, pids: Iterable[int]) -> Iterable[int]:
        """Leave out those that began before the job, where that is quicker than reading them."""
        if backend.ADOPTS_ORPHANS or not self._main:
            return pids
        return (pid for pid in pids if backend.start_time(pid) >= self._main[1] or _session_of(pid) in self._sessions)

    def among(self, processes: list[ProcessInfo]) -> list[ProcessInfo]:
        """Pick the tree's members from a snapshot of processes."""
        children, now = defaultdict(list), time.monotonic()
        for each in processes:
            children[each.parent].append(each)
        pending = list(children[self._keeper]) if self._keeper else []
        if not self._has_subreaper:
            self._sessions = {session: until for session, until in self._sessions.items() if until > now}
            pending += [each for each in processes if self.is_main(each) or self._belongs(each)]
        found: dict[int, ProcessInfo] = {}
        while pending:
            each = pending.pop()
            if each.pid not in found and (self.is_main(each) or not each.is_ours):
                found[each.pid] = each
                pending += children[each.pid]
        if not self._has_subreaper:
            self._note_sessions(found, now + _SESSION_MEMORY_S)
        return sorted(found.values(), key=lambda member: (member.started, member.pid))

    def _note_sessions(self, members: dict[int, ProcessInfo], until: float) -> None:
        """Note until when each session counts as the job's.

        The main process keeps its session's id until it is reaped, which the keeper follows with a look.
        """
        in_use = {each.session for each in members.values() if each.session in (each.pid, *self._sessions)}
        self._sessions = {session: min(old, until) for session, old in self._sessions.items()}
        self._sessions |= dict.fromkeys(in_use, until)
        if self._main and self._main[0] in members:
            self._sessions[self._main[0]] = math.inf

    def is_main(self, process: ProcessInfo) -> bool:
        return (process.pid, process.started) == self._main

    def _belongs(self, process: ProcessInfo) -> bool:
        return process.session in self._sessions or backend.has_variable(process.pid, MARKER_VARIABLE, self._marker)


def _session_of(pid: int) -> int:
    with suppress(OSError):
        return os.getsid(pid)
    return 0
