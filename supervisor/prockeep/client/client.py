"""The public API. Each method takes its operation's options as keywords; `keywords` has their types."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from types import NoneType
from typing import IO, TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack, get_args, overload

from prockeep.client.place import expanded, find_home
from prockeep.client.session import Session
from prockeep.model import options as kinds
from prockeep.model import requests
from prockeep.model.callbacks import OnGap, Progress, ignore
from prockeep.model.errors import READER_VARIABLE, ProckeepError, bad_argument, quoted
from prockeep.model.jobs import Job

if TYPE_CHECKING:
    from prockeep.client import keywords
    from prockeep.model.results import admin, briefing, listings, pages, replies, reports, runs, searches, verdicts
else:

    class _OnFirstUse:
        """Stands in for a module. Making all their classes would add half to the time of every command."""

        def __init__(self, name):
            self._name = name

        def __getattr__(self, name):
            return getattr(import_module(f"prockeep.{self._name}"), name)

    keywords = _OnFirstUse("client.keywords")
    admin, briefing, listings, pages, replies, reports, runs, searches, verdicts = (
        _OnFirstUse(f"model.results.{name}")
        for name in ("admin", "briefing", "listings", "pages", "replies", "reports", "runs", "searches", "verdicts")
    )

T = TypeVar("T")
Path = str | os.PathLike[str]
Command = Path | Sequence[Path]
Several = str | Sequence[str] | None
DaemonAction = Literal["status", "start", "stop", "run"]
StreamName = Literal["stdout", "stderr"]


class _Place(kinds.Arguments):
    workspace = kinds.option(kinds.PATH, "The project's folder", None)


class _Identity(kinds.Arguments):
    reader = kinds.option(kinds.READER, "Whose place to remember", None)
    agent = kinds.option(kinds.PID, "The agent's process", None)


def _check_descriptors(name: str, given: object) -> None:
    numbers = given if name.endswith("_fds") else [] if given is None else [given]
    if not (isinstance(numbers, list | tuple) and all(type(each) is int and 0 <= each < 1 << 31 for each in numbers)):
        raise kinds.BadOption(name, f"{name} cannot be {quoted(given)}", "give descriptors, such as file.fileno()")


class Client:
    """Runs jobs and asks about them. It is safe to share between threads.

    Most modules behind it load on first use, to keep the CLI quick.
    """

    def __init__(
        self,
        home: Path | None = None,
        workspace: Path | None = None,
        *,
        db: Path | None = None,
        caller: str = "Python",
        on_progress: Progress | None = None,
        passive: bool = False,
        brief: bool = False,
        reader: str | Literal[False] | None = None,
        agent: int | None = None,
        fleet: bool = False,
        host: str | None = None,
        for_model: bool = False,
    ) -> None:
        """Make a client for a home, or with `db` for that file alone. `caller` is what `why` names after a stop.

        The queries of a `passive` client do not undo a `daemon stop`: they read the database, and are `stale`.
        Its `resize` then raises `daemon_stopped`.
        A `brief` client waits as the brief form does, and gets the same content and digests.
        A `reader` gets notices, and waits from its own place. It defaults to `$PROCKEEP_READER`, a brief client
        always has one, and False turns it off. Jobs are abandoned once the process `agent` has ended.
        With `fleet`, queries go to the fleet's OpenSearch, and cover every machine or one `host`.
        For a client `for_model`, as a brief one is, the reply to `run` is masked, and unmasked history is screened.
        """
        if reader is None:
            reader = os.environ.get(READER_VARIABLE) or None
        identity = _Identity({"reader": None if reader is False else reader, "agent": agent})
        self._session = Session(
            home=find_home(kinds.parsed("home", kinds.PATH, home) if home else None),
            workspace=_Place({"workspace": workspace or None}).workspace,
            db=None if db is None else os.path.abspath(expanded(kinds.parsed("db", kinds.PATH, db))),
            who=f"{kinds.parsed('caller', kinds.INPUT, caller)} (PID {os.getpid()})",
            progress=on_progress or ignore,
            is_passive=passive,
            is_brief=brief,
            reader=False if reader is False else identity.reader,
            agent=identity.agent,
            for_model=for_model,
        ).asking(requests.FleetScope({"fleet": fleet or None, "host": host}))

    @property
    def home(self) -> str:
        return self._session.home.path

    @property
    def workspace(self) -> str:
        return self._session.workspace

    def close(self) -> None:
        """End this client's calls, in any thread, with the error `cancelled`. Jobs run on."""
        self._session.supervisor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _split(self, options: Mapping[str, Any], **named: Any) -> tuple[Session, dict[str, Any]]:
        """Return the session for a call's `workspace`, `fleet` and `host`, and the call's other arguments."""
        arguments = {**options, **named}
        place = _Place({"workspace": arguments.pop("workspace", None) or None})
        scope = requests.FleetScope({name: arguments.pop(name, None) for name in requests.FleetScope.options})
        return self._session.within(place.workspace).asking(scope), arguments

    def _ask(self, kind: type[requests.Request], result: type[T], options: Mapping[str, Any], **named: Any) -> T:
        session, arguments = self._split(options, **named)
        return session.ask(kind(arguments), result)

    def _look_up(self, kind: type[requests.Request], options: Mapping[str, Any], **named: Any) -> Job:
        """Ask for a bare job, which has no room for notices."""
        session, arguments = self._split(options, **named)
        return session.call(kind(arguments), replies.OneJob).job

    def run(
        self,
        command: Command,
        *,
        stdin: str | bytes | IO[Any] | None = None,
        stdout: int | None = None,
        stderr: int | None = None,
        pass_fds: Sequence[int] = (),
        closed_fds: Sequence[int] = (),
        on_start: Callable[[Job], object] | None = None,
        on_attempt: Callable[[int], object] | None = None,
        on_output: Callable[[str, bytes], object] | None = None,
        on_gap: OnGap | None = None,
        **options: Unpack[keywords.RunKeywords],
    ) -> replies.Reply:
        """Run a command to its end. The descriptors `stdout` and `stderr`, and `on_output`, get its exact bytes."""
        text, file = (None, stdin) if hasattr(stdin, "read") else (stdin, None)
        session, arguments = self._split(options, command=command, stdin=text)
        request = requests.Run(arguments)
        if request.schema is not None:
            from prockeep.client.schema_files import read_schema

            request.schema = read_schema(request.schema, session.cwd)
        for name, given in (("stdout", stdout), ("stderr", stderr), ("pass_fds", pass_fds), ("closed_fds", closed_fds)):
            _check_descriptors(name, given)
        request.brief |= session.is_brief
        request.in_flight = not session.is_for_model
        attendance = (file, stdout, stderr, pass_fds, closed_fds, on_start, on_attempt, on_output, on_gap)
        if request.wants_exact_json or any(each not in (None, (), []) for each in attendance):
            from prockeep.client.streams.foreground import Attendance, ForegroundRun

            session.check_has_home("run")
            reply = ForegroundRun(session, request, Attendance._make(attendance)).reply()
        else:
            reply = session.ask(request, replies.Reply)
        return reply if reply.parsed_json is None else replace(reply, parsed_json=json.loads(reply.parsed_json))

    def load_schema(self, schema: Path | Mapping[str, Any] | bool) -> Any:
        """Check a JSON Schema, as `run` does before it starts a job, and return it as a value."""
        from prockeep.client.schema_files import read_schema

        text = read_schema(kinds.SCHEMA.parse(schema), self._session.cwd)
        self._session.call(requests.CheckSchema({"schema": text}), NoneType)
        return json.loads(text)

    def start(self, command: Command, **options: Unpack[keywords.StartKeywords]) -> replies.Reply:
        """Start a command in the background."""
        return self._ask(requests.Start, replies.Reply, options, command=command)

    @overload
    def wait(self, job: str, **options: Unpack[keywords.WaitKeywords]) -> replies.Reply: ...
    @overload
    def wait(
        self, job: list[str] | tuple[str, ...] | None = None, **options: Unpack[keywords.WaitForManyKeywords]
    ) -> replies.Replies: ...
    def wait(self, job: Several = None, **options: Any) -> replies.Reply | replies.Replies:
        """Wait for a condition, or for the end. With a list of jobs, or `idle` and none, wait for several at once."""
        if job is not None and options.get("jobs"):
            raise bad_argument("job and jobs do not go together", "put all of them in jobs")
        if job is None or isinstance(job, list | tuple):
            return self._ask(requests.WaitForMany, replies.Replies, options, jobs=options.get("jobs") or job)
        # Every `return_when` means the same for one job, so it is only checked.
        requests.WaitForMany({"jobs": [job], "return_when": options.pop("return_when", None)})
        options.pop("jobs", None)
        return self._ask(requests.Wait, replies.Reply, options, job=job)

    def notices(self, **options: Unpack[keywords.NoticesKeywords]) -> listings.Notices:
        """Take the reader's pending notices. A client that has no reader uses that of the brief form."""
        session, arguments = self._split(options)
        return session.with_reader().ask(requests.AskNotices(arguments), listings.Notices)

    def retract(self) -> None:
        """Say that this client's last reply never reached its reader, so that its notices and output come again."""
        with suppress(ProckeepError):  # a supervisor that has left has taken the record of that reply with it
            self._session.retract()

    def send(
        self, job: str, text: str | bytes | None = None, **options: Unpack[keywords.SendKeywords]
    ) -> replies.Reply:
        """Type text or keys, and wait until the job wants input again."""
        return self._ask(requests.Send, replies.Reply, options, job=job, text=text)

    def feed(self, job: str, data: str | bytes = b"", **options: Unpack[keywords.FeedKeywords]) -> replies.OneJob:
        """Write exact bytes to a job's input. It waits for a queued job to start, and while its input is full."""
        return self._ask(requests.Feed, replies.OneJob, options, job=job, data=data)

    def restart(self, job: str, **options: Unpack[keywords.RestartKeywords]) -> replies.Reply:
        """Start a job's next attempt now."""
        return self._ask(requests.Restart, replies.Reply, options, job=job)

    def stop(self, job: Several = None, **options: Unpack[keywords.StopKeywords]) -> listings.Jobs:
        """End whole trees, and return once they are gone."""
        return self._ask(requests.Stop, listings.Jobs, options, job=job)

    def signal(self, job: str, signal: str | int, **options: Unpack[keywords.SignalKeywords]) -> replies.OneJob:
        """Send a signal to a job's tree."""
        return self._ask(requests.Signal, replies.OneJob, options, job=job, signal=signal)

    def resize(
        self, job: str, rows: int | None = None, cols: int | None = None, **options: Unpack[keywords.WorkspaceKeywords]
    ) -> replies.OneJob:
        """Change the size of a job's terminal."""
        return self._ask(requests.Resize, replies.OneJob, options, job=job, rows=rows, cols=cols)

    def rm(self, job: Several = None, **options: Unpack[keywords.RemoveKeywords]) -> listings.Removed:
        """Delete jobs and their output."""
        return self._ask(requests.Remove, listings.Removed, options, job=job)

    def up(self, names: Several = None, **options: Unpack[keywords.UpKeywords]) -> listings.Jobs:
        """Start the workspace's services, and return when they are ready."""
        return self._ask(requests.Up, listings.Jobs, options, names=names)

    def down(self, names: Several = None, **options: Unpack[keywords.WorkspaceKeywords]) -> listings.Jobs:
        """Stop the workspace's services, in reverse order."""
        return self._ask(requests.Down, listings.Jobs, options, names=names)

    def services(self, **options: Unpack[keywords.WorkspaceKeywords]) -> list[str]:
        """List the services of the workspace's prockeep.toml or Procfile, in an order in which they can start."""
        from prockeep.services.definitions import find_services_file, load_services

        kinds.check_names(options, ["workspace"])
        path = find_services_file(self._split(options)[0].workspace)
        return list(load_services(path, os.environ)) if path else []

    def worktrees(self, **options: Unpack[keywords.WorkspaceKeywords]) -> list[str]:
        """List the workspace's folder in each git worktree of its repository, its own included."""
        from prockeep.system import git

        kinds.check_names(options, ["workspace"])
        return git.worktrees(self._split(options)[0].workspace)

    @overload
    def manage(
        self, action: Literal["restart"], *, job: str, **options: Unpack[keywords.RestartKeywords]
    ) -> replies.Reply: ...
    @overload
    def manage(
        self, action: Literal["remove"], *, job: Several = None, **options: Unpack[keywords.RemoveKeywords]
    ) -> listings.Removed: ...
    @overload
    def manage(
        self, action: Literal["signal"], *, job: str, signal: str | int, **options: Unpack[keywords.SignalKeywords]
    ) -> replies.OneJob: ...
    @overload
    def manage(
        self,
        action: Literal["resize"],
        *,
        job: str,
        rows: int | None = None,
        cols: int | None = None,
        **options: Unpack[keywords.WorkspaceKeywords],
    ) -> replies.OneJob: ...
    @overload
    def manage(
        self, action: Literal["up"], *, names: Several = None, **options: Unpack[keywords.UpKeywords]
    ) -> listings.Jobs: ...
    @overload
    def manage(
        self, action: Literal["down"], *, names: Several = None, **options: Unpack[keywords.WorkspaceKeywords]
    ) -> listings.Jobs: ...
    def manage(self, action: str, **options: Any) -> replies.Reply | listings.Removed | replies.OneJob | listings.Jobs:
        """Do what the MCP tool of this name does: restart, remove, signal, resize, up or down."""
        actions: dict[str, tuple[type[requests.Request], Any]] = {
            "restart": (requests.Restart, replies.Reply),
            "remove": (requests.Remove, listings.Removed),
            "signal": (requests.Signal, replies.OneJob),
            "resize": (requests.Resize, replies.OneJob),
            "up": (requests.Up, listings.Jobs),
            "down": (requests.Down, listings.Jobs),
        }
        kind, result = actions[requests.Manage({"action": action}).action]
        given = {name: value for name, value in options.items() if value is not None}
        answer: replies.Reply | listings.Removed | replies.OneJob | listings.Jobs = self._ask(kind, result, given)
        return answer

    def ps(self, **options: Unpack[keywords.PsKeywords]) -> listings.Jobs:
        """List the live jobs."""
        return self._ask(requests.Ps, listings.Jobs, options)

    @overload
    def status(self, job: str, *, usage: Literal[True], **options: Unpack[keywords.ScopeKeywords]) -> runs.Usage: ...
    @overload
    def status(self, job: str, *, stacks: Literal[True], **options: Unpack[keywords.StacksKeywords]) -> runs.Stacks: ...
    @overload
    def status(self, job: str, **options: Unpack[keywords.WhyKeywords]) -> reports.Status: ...
    @overload
    def status(self, job: None = None, **options: Unpack[keywords.BriefingKeywords]) -> briefing.Briefing: ...
    def status(
        self, job: str | None = None, **options: Any
    ) -> reports.Status | runs.Usage | runs.Stacks | briefing.Briefing:
        """Describe one job in detail. Without one, give a briefing: services, live jobs and unfixed failures."""
        wanted = requests.Inspect({name: options.pop(name, None) for name in requests.Inspect.options})
        if wanted.stacks:
            return self._ask(requests.StacksQuery, runs.Stacks, options, job=job)
        if wanted.usage:
            return self._ask(requests.UsageQuery, runs.Usage, options, job=job)
        if job is None:
            return self._ask(requests.BriefingQuery, briefing.Briefing, options)
        return self._ask(requests.StatusQuery, reports.Status, options, job=job)

    def usage(self, job: str, **options: Unpack[keywords.ScopeKeywords]) -> runs.Usage:
        """List the stored samples of a job's CPU and memory."""
        return self._ask(requests.UsageQuery, runs.Usage, options, job=job)

    def stacks(self, job: str, **options: Unpack[keywords.StacksKeywords]) -> runs.Stacks:
        """Read the stacks of a live job's threads with py-spy, jcmd or gdb. The job runs on."""
        return self._ask(requests.StacksQuery, runs.Stacks, options, job=job)

    def attempts(self, job: str, **options: Unpack[keywords.ShowKeywords]) -> runs.Attempts:
        """List a job's attempts, each with its outcome and its first line. `status` gives only the last 20."""
        return self._ask(requests.AttemptsQuery, runs.Attempts, options, job=job)

    @overload
    def history(self, *, tests: str | Literal[True], **options: Unpack[keywords.TestsKeywords]) -> verdicts.Tests: ...
    @overload
    def history(self, job: str, **options: Unpack[keywords.EventsKeywords]) -> listings.Events: ...
    @overload
    def history(self, job: None = None, **options: Unpack[keywords.HistoryKeywords]) -> listings.Jobs: ...
    def history(self, job: str | None = None, **options: Any) -> listings.Events | listings.Jobs | verdicts.Tests:
        """List past and live jobs, newest first; with a job, its events; with `tests`, what `tests` gives."""
        if options.get("tests") not in (None, False, "false"):
            return self._ask(requests.TestsQuery, verdicts.Tests, options | ({"job": job} if job else {}))
        options.pop("tests", None)
        return self._ask(requests.History, listings.Jobs, options) if job is None else self.events(job, **options)

    def tests(self, text: str | None = None, **options: Unpack[keywords.TestsKeywords]) -> verdicts.Tests:
        """List the tests that have failed, or those whose id holds a text, with the run in which each broke."""
        return self._ask(requests.TestsQuery, verdicts.Tests, options, tests=text)

    def conversations(self, **options: Unpack[keywords.ConversationsKeywords]) -> listings.Conversations:
        """List the agents' conversations whose commands have been recorded, the latest first."""
        return self._ask(requests.ConversationsQuery, listings.Conversations, options)

    def events(self, job: str | None = None, **options: Unpack[keywords.EventsKeywords]) -> listings.Events:
        """List lifecycle events, in order."""
        return self._ask(requests.EventsQuery, listings.Events, options, job=job)

    def why(self, job: str, **options: Unpack[keywords.WhyKeywords]) -> reports.Why:
        """Say how and why a job ended."""
        return self._ask(requests.WhyQuery, reports.Why, options, job=job)

    @overload
    def read(self, job: str, *, screen: Literal[True], **options: Unpack[keywords.ScopeKeywords]) -> pages.Screen: ...
    @overload
    def read(
        self, job: str, *, diff: Literal[True], other: str | None = None, **options: Unpack[keywords.DiffKeywords]
    ) -> runs.Diff: ...
    @overload
    def read(
        self, job: str, *, screen: Literal[False] = False, **options: Unpack[keywords.ReadKeywords]
    ) -> pages.Page: ...
    def read(
        self, job: str, *, screen: bool = False, diff: bool = False, **options: Any
    ) -> pages.Page | pages.Screen | runs.Diff:
        """Read a page of output; with `screen`, the rendered terminal; with `diff`, what `diff` gives."""
        look = requests.Look({"screen": screen, "diff": diff})
        if look.diff or options.get("other"):
            return self.diff(job, **options)
        return self.screen(job, **options) if look.screen else self.logs(job, **options)

    def diff(self, job: str, other: str | None = None, **options: Unpack[keywords.DiffKeywords]) -> runs.Diff:
        """Show what a job printed that another did not, by default its last good run, and which files differ."""
        return self._ask(requests.DiffQuery, runs.Diff, options, job=job, other=other)

    def logs(self, job: str, **options: Unpack[keywords.ReadKeywords]) -> pages.Page:
        """Read the last 100 lines, or a page forward from a line or a cursor."""
        return self._ask(requests.Read, pages.Page, options, job=job)

    def screen(self, job: str, **options: Unpack[keywords.ScopeKeywords]) -> pages.Screen:
        """Show a job's terminal as a person would see it."""
        return self._ask(requests.ScreenQuery, pages.Screen, options, job=job)

    @overload
    def search(
        self,
        pattern: str | None = None,
        job: Several = None,
        *,
        group_by: str,
        **options: Unpack[keywords.SearchKeywords],
    ) -> searches.Groups: ...
    @overload
    def search(
        self,
        pattern: str | None = None,
        job: Several = None,
        *,
        count: Literal[True],
        **options: Unpack[keywords.SearchKeywords],
    ) -> searches.Count: ...
    @overload
    def search(
        self, pattern: str | None = None, job: Several = None, **options: Unpack[keywords.SearchKeywords]
    ) -> searches.SearchResult: ...
    def search(
        self, pattern: str | None = None, job: Several = None, **options: Any
    ) -> searches.SearchResult | searches.Count | searches.Groups:
        """Find matching lines, newest job first. With `count=True` or `group_by`, count them instead."""
        session, arguments = self._split(options, pattern=pattern, job=job)
        request = requests.Search(arguments)
        if request.group_by:
            return session.ask(request, searches.Groups)
        return session.ask(request, searches.Count) if request.count else session.ask(request, searches.SearchResult)

    def job(self, job: str, **options: Unpack[keywords.ShowKeywords]) -> Job:
        """Look up one job as it stands now, without the cost of `status`."""
        return self._look_up(requests.Show, options, job=job)

    def job_of(self, pid: int) -> Job:
        """Find the job whose process tree holds this PID now."""
        return self._look_up(requests.Owner, {}, pid=pid)

    @overload
    def iter_output(
        self,
        job: str,
        stream: StreamName | None = None,
        attempt: int | None = None,
        raw: Literal[False] = False,
        follow: bool = False,
        *,
        on_gap: OnGap | None = None,
        **options: Unpack[keywords.OutputKeywords],
    ) -> Iterator[str]: ...
    @overload
    def iter_output(
        self,
        job: str,
        stream: StreamName | None = None,
        attempt: int | None = None,
        *,
        raw: Literal[True],
        follow: bool = False,
        on_gap: OnGap | None = None,
        **options: Unpack[keywords.OutputKeywords],
    ) -> Iterator[bytes]: ...
    @overload
    def iter_output(
        self,
        job: str,
        stream: StreamName | None = None,
        attempt: int | None = None,
        raw: bool = False,
        follow: bool = False,
        *,
        on_gap: OnGap | None = None,
        **options: Unpack[keywords.OutputKeywords],
    ) -> Iterator[Any]: ...
    def iter_output(
        self,
        job: str,
        stream: StreamName | None = None,
        attempt: int | None = None,
        raw: bool = False,
        follow: bool = False,
        *,
        on_gap: OnGap | None = None,
        **options: Any,
    ) -> Iterator[Any]:
        """Yield all output: clean `str`, or with `raw` exact `bytes`. A gap is a warning, or goes to `on_gap`."""
        from prockeep.client.streams.following import Follower, warn_of_gap

        follower = Follower(*self._split(options, job=job, stream=stream, attempt=attempt), on_gap or warn_of_gap)
        return (data for _, data in follower.raw(follow)) if raw else follower.clean(follow)

    def iter_lines(
        self,
        job: Several = None,
        *,
        follow: bool = False,
        raw: bool = False,
        styles: bool = False,
        on_gap: OnGap | None = None,
        **options: Unpack[keywords.LinesKeywords],
    ) -> Iterator[pages.Line]:
        """Yield whole lines of some jobs, or of the workspace, merged by time. `raw` keeps newlines and escapes."""
        from prockeep.client.streams.following import warn_of_gap
        from prockeep.client.streams.merging import merged_lines

        jobs = requests.Selecting({"job": job}).job
        session, arguments = self._split(options)
        return merged_lines(session, jobs, arguments, follow, raw, styles, on_gap or warn_of_gap)

    def iter_events(
        self, job: str | None = None, **options: Unpack[keywords.EventsKeywords]
    ) -> Iterator[listings.Event]:
        """Yield events as they come; for one job, until it ends."""
        from prockeep.client.streams.merging import followed_events

        return followed_events(*self._split(options, job=job))

    def iter_changes(self, max_wait: float | None = None) -> Iterator[list[str] | None]:
        """Yield the ids of jobs whose state or output has changed. None, as at first, means that any may have."""
        from prockeep.model.transfers import Changed

        token = None
        while True:
            request = requests.Changes({"after": token, "max_wait": max_wait})
            changed = self._session.call(request, Changed, is_continuing=token is not None)
            token = changed.token
            yield changed.jobs

    def iter_terminal(self, job: str, **options: Unpack[keywords.ScopeKeywords]) -> Iterator[pages.TerminalUpdate]:
        """Yield the bytes that keep a terminal emulator in step with a job's screen, until the job ends."""
        from prockeep.client.streams.attaching import terminal_updates

        session, arguments = self._split(options, job=job)
        return terminal_updates(session, requests.Redraw(arguments))

    def character_widths(self) -> list[tuple[int, int]]:
        """Say how many columns a job's terminal gives each character: pairs of a first code point and a width."""
        from prockeep.terminal.widths import character_widths

        return character_widths()

    def attach(
        self, job: str, *, detach_key: str = "ctrl-]", from_start: bool = False, unmasked: bool = False
    ) -> replies.OneJob:
        """Join this terminal to the job's, until the detach key or the job's end. `unmasked` shows secrets."""
        from prockeep.client.streams.attaching import attach

        key = kinds.parsed("detach_key", kinds.TEXT, detach_key)
        return replies.OneJob(attach(self._session, job, key, from_start, unmasked))

    def export(self, file: Path, job: Several = None, **options: Unpack[keywords.ExportKeywords]) -> admin.Exported:
        """Write some jobs, or the workspace's, to one file."""
        from prockeep.client.admin.export import export

        session, arguments = self._split(options, job=job)
        return export(session, kinds.parsed("file", kinds.PATH, file), requests.Export(arguments))

    def redact(self, value: str | bytes | None = None, **options: Unpack[keywords.RedactKeywords]) -> admin.Redacted:
        """Overwrite a secret, or with `detect` all known token shapes, in the stored history of every workspace."""
        from prockeep.client.admin.redact import redact

        session, arguments = self._split(options, value=value)
        return redact(session, requests.Redact(arguments))

    def prune(self, **options: Unpack[keywords.PruneKeywords]) -> admin.Pruned:
        """Apply retention now."""
        return self._ask(requests.Prune, admin.Pruned, options)

    def daemon(self, action: DaemonAction = "status", *, resume: bool = False) -> admin.Daemon:
        """Describe, `start` or `stop` the supervisor. With `run`, this process becomes it, and never returns."""
        from prockeep.client.admin import supervisor

        kinds.parsed("action", kinds.choice(*get_args(DaemonAction)), action)
        if action == "run":
            supervisor.daemon_run(self._session, resume)
        if action == "start":
            return supervisor.daemon_start(self._session, resume)
        if action == "stop":
            return supervisor.daemon_stop(self._session)
        return supervisor.daemon_status(self._session)

    def fleet_status(self) -> admin.FleetStatus:
        """Say how far shipping lags, what it has lost, and its last error."""
        return self._session.call(requests.FleetStatusRequest({}), admin.FleetStatus)

    def fleet_hosts(self) -> admin.Hosts:
        """List the hosts that have sent jobs to the fleet's OpenSearch."""
        return self._session.asking(requests.FleetScope({"fleet": True})).call(requests.HostsQuery({}), admin.Hosts)

    def fleet_flush(self, **options: Unpack[keywords.FleetFlushKeywords]) -> admin.FleetStatus:
        """Wait until all that has happened so far is delivered. If it cannot be, the error is `not_delivered`."""
        session, arguments = self._split(options)
        return session.call(requests.FleetFlush(arguments), admin.FleetStatus)

    def repair(self) -> admin.Repaired:
        """Replace a damaged database with what can be saved of it. Live jobs stay in hand."""
        from prockeep.client.admin.supervisor import repair

        return repair(self._session)

    def setup(self, client: keywords.McpClientName, **options: Unpack[keywords.SetupKeywords]) -> admin.Registered:
        """Add the MCP server to a client's configuration; also add or remove its hooks."""
        from prockeep.client.setup.register import set_up

        session, arguments = self._split(options, client=client)
        return set_up(requests.Setup(arguments), session.workspace, session.home)

    def doctor(self) -> admin.Checkup:
        """Check the installation."""
        from prockeep.client.admin.doctor import examine

        return examine(self._session)
