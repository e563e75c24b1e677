"""Each operation's arguments, defaults and help."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from prockeep.model import limits
from prockeep.model import options as kinds
from prockeep.model.caller import Lending
from prockeep.model.errors import bad_argument
from prockeep.model.job_options import JobOptions
from prockeep.model.keys import key_bytes
from prockeep.model.limits import DEFAULT_GRACE_S
from prockeep.model.options import Arguments, Offered, choice, integer, option, required
from prockeep.model.wire import from_json

DEFAULT_MAX_CHARS = 8000
DEFAULT_TAIL = 100
NOW, START = "now", "start"  # as cursors, the end and the start of any job's output

_COUNT = integer(0, 1 << 53)
_POSITION = integer(1, 1 << 53)
_CHARS = integer(1, limits.MAX_REPLY_CHARS)
_LIMIT = integer(1, limits.MAX_LISTED)
_LENDING = kinds.Kind("", "object", lambda value: value if isinstance(value, Lending) else from_json(Lending, value))
_TESTS = kinds.Kind(
    "TEXT", "string", lambda value: "" if str(value).lower() == "true" else kinds.INPUT.parse(value), "str | bool"
)
_JOB_HELP = "An id such as j7, a name, or pid:N"
HOOKED_CLIENTS = ("claude-code", "codex", "gemini", "opencode")
WOKEN_CLIENTS = HOOKED_CLIENTS[:2]
_NONE: list[str] = []


class Request(Arguments):
    op: ClassVar[str]
    inherits: ClassVar[bool] = False  # the caller's environment goes with it

    @classmethod
    def from_wire(cls, arguments: Mapping[str, Any]) -> Self:
        """Check arguments that have come as JSON."""
        binary = [name for name, each in cls.options.items() if each.kind is kinds.BYTES and name in arguments]
        try:
            return cls({**arguments, **{name: from_json(bytes, arguments[name]) for name in binary}})
        except (ValueError, TypeError):
            raise bad_argument(f"{', '.join(binary)} is not Base64", "use prockeep's own client") from None


class AboutJob(Request):
    job = required(kinds.JOB, _JOB_HELP)


class Scoped(Request):
    """A request about one workspace. With `everywhere` it covers all, and the client sends no workspace."""

    everywhere = option(kinds.FLAG, "Cover every workspace", False)


class Budgeted(Request):
    max_chars = option(_CHARS, "The most text to return", None)
    max_bytes = option(
        _CHARS, "Measure the text as JSON instead, and return this many bytes at most", None, Offered.PYTHON
    )
    brief = option(kinds.FLAG, "The answer is for the brief form", False, Offered.NOWHERE)


class Digestible(Budgeted):
    digest = option(kinds.FLAG, "Only the lines that explain the outcome", False)


class Waiting(Digestible):
    until = option(kinds.TEXT, "Return when a line matches this regex", None)
    until_port = option(kinds.PORT, "Return when the job listens on this port", None)
    until_input = option(kinds.FLAG, "Return when the job waits for input", None)
    until_ready = option(kinds.FLAG, "Return when the service is ready", False)
    quiet = option(kinds.DURATION, "Return after this long without output", None)
    idle = option(kinds.DURATION, "Return after this long without output or computing", None)
    max_wait = option(kinds.DURATION, "Return after this long; the job runs on", None)
    cursor = option(kinds.CURSOR, "Start here: now, start, or an earlier reply's cursor", None)

    @property
    def needs_only_outcome(self) -> bool:
        """Whether the caller gets the job's output in another way, and so needs no account of it."""
        return False

    @property
    def has_condition(self) -> bool:
        is_timed = self.quiet is not None or self.idle is not None
        return is_timed or bool(self.until or self.until_port or self.until_input or self.until_ready)


class Launch(JobOptions, Waiting):
    inherits = True


class Start(Launch):
    op = "start"
    stdin_open = option(kinds.FLAG, "Keep stdin open for send", True)


class WithJson(Request):
    """Asks for the JSON value in stdout. Between client and supervisor, `schema` and `parsed_json` are JSON text."""

    extract_json = option(kinds.FLAG, "Find the JSON value in stdout", False)
    schema = option(kinds.SCHEMA, "A JSON Schema for that value, inline or a path", None)
    in_flight = option(kinds.FLAG, "The reply is for the run's own caller, and so unmasked", False, Offered.NOWHERE)
    json_in_budget = option(kinds.FLAG, "The value counts towards max_bytes", False, Offered.NOWHERE)

    @property
    def wants_json(self) -> bool:
        return self.extract_json or self.schema is not None


class Run(WithJson, Launch):
    op = "run"
    stdin = option(kinds.BYTES, "Text for the job's stdin, which is then closed", b"")
    lending = option(_LENDING, "How the caller lends its descriptors", None, Offered.NOWHERE)
    stdin_streamed = option(kinds.FLAG, "The caller has a stdin from which input may come", False, Offered.NOWHERE)
    linger = option(kinds.DURATION, "Give a new job this long to end, before any wait", 0.0, Offered.NOWHERE)

    @property
    def needs_only_outcome(self) -> bool:
        return bool(self.lending and self.lending.has_output)

    @property
    def wants_exact_json(self) -> bool:
        """Whether the value is for a program, and so must not depend on what the history has kept."""
        return self.wants_json and self.in_flight and not self.json_in_budget

    def check(self) -> None:
        super().check()
        hint = "pipe it to `prockeep run`, or pass a file object"
        limits.check_size("stdin in bytes", len(self.stdin), limits.MAX_STDIN_BYTES, hint)


class Wait(AboutJob, Waiting):
    op = "wait"


class WaitForMany(Waiting):
    op = "wait_for_many"
    jobs = option(kinds.JOBS, "Several jobs, in place of job", _NONE)
    return_when = option(choice("first", "first_failure", "all"), "For several jobs. Default: first", None)

    def check(self) -> None:
        if not self.jobs and self.idle is None:
            raise bad_argument("say which jobs to wait for", "give a job; or `idle`, which covers the live services")
        if len(self.jobs) != 1 and self.cursor not in (None, NOW, START):
            raise bad_argument("a cursor belongs to one job", "give now or start, or wait for that job alone")
        limits.check_size("the number of jobs", len(self.jobs), limits.MAX_AWAITED_JOBS, "wait for them in parts")


class FinishRun(Wait, WithJson):
    """The second half of a `run` whose caller streams its input or output."""

    op = "finish_run"
    has_output = option(kinds.FLAG, "The caller needs only the outcome", False, Offered.NOWHERE)

    @property
    def needs_only_outcome(self) -> bool:
        return self.has_output


class FindJson(Request):
    """Finds the JSON value in text that the caller brings, where the stored output lacks some of it."""

    op = "find_json"
    text = option(kinds.INPUT, "A job's clean stdout", "")
    schema = option(kinds.TEXT, "A JSON Schema, as JSON text", None)


class CheckSchema(Request):
    op = "check_schema"
    schema = required(kinds.TEXT, "A JSON Schema, as JSON text")


class Restart(AboutJob, Waiting, Scoped):
    op = "restart"
    inherits = True
    fresh_env = option(kinds.FLAG, "Give a live job the caller's environment", False)


class Send(AboutJob, Waiting):
    op = "send"
    text = option(kinds.BYTES, "What to type", None)
    newline = option(kinds.FLAG, "Press Enter after the text", True)
    keys = option(kinds.WORDS, "Keys to press after the text: ctrl-c, enter, up, tab, escape, f1, …", _NONE)
    eof = option(kinds.FLAG, "Then send end of file", False)
    secret = option(kinds.FLAG, "The text is a password: keep it out of the log", False)
    max_wait = option(kinds.DURATION, "Return after this long; the job runs on", 10.0)

    def check(self) -> None:
        for key in self.keys:
            key_bytes(key)
        if self.text is None and not (self.keys or self.eof):
            raise bad_argument("there is nothing to send", "give text, `keys` or `eof`; empty text presses Enter")


class Feed(AboutJob):
    """Bytes for a job's input, exactly as they are. It waits for the job to start, and for room."""

    op = "feed"
    data = option(kinds.BYTES, "The bytes", b"")
    eof = option(kinds.FLAG, "Then send end of file", False)
    attempt = option(_POSITION, "Refuse once this attempt is over", None)
    max_wait = option(kinds.DURATION, "Refuse, with nothing written, after waiting this long", None)


class Selecting(Scoped):
    job = option(kinds.JOBS, _JOB_HELP, _NONE)


class Stop(Selecting):
    op = "stop"
    all = option(kinds.FLAG, "Every live job", False)
    abandoned = option(kinds.FLAG, "Every job whose agent or folder is gone", False)
    signal = option(kinds.SIGNAL, "The first signal; by default the job's own, or TERM", None)
    grace = option(kinds.DURATION, "Time before KILL, in place of the job's stop_grace", DEFAULT_GRACE_S)

    def check(self) -> None:
        if bool(self.job) + self.all + self.abandoned != 1:
            raise bad_argument("say which jobs to stop", "give either a job, `all` or `abandoned`")


class Remove(Selecting):
    op = "remove"
    ended = option(kinds.FLAG, "Every ended job", False)
    force = option(kinds.FLAG, "Stop a live job first", False)

    def check(self) -> None:
        if bool(self.job) == self.ended:
            raise bad_argument("say which jobs to remove", "give a job; or, to `rm`, `ended` in its place")


class Signal(AboutJob, Scoped):
    op = "signal"
    signal = required(kinds.SIGNAL, "A signal, such as HUP")
    main = option(kinds.FLAG, "Only the main process, not its whole tree", False)


class Resize(AboutJob):
    op = "resize"
    rows = option(kinds.SIDE, "Terminal height", None)
    cols = option(kinds.SIDE, "Terminal width", None)

    def check(self) -> None:
        if not (self.rows or self.cols):
            raise bad_argument("no size was given", "give `rows`, `cols` or both")


class Services(Request):
    names = option(kinds.WORDS, "Services; all by default", _NONE)


class Up(Services):
    op = "up"
    inherits = True
    max_wait = option(kinds.DURATION, "Return after this long; the services go on starting", None)


class Down(Services):
    op = "down"


class Resume(Request):
    op = "resume"
    inherits = True


class Prune(Request):
    op = "prune"
    dry_run = option(kinds.FLAG, "Only say what would go", False)


class DaemonStatus(Request):
    op = "daemon_status"


class DaemonStart(Request):
    op = "daemon_start"


class DaemonStop(Request):
    op = "daemon_stop"


class DaemonYield(Request):
    """Asks the supervisor to leave as a crashed one would, so that waiting calls go on with the next."""

    op = "daemon_yield"


class FleetStatusRequest(Request):
    op = "fleet_status"


class FleetFlush(Request):
    op = "fleet_flush"
    inherits = True  # for its credentials
    max_wait = option(kinds.DURATION, "Give up after this long; by default, after a minute without progress", None)


class HostsQuery(Request):
    op = "hosts"


class FleetScope(Arguments):
    """Where a query is answered. The client acts on these, and sends neither."""

    fleet = option(kinds.FLAG, "Ask the fleet's OpenSearch, where a job is HOST/j7", False)
    host = option(kinds.TEXT, "With fleet: only this host's jobs", None)


class Changes(Request):
    """Waits until a job's state or output has changed."""

    op = "changes"
    job = option(kinds.JOB, "Only this job", None)
    after = option(kinds.TEXT, "The token of the last answer", None)
    max_wait = option(kinds.DURATION, "Return after this long", None)


class AskNotices(Request):
    op = "notices"
    wait = option(kinds.FLAG, "Block until there is one", False)
    max_wait = option(kinds.DURATION, "Wait this long at most", None)
    as_hint = option(kinds.FLAG, "For a wake-up that may be lost: they also come with a reply", False, Offered.PYTHON)


class Retract(Request):
    """Says that the answer to an earlier call has not reached its reader."""

    op = "retract"
    call = required(kinds.TEXT, "The id of that call")


class Query(Scoped):
    """A request that a database alone can answer."""


class Timed(Query):
    since = option(kinds.TIME, "Not before this time: ISO 8601, or an age such as 10m", None)
    until_time = option(kinds.TIME, "Not after this time", None)


class Ps(Query):
    op = "ps"
    all = option(kinds.FLAG, "Add ended jobs", False)
    recent = option(_COUNT, "Add this many of the jobs that ended last", 0)


class BriefingQuery(Ps):
    op = "briefing"
    recent = option(_COUNT, "Add this many of the jobs that ended last", 10)
    failures = option(_COUNT, "List this many unfixed failures; 0 saves the search for them", 20, Offered.PYTHON)
    routine = option(kinds.FLAG, "Count an agent's routine commands among the recent jobs", True, Offered.PYTHON)


class History(Timed):
    op = "history"
    name = option(kinds.TEXT, "Only jobs of this name", None)
    owner = option(kinds.TEXT, "Only jobs with this tag", None)
    failed = option(kinds.FLAG, "Only jobs that failed", False)
    crashed = option(kinds.FLAG, "Only jobs that failed at any time, even if they healed", False)
    before = option(kinds.JOB, "Only jobs older than this one: the next page", None)
    limit = option(_LIMIT, "The most jobs to list", 50)


class TestsQuery(Query):
    __test__ = False  # for pytest

    op = "tests"
    tests = option(_TESTS, "List failed tests, and when each broke: true, or a part of an id", None)
    limit = option(_LIMIT, "The most tests to list", 50)
    runs = option(_COUNT, "Add how each test fared in this many of its last runs", 0, Offered.PYTHON)


class ConversationsQuery(Query):
    op = "conversations"
    limit = option(_LIMIT, "The most conversations to list", 50)


class Printers(Timed):
    """The jobs that may have output to merge: the active ones, and then those that printed last."""

    op = "printers"
    stream = option(choice("stdout", "stderr"), "Only jobs that printed on this stream", None)
    limit = option(_POSITION, "The most ended jobs to list", None)


class EventsQuery(Query):
    op = "events"
    job = option(kinds.JOB, _JOB_HELP, None)
    after = option(_COUNT, "Page forward from this event id; without it, the latest", None)
    limit = option(_LIMIT, "The most events to list", 1000)


class Show(Query, AboutJob):
    op = "show"


class Explaining(Query, AboutJob, Digestible):
    causes = option(_COUNT, "Add this many causes of failures; of a long log, only `why` does", 0, Offered.PYTHON)


class StatusQuery(Explaining):
    op = "status"


class WhyQuery(Explaining):
    op = "why"


class UsageQuery(Query, AboutJob):
    op = "usage"


class StacksQuery(AboutJob, Budgeted):
    op = "stacks"
    inherits = True  # the tools run as its caller's own would


class AttemptsQuery(Query, AboutJob):
    op = "attempts"


class ScreenQuery(Query, AboutJob):
    op = "screen"


class Redraw(Query, AboutJob):
    """The escape sequences that draw a job's screen on a real terminal."""

    op = "redraw"


class Owner(Request):
    """Finds the job whose process tree holds a PID."""

    op = "owner"
    pid = required(_POSITION, "A process id")


class Part(Timed, AboutJob):
    """A part of one job's output."""

    tail = option(_COUNT, "The last N lines", None)
    from_line = option(_POSITION, "Read forward from this line", None)
    cursor = option(kinds.CURSOR, "Read forward from an earlier reply", None)
    stream = option(choice("stdout", "stderr"), "Only this stream", None)
    attempt = option(_POSITION, "Only this attempt", None)

    def check(self) -> None:
        if self.from_line and self.cursor:
            raise bad_argument("from_line and cursor do not go together", "keep one of them")


class Read(Part, Digestible):
    op = "read"
    timestamps = option(kinds.FLAG, "Begin each line with its time", False)

    def check(self) -> None:
        super().check()
        if self.digest and self.timestamps:
            raise bad_argument("digest and timestamps do not go together", "keep one of them")


class DiffQuery(Query, AboutJob, Budgeted):
    op = "diff"
    other = option(kinds.JOB, "The run to compare with; by default the last good one", None)


class Output(Part):
    """Exact pieces, for readers that take everything."""

    op = "output"
    offset = option(_COUNT, "Go on from this offset", None)
    max_lines = option(_POSITION, "Stop after this many lines", None)
    in_flight = option(kinds.FLAG, "They are for a run's own caller, which needs their labels", False, Offered.NOWHERE)


class Search(Timed, Selecting, Budgeted):
    op = "search"
    pattern = option(kinds.INPUT, "What to find", None)
    mode = option(choice("literal", "regex", "glob"), "A glob must match the whole line", "literal")
    ignore_case = option(kinds.FLAG, "Ignore case", False)
    context = option(integer(0, 100), "Lines to show around each match", 0)
    stream = option(choice("stdout", "stderr"), "Only this stream", None)
    limit = option(_LIMIT, "The most matches to return", 50)
    cursor = option(kinds.CURSOR, "From an earlier search: its next page", None)
    where = option(kinds.CONDITIONS, "Filter JSON and logfmt lines, as status>=500; also = != < > <= ~ and a.b", _NONE)
    count = option(kinds.FLAG, "Only count the lines", False)
    group_by = option(kinds.FIELD, "Count the lines by this field, or by their shape with `template`", None)

    @property
    def is_tally(self) -> bool:
        return self.count or self.group_by is not None

    def check(self) -> None:
        if self.pattern is None and not (self.where or self.is_tally):
            raise bad_argument(
                "pattern is missing or empty", "give the text to find, or `where`, `count` or `group_by`"
            )
        if self.is_tally and (self.cursor or self.context):
            raise bad_argument("a count has no pages and no context", "leave out `cursor` and `context`")


class Export(Selecting):
    format = option(choice("db", "jsonl", "text"), "Default: db, for --db; or by .jsonl, .txt or .log", "db")
    force = option(kinds.FLAG, "Overwrite the file", False)
    redact = option(kinds.FLAG, "Redact every job of the copy, also of any value on stdin", False)
    value = option(kinds.INPUT, "With redact: a secret to take out as well", None, Offered.PYTHON)

    def check(self) -> None:
        if self.value is not None and not self.redact:
            raise bad_argument("value goes with redact", "pass redact too")


class Redact(Request):
    value = option(kinds.INPUT, "The secret, or text such as a .env that holds some", None, Offered.PYTHON)
    detect = option(kinds.FLAG, "Take out all that masking would", False)
    dry_run = option(kinds.FLAG, "Only say what would change", False)


class Setup(Request):
    client = required(
        choice("claude-code", "claude-desktop", "codex", "cursor", "gemini", "opencode", "vscode"), "An MCP client"
    )
    dry_run = option(kinds.FLAG, "Print the new configuration, and change nothing", False)
    hook = option(kinds.FLAG, "For claude-code or codex: also add a hook that wakes the agent for a notice", False)
    shell = option(kinds.FLAG, "Also add hooks that record and explain the commands of the agent's own shell", False)
    remove_hook = option(kinds.FLAG, "Only take all of prockeep's hooks out again", False)

    def check(self) -> None:
        if (self.hook or self.shell) and self.remove_hook:
            raise bad_argument(
                f"{'hook' if self.hook else 'shell'} and remove_hook do not go together", "keep one of them"
            )
        if (self.hook or self.shell or self.remove_hook) and self.client not in HOOKED_CLIENTS:
            raise bad_argument(f"there is no hook for {self.client}", "leave it out: notices come with every reply")
        if self.hook and self.client not in WOKEN_CLIENTS:
            raise bad_argument(
                f"there is no hook that wakes {self.client}", "leave it out: notices come with every reply"
            )


class ShellHook(Request):
    """Passes on what an agent's client has told its hook. A hook of any build may send it: only add fields."""

    op = "shell_hook"
    client = required(choice(*HOOKED_CLIENTS), "Whose hook it is")
    payload = required(kinds.Kind("", "object", lambda value: value, is_private=True), "As the client gave it")
    max_wait = option(kinds.DURATION, "The time that the hook has", None)


class Look(Request):
    screen = option(kinds.FLAG, "The rendered terminal, in place of the log", False)
    diff = option(kinds.FLAG, "Only what the last good run did not print, and the files changed since", False)


class Inspect(Request):
    usage = option(kinds.FLAG, "With job: its CPU and memory over time", False)
    stacks = option(kinds.FLAG, "With job: where its threads are, if it hangs", False)


class Manage(Request):
    action = required(choice("restart", "remove", "signal", "resize", "up", "down"), "What to do")


def _with_descendants(kind: type[Request]) -> list[type[Request]]:
    return [kind, *(each for child in kind.__subclasses__() for each in _with_descendants(child))]


BY_OP = {kind.op: kind for kind in _with_descendants(Request) if "op" in vars(kind)}
