"""Deciding how a call's jobs get their caller's context, before the call changes anything."""

import os
from dataclasses import dataclass

from prockeep.daemon.keepers.sources import KeeperSources
from prockeep.model.caller import Caller
from prockeep.model.context import Context, sandboxed
from prockeep.model.protocol import Envelope
from prockeep.model.values import replace
from prockeep.system import contexts
from prockeep.system.process import MOUNTS, PIDS, ROOT


class NeedsForkServer(Exception):
    """Only a descendant of the caller can give its context. So the caller starts one, and repeats the call."""

    def __init__(self, key: str) -> None:
        self.key = key


@dataclass
class Placement:
    """Compares a caller's context with the supervisor's own."""

    keepers: KeeperSources
    may_make_way: bool  # a supervisor in the foreground is where its user wants it

    def is_outdone_by(self, envelope: Envelope, peer: int | None) -> bool:
        """Tell whether a supervisor that this caller started would be freer than we are."""
        own, theirs = self.keepers.context, _context(envelope.caller)
        if not (theirs and envelope.may_take_over and self.may_make_way):
            return False
        if PIDS in contexts.other_isolation(own, theirs):
            return peer == 0  # it may take over only if it sees us
        return contexts.handicap(theirs) < contexts.handicap(own) and set(theirs.confinements) <= set(own.confinements)

    def place(self, caller: Caller, peer: int | None) -> Caller:
        """Note in the caller's inheritance which fork server its jobs come from."""
        if not (caller.inherited and (context := caller.inherited.context)):
            return caller
        key, root = self.keepers.own.key, ""
        if lacking := self.keepers.out_of_reach(context):
            root = f"/proc/{peer}/root" if MOUNTS in lacking or ROOT in lacking else ""
            if peer == 0 or (root and not os.path.isdir(root)):
                raise sandboxed("the supervisor runs in another sandbox, from which it cannot see into yours")
            if not self.keepers.is_serving(key := contexts.key(context)):
                raise NeedsForkServer(key)
        return replace(caller, root=root, inherited=replace(caller.inherited, fork_server=key))


def _context(caller: Caller) -> Context | None:
    return caller.inherited.context if caller.inherited else None
