"""Telling a service's own writes from edits, so that it does not restart itself for ever.

The system does not say who wrote a file. But a program writes at the same point of each attempt, and people do not.
"""

import os
from dataclasses import dataclass

from prockeep.daemon.background.watching.watcher import FileChange

_RESTARTS_FOR_NEW_FILE = 3  # one that appeared while the service was watched
_RESTARTS_FOR_OLD_FILE = 6  # a script may edit a source file at an even pace, too
_SAME_POINT_S = 1.0
_SAME_POINT_SHARE = 0.25
_RECURS_WITHIN_S = 10.0
_REMEMBERED_FILES = 1000


@dataclass
class _Suspect:
    point: float  # how long after the start of an attempt it changed
    seen_at: float
    restarts: int = 0
    convictions: int = 0
    is_muted: bool = False


class LoopGuard:
    def __init__(self) -> None:
        self._suspects: dict[str, _Suspect] = {}
        self._new_files: set[str] = set()

    def sift(self, changes: list[FileChange], started_at: float) -> tuple[list[FileChange], list[str]]:
        """Return the changes that call for a restart, and the files that have just been found to be the service's."""
        if len(self._new_files) < _REMEMBERED_FILES:
            self._new_files.update(each.path for each in changes if each.is_new)
        groups: dict[str, list[FileChange]] = {}
        for change in changes:
            groups.setdefault(_group(change), []).append(change)
        edits, found = list[FileChange](), list[str]()
        for name, group in groups.items():
            was_muted = name in self._suspects and self._suspects[name].is_muted
            if not self._judge(name, max(each.time for each in group), started_at):
                edits += group
            elif not was_muted:
                found.append(name)
        if edits:  # a file that has sat out a restart starts its count again
            self._suspects = {name: each for name, each in self._suspects.items() if name in groups or each.convictions}
        return edits, found

    def _judge(self, name: str, at: float, started_at: float) -> bool:
        """Tell whether a change is the service's own. A file is forgiven once, when it changes out of step."""
        point = at - started_at
        suspect = self._suspects.setdefault(name, _Suspect(point, at))
        is_in_step = abs(point - suspect.point) <= max(_SAME_POINT_S, _SAME_POINT_SHARE * point)
        recurs, suspect.seen_at = at - suspect.seen_at <= max(_RECURS_WITHIN_S, 3 * suspect.point), at
        if suspect.is_muted and (is_in_step or recurs or suspect.convictions > 1):
            return True
        suspect.restarts = suspect.restarts + 1 if is_in_step and not suspect.is_muted else 1
        allowed = _RESTARTS_FOR_NEW_FILE if name in self._new_files else _RESTARTS_FOR_OLD_FILE
        suspect.point, suspect.is_muted = point, suspect.restarts > allowed
        suspect.convictions += suspect.is_muted
        return suspect.is_muted


def _group(change: FileChange) -> str:
    """A service may give each of its files another name, so new files count by folder and extension."""
    return f"{os.path.dirname(change.path)}/*{os.path.splitext(change.path)[1]}" if change.is_new else change.path
