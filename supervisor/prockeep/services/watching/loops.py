"""Telling a service's own writes from edits, so that it does not restart itself for ever.

The system does not say who wrote a file, but a program writes at the same point of each attempt. A file that keeps
doing so is put to a test: its restart waits until it is still. So no edit is lost to a mere suspicion. If the file then
changes at that point once more, the service writes it.
"""

import os
from dataclasses import dataclass
from typing import NamedTuple

from prockeep.services.watching.watcher import FileChange

_RESTARTS_IN_STEP = 6
_SAME_POINT_S = 0.5
_SAME_POINT_SHARE = 0.2
_STILL_S = 3.0
_STILL_POINTS = 2.5  # longer than the period of a service that writes again and again
_CHANGES_UNTIL_NAMED = 3


class Sifted(NamedTuple):
    """What a burst of changes turns out to be."""

    edits: list[FileChange]  # they call for a restart now
    own: list[str]  # files that have just been found to be the service's
    restless: list[str]  # files that go on changing while their restart waits


@dataclass
class _Suspect:
    """A file that has changed, and that the service may be writing itself."""

    point: float  # how long after the start of an attempt it changes
    restarts: int = 0
    held: FileChange | None = None  # the last change whose restart was put off
    held_count: int = 0
    confirmations: int = 0  # tests that it has failed; after only one, a change out of step is still an edit

    @property
    def still_at(self) -> float:
        return self.held.time + max(_STILL_S, _STILL_POINTS * self.point) if self.held else 0


class LoopGuard:
    """Remembers, for one service, at which point of each attempt its files change."""

    def __init__(self) -> None:
        self._suspects: dict[str, _Suspect] = {}

    def sift(self, changes: list[FileChange], started_at: float, now: float) -> Sifted:
        """Sort the changes since the start of an attempt into edits and the service's own writes."""
        groups: dict[str, list[FileChange]] = {}
        for change in changes:
            groups.setdefault(_group(change), []).append(change)
        edits, own, restless = found = Sifted([], [], [])
        for name, group in groups.items():
            last = max(group, key=lambda each: each.time)
            suspect = self._suspects.setdefault(name, _Suspect(last.time - started_at))
            was_confirmed = suspect.confirmations > 0
            if self._is_edit(suspect, last, started_at):
                edits += group
            if suspect.confirmations and not was_confirmed:
                own.append(last.path)
            if suspect.held_count == _CHANGES_UNTIL_NAMED and not was_confirmed:
                restless.append(last.path)
        edits += [each.held for each in self._waiting(started_at) if each.held and each.still_at <= now]
        if edits:  # a file that has sat out a restart starts its count again
            kept = {name for name, each in self._suspects.items() if each.held or each.confirmations}
            self._suspects = {name: self._suspects[name] for name in kept | groups.keys()}
        return found

    def look_again_at(self, started_at: float) -> float | None:
        """Give the time at which a restart that was put off is due."""
        return min((each.still_at for each in self._waiting(started_at)), default=None)

    def _waiting(self, started_at: float) -> list[_Suspect]:
        return [each for each in self._suspects.values() if each.held and each.held.time > started_at]

    def _is_edit(self, suspect: _Suspect, change: FileChange, started_at: float) -> bool:
        """Note a change of a suspect, and tell whether it calls for a restart now."""
        point = change.time - started_at
        is_in_step = abs(point - suspect.point) <= max(_SAME_POINT_S, _SAME_POINT_SHARE * point)
        if suspect.held and suspect.held.time <= started_at:  # this is the attempt that tests it
            suspect.held, suspect.held_count = None, 0
            suspect.confirmations = suspect.confirmations + 1 if is_in_step else 0
        if suspect.confirmations > 1 or (suspect.confirmations and is_in_step):
            return False
        if not (suspect.held or suspect.confirmations):
            suspect.restarts = suspect.restarts + 1 if is_in_step else 1
            suspect.point = point
            if suspect.restarts <= _RESTARTS_IN_STEP:
                return True
        suspect.held, suspect.held_count = change, suspect.held_count + 1
        return False


def _group(change: FileChange) -> str:
    """Name what a change counts under. New files count by extension, since a service may give each another name."""
    return f"*{os.path.splitext(change.path)[1]}" if change.is_new else change.path
