"""One caller's way to a home or a database file: requests go in, and typed answers come out."""

import os
import resource
import sys
from copy import copy
from functools import cached_property
from types import NoneType
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from prockeep import __version__
from prockeep.client import agents
from prockeep.client.transport.remote import Remote, Unavailable
from prockeep.client.workspaces import current_directory, find_workspace
from prockeep.home import Home
from prockeep.model import requests
from prockeep.model.errors import ProckeepError
from prockeep.model.protocol import Envelope
from prockeep.model.record import Inherited
from prockeep.model.transfers import Progress
from prockeep.model.wire import from_json
from prockeep.text.printable import shortened

if TYPE_CHECKING:
    from prockeep.client.transport.local import Local

T = TypeVar("T")


class Session:
    def __init__(
        self,
        home: Home,
        workspace: str | None,
        db: str | None,
        who: str,
        progress: Progress,
        is_passive: bool,
        is_brief: bool = False,
        reader: str | Literal[False] | None = False,
        agent: int | None = None,
    ) -> None:
        """A `reader` of None gives the brief form its default one, and others none."""
        self._reader = reader
        self._agent = agent
        self.is_brief = is_brief
        self.home = home
        self.db = db
        self.progress = progress
        self.remote = Remote(home, progress)
        self._workspace = workspace
        self._who = who
        self._is_passive = is_passive
        self._starts_in_workspace = False

    def within(self, workspace: str | None) -> "Session":
        """Return a session for a call that names a workspace. Jobs start there too, unless the caller is inside it."""
        if workspace is None:
            return self
        scoped = copy(self)
        scoped._workspace, scoped._starts_in_workspace = workspace, True
        return scoped

    def branch(self) -> "Session":
        """Return a copy that can be closed apart from this one."""
        branch = copy(self)
        branch.remote = Remote(self.home, self.progress)
        return branch

    @property
    def workspace(self) -> str:
        return find_workspace(self._workspace)

    @property
    def cwd(self) -> str:
        cwd = current_directory()
        if self._starts_in_workspace and os.path.isdir(workspace := self.workspace):
            return cwd if os.path.commonpath([cwd, workspace]) == workspace != "/" else workspace
        return cwd

    def scope(self, request: requests.Request) -> str | None:
        is_wide = isinstance(request, requests.Scoped) and request.everywhere
        return None if is_wide or (self.db and not self._workspace) else self.workspace

    @cached_property
    def local(self) -> "Local":
        from prockeep.client.transport.local import Local  # it brings SQLAlchemy

        return Local(self.db or self.home.database, self.progress)

    def with_reader(self) -> "Session":
        """Return a session that has a reader, if need be the default one."""
        session = copy(self)
        session._reader = self._reader or self._default_reader()
        return session

    def ask(self, request: requests.Request, result: type[T], **how: bool) -> T:
        """Make a call whose answer goes to the reader, and so carries its notices."""
        return self.call(request, result, is_read=True, **how)

    def retract(self) -> None:
        if call := self.remote.take_confirmed():
            self.branch().call(requests.Retract({"call": call}), NoneType, may_start=False)

    def call(self, request: requests.Request, result: type[T], is_read: bool = False, **how: bool) -> T:
        if self.is_brief and isinstance(request, requests.Budgeted):
            request.brief = True
        if self.db:
            if not isinstance(request, requests.Query):
                raise self.read_only(request.op.replace("_", " "))
            return from_json(result, self._ask_locally(request))
        if self._starts_in_workspace and isinstance(request, requests.Launch) and not request.cwd:
            self._check_workspace()
        caller = self._caller(request)
        is_read = is_read and caller.reader is not None
        identity = os.urandom(12).hex()
        envelope = Envelope(__version__, request.op, identity, request.given(), caller, 0, is_read, sys.executable)
        if self._is_passive and isinstance(request, requests.Query) and os.path.exists(self.home.lock):
            how["is_continuing"] = True
        try:
            return from_json(result, self.remote.call(envelope, **how))
        except Unavailable as unavailable:
            why = unavailable.why
        except ProckeepError as error:
            if not (self._is_passive and error.code == "daemon_stopped"):
                raise
            why = error
        if not (isinstance(request, requests.Query) and self._can_read_locally()):
            raise why from None
        return from_json(result, self._ask_locally(request) | {"stale": True})

    def read_only(self, what: str) -> ProckeepError:
        return ProckeepError("read_only", f"{what} needs a supervisor, and {self.db} is only a file", "leave out --db")

    def _caller(self, request: requests.Request) -> requests.Caller:
        reader = self._default_reader() if self._reader is None and self.is_brief else self._reader or None
        if not request.inherits:
            return requests.Caller(self.scope(request), self.cwd, self._who, reader=reader)
        is_for_agent = self.is_brief or agents.session_reader() or getattr(request, "tied_to", None) == "client"
        pid = self._agent or (agents.calling_agent() if is_for_agent else None)
        agent = agents.identify(pid) if pid else None
        return requests.Caller(self.scope(request), self.cwd, self._who, _inherited(), reader, agent)

    def _default_reader(self) -> str:
        return agents.session_reader() or f"workspace:{self.workspace}"

    def _check_workspace(self) -> None:
        """Reject a mistyped workspace, which would run the command wherever the caller happens to be."""
        if not os.path.isdir(self.workspace):
            message = f"the workspace {shortened(self.workspace, 300)} is no directory"
            raise ProckeepError("not_found", message, "give the project's folder, or a cwd too")

    def _can_read_locally(self) -> bool:
        """Tell whether the database is there to read. After an upgrade, the code that reads it is no longer ours."""
        from prockeep.installation import is_upgraded

        return os.access(self.home.database, os.R_OK) and not is_upgraded()

    def _ask_locally(self, request: requests.Query) -> Any:
        return self.local.answer(request, self.scope(request), self.remote.check_open)


def _inherited() -> Inherited:
    umask = os.umask(0o077)  # there is no other way to read it; for that moment, new files are only more private
    os.umask(umask)
    return Inherited(dict(os.environ), umask, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
