"""Repeated looks at the processes of many jobs, at a cost that follows only the jobs that are asked about."""

from collections.abc import Mapping
from typing import NamedTuple

from prockeep.system import backend
from prockeep.system.process import ProcessInfo
from prockeep.system.tree import Tree, snapshot


class _Known(NamedTuple):
    started: int
    keeper: int | None
    is_ours: bool
    is_settled: bool  # it has been seen twice; at first it may have been between its fork and its exec


class Census:
    """Remembers which job each process is in. None moves to another, so it is read again only with its own job."""

    def __init__(self) -> None:
        self._known: dict[int, _Known] = {}

    def members(self, keepers: Mapping[int, Tree]) -> dict[int, list[ProcessInfo]]:
        """List the members of each keeper's tree."""
        if not backend.ADOPTS_ORPHANS:  # descent is not enough here
            return {keeper: tree.members() for keeper, tree in keepers.items()}
        pids, found = backend.pids(), {keeper: list[ProcessInfo]() for keeper in keepers}
        known = {pid: self._known[pid] for pid in pids if pid in self._known}
        passed_over = {pid for pid, each in known.items() if each.is_settled and each.keeper not in keepers}
        for each in sorted(snapshot(set(pids) - passed_over), key=lambda each: (each.started, each.pid)):
            parent, before = known.get(each.parent), known.get(each.pid)
            before = before if before and before.started == each.started else None
            keeper = parent and (each.parent if parent.is_ours else parent.keeper)
            keeper = None if each.is_ours else keeper or (before and before.keeper)
            known[each.pid] = _Known(each.started, keeper, each.is_ours, is_settled=before is not None)
            if keeper in found:
                found[keeper].append(each)
        self._known = known
        return found
