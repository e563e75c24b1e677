"""One caller's way to a home or a database file: requests go in, and typed answers come out."""

from __future__ import annotations

import os
from copy import copy
from dataclasses import replace
from functools import cached_property
from types import NoneType
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from prockeep.builds import own_build
from prockeep.client import agents
from prockeep.client.backends.supervisor import SupervisorBackend, Unavailable
from prockeep.client.place import as_utf_8, current_directory, find_workspace, has_current_directory
from prockeep.home import Home
from prockeep.model import requests
from prockeep.model.callbacks import Progress
from prockeep.model.caller import Caller, Inherited
from prockeep.model.errors import ProckeepError, bad_argument, not_for_fleet
from prockeep.model.protocol import Backend, Question
from prockeep.text.printable import shortened

if TYPE_CHECKING:
    from prockeep.client.backends.file import FileBackend

T = TypeVar("T")

_CLI = "prockeep "  # the CLI's name as a caller begins with this


class Session:
    """Sends each request to whatever can answer it: the fleet, a database file, or the supervisor."""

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
        for_model: bool = False,
    ) -> None:
        """Make a session. With a `reader` of None, a brief session uses the default reader, and any other has none."""
        self._reader = reader
        self._agent = agent
        self.is_brief = is_brief
        self.is_for_model = for_model or is_brief
        self.home = home
        self.db = db
        self.progress = progress
        self.supervisor = SupervisorBackend(home, progress)
        self._workspace = workspace
        self._who = who
        self._is_passive = is_passive
        self._starts_in_workspace = False
        self.is_fleet = False
        self._host: str | None = None

    def within(self, workspace: str | None) -> Session:
        """Return a session for a call that names a workspace. Jobs start there too, unless the caller is inside it."""
        if workspace is None:
            return self
        scoped = copy(self)
        scoped._workspace, scoped._starts_in_workspace = workspace, True
        return scoped

    def asking(self, scope: requests.FleetScope) -> Session:
        """Return a session for a call that may be about the fleet."""
        if not scope.given():
            return self
        scoped = copy(self)
        scoped.is_fleet = scope.given().get("fleet", self.is_fleet)
        scoped._host = scope.host or self._host
        if scope.host and not scoped.is_fleet:
            raise bad_argument("host chooses among the jobs of the fleet", "pass `fleet` too")
        if scoped.is_fleet and self.db:
            raise bad_argument("fleet and db do not go together", "keep one of them")
        return scoped

    def branch(self) -> Session:
        """Return a copy that can be closed apart from this one."""
        branch = copy(self)
        branch.supervisor = SupervisorBackend(self.home, self.progress)
        return branch

    @property
    def workspace(self) -> str:
        return find_workspace(self._workspace)

    @property
    def cwd(self) -> str:
        cwd = current_directory()
        if self._starts_in_workspace and os.path.isdir(workspace := self.workspace):
            is_inside = has_current_directory() and os.path.commonpath([cwd, workspace]) == workspace != "/"
            return cwd if is_inside else workspace
        return cwd

    def scope(self, request: requests.Request) -> str | None:
        """Return the workspace that a request covers, or None if it covers all."""
        is_wide = isinstance(request, requests.Scoped) and request.everywhere
        return None if is_wide or (self.db and not self._workspace) else self.workspace

    @cached_property
    def file(self) -> FileBackend:
        from prockeep.client.backends.file import FileBackend  # it brings SQLAlchemy

        return FileBackend(self.db or self.home.database, self.home, not self.db, self.progress)

    @property
    def has_reader(self) -> bool:
        return bool(self._reader) or (self._reader is None and self.is_brief)

    def with_reader(self) -> Session:
        """Return a session that has a reader, if need be the default one."""
        session = copy(self)
        session._reader = self._reader or self._default_reader()
        return session

    def ask(self, request: requests.Request, result: type[T], **how: bool) -> T:
        """Make a call whose answer goes to the reader, and so carries its notices."""
        return self.call(request, result, is_read=True, **how)

    def retract(self) -> None:
        if call := self.supervisor.take_confirmed():
            self.branch().call(requests.Retract({"call": call}), NoneType, may_start=False)

    def call(self, request: requests.Request, result: type[T], is_read: bool = False, **how: bool) -> T:
        """Send a request, and return its result. If no supervisor can start, a query reads the database itself."""
        if self.is_brief and isinstance(request, requests.Budgeted):
            request.brief = True
        backend = self._backend_for(request)
        caller = self._caller(request, with_inheritance=request.inherits and backend is self.supervisor)
        question = Question(request, caller, self.supervisor.check_open, is_read and caller.reader is not None, **how)
        if self._is_passive and backend is self.supervisor and isinstance(request, requests.Query | requests.Resize):
            question = question._replace(is_continuing=question.is_continuing or os.path.exists(self.home.lock))
        try:
            return backend.answer(question, result)
        except Unavailable as unavailable:
            why = unavailable.why
        except ProckeepError as error:
            if not (self._is_passive and error.code == "daemon_stopped"):
                raise
            why = error
        if not (isinstance(request, requests.Query) and self._can_read_file()):
            raise why from None
        answer: Any = self.file.answer(question, result)
        return cast(T, replace(answer, stale=True, stale_cause=why.message))

    def _backend_for(self, request: requests.Request) -> Backend:
        if self.is_fleet and not isinstance(request, requests.FleetStatusRequest | requests.FleetFlush):
            from prockeep.fleet.backend import FleetBackend

            return FleetBackend(self.home, self._host)
        if self.db and not isinstance(request, requests.Query):
            raise self.read_only(request.op.replace("_", " "))
        return self.file if self.db else self.supervisor

    def check_is_here(self, what: str) -> None:
        """Refuse work on this machine's own files, in a session that is about the fleet."""
        if self.is_fleet:
            raise not_for_fleet(what)

    def check_has_home(self, what: str) -> None:
        """Refuse work on a home and its supervisor, in a session that is about the fleet or a file."""
        self.check_is_here(what)
        if self.db:
            raise self.read_only(what)

    def read_only(self, what: str) -> ProckeepError:
        return ProckeepError("read_only", f"{what} needs a supervisor, and {self.db} is only a file", "leave out --db")

    def inherited(self) -> Inherited:
        from prockeep.client.inheritance import inherited  # it brings the system's back end

        return inherited(is_one_command=self._who.startswith(_CLI))

    def _caller(self, request: requests.Request, with_inheritance: bool) -> Caller:
        reader = (self._reader or self._default_reader()) if self.has_reader else None
        workspace, cwd = as_utf_8(self.scope(request)), as_utf_8(self.cwd)
        caller = Caller(workspace, cwd, self._who, reader=reader, brief=self.is_brief, for_model=self.is_for_model)
        if not with_inheritance:
            return replace(caller, environment=dict(os.environ)) if self.is_for_model else caller
        self._check_place(request)
        is_for_agent = self.is_brief or agents.session_reader() or getattr(request, "tied_to", None) == "client"
        pid = self._agent or (agents.calling_agent() if is_for_agent else None)
        agent = agents.identify(pid) if pid else None
        return replace(caller, inherited=self.inherited(), agent=agent)

    def _default_reader(self) -> str:
        return agents.session_reader() or f"workspace:{self.workspace}"

    def _check_place(self, request: requests.Request) -> None:
        """Reject a mistyped workspace or a deleted directory. Either would run the command somewhere else."""
        if isinstance(request, requests.Launch) and self._starts_in_workspace:
            if not (request.cwd or os.path.isdir(self.workspace)):
                message = f"the workspace {shortened(self.workspace, 300)} is no directory"
                raise ProckeepError("not_found", message, "give the project's folder, or a cwd too")
        elif not has_current_directory() and self._needs_current_directory(request):
            hint = "enter a directory that exists, or give an absolute cwd or workspace"
            raise ProckeepError("not_found", "the caller's current directory has been deleted", hint)

    def _needs_current_directory(self, request: requests.Request) -> bool:
        if isinstance(request, requests.Launch):
            return not all(path.startswith(("/", "~")) for path in (request.cwd or ".", *request.env_file))
        is_named = (self._workspace or os.environ.get("PROCKEEP_WORKSPACE", "")).startswith(("/", "~"))
        return isinstance(request, requests.Up) and not is_named

    def _can_read_file(self) -> bool:
        """Tell whether the database is there to read. After an upgrade, the code that reads it is no longer ours."""
        return os.access(self.home.database, os.R_OK) and not own_build().is_stale
