"""How servers and watchers print an error, and how they say that they have reloaded. This file is only data.

A false alarm costs more than a miss. So a passage counts for its shape, such as a stack or a level in its usual
column, and never for a word in it.
"""

from prockeep.findings.finding import FindingKind
from prockeep.findings.formats import (
    FILE_AND_LINE,
    JAVA_FRAME,
    JS_FRAME,
    PYTHON_FRAME,
    TOOLS,
    Format,
    Proof,
    ToolOutput,
)

LOG_LINE, RECORD = "log line", "JSON, logfmt"

LEVEL_KEYS = r"level|lvl|severity|levelname|level_?name|log\.level|log_?level|@level|@l"
ERROR_LEVELS = r"err|error|fatal|crit|critical|d?panic|severe|alert|emerg|emergency|50|60"  # the numbers are pino's
MESSAGE_KEYS = ("msg", "message", "event", "@m", "@message")
CAUSE_KEYS = ("error", "err", "error.message", "message")
STACK_KEYS = ("stack", "exception", "exc_info", "traceback", "stack_trace", "stacktrace", "error.stack_trace")


def _error(opens: str, body: str = "", messages: tuple[str, ...] = (), places: tuple[str, ...] = ()) -> Format:
    return Format(FindingKind.ERROR, opens, body, messages=messages, places=places)


_DETAILS = r"(?:(?:  |\t|> ).*\n|\n(?=  |> ))*+"  # Next.js puts one space before each of its own lines

_TRACEBACK = r"Traceback \(most recent call last\):$"
_EXCEPTION = r"(?![A-Z]+:)[A-Za-z_][\w.<>]*(?::.*)?$"
# Another thread may get a line in between two frames. A group of exceptions ends in a rule, with no line after that.
_FRAMES = rf"(?:  .*\n|.*\n(?=  File | +\| ))*+(?:(?<!-\n){_EXCEPTION}\n)?"
_CHAINED = (
    rf"(?:(?:(?:(?!.*{_TRACEBACK}).*\n){{,40}}?(?:During handling of the above|The above exception was).*\n|(?<=:\n))"
    rf"\n.*{_TRACEBACK}\n{_FRAMES})*+"
)
_PYTHON = Format(
    FindingKind.ERROR,
    rf"^(?:.*[\s:])?{_TRACEBACK}",
    _FRAMES + _CHAINED,
    messages=(rf"^(?: +\| )?(?:[\w.<>]+\.)?(?P<message>{_EXCEPTION})",),
    places=(PYTHON_FRAME,),
    ends_with_cause=True,
)

_THROWN = r"[\w.$]*(?:Error|Exception)(?: \[\w+\])?"
_THROWS = rf"^(?:.*?[\s\[])??(?P<message>{_THROWN}(?:: .*)?)$"
_REST_OF_MESSAGE = rf"(?:(?![ \t]+at |.*{_THROWN}: ).*\n){{,8}}+"
_VITE = (
    r"^(?:.*\[vite\] )?(?:\(\w+\) )?"
    r"(?:Internal server error|Pre-transform error|Error when evaluating SSR module \S+): "
)

# What a logger puts before the level: a time, a zone, an id, anything in brackets, or a name between dashes.
_COLUMNS = r"""(?:(?:[\d(][^\s"]*|\[[^\]"]*\]|[-|]|- \S+ -|[A-Z][A-Z]?[A-Z]?T|UTC|[AP]M|\+\d+|\w+@\w+|[EF],)\s+){0,8}"""
_LEVEL = r"(?:ERROR|FATAL|CRITICAL|PANIC|SEVERE)"

SERVERS = {
    "Python": ToolOutput(
        [
            _PYTHON._replace(opens="^Exception ignored ", body=rf"{_TRACEBACK}\n{_FRAMES}", proof=Proof.OUTPUT),
            _PYTHON,
            _error(
                r'^  File "(?P<file>[^"]+)", line (?P<line>\d+)$', r"(?:    .*\n)*+(?P<message>\w+Error: .*)\n"
            ),  # a script that does not compile has no traceback
        ]
    ),
    "Vite": ToolOutput(
        [
            _error(
                rf"{_VITE}Transform failed with \d+ errors?:$",
                rf"\n?{FILE_AND_LINE}:\d+: ERROR: (?P<message>.+)\n(?:\S+: ERROR: .*\n)*+{_DETAILS}",
            ),
            _error(rf"{_VITE}(?P<message>.+)", _DETAILS, places=(rf"^  File: {FILE_AND_LINE}",)),
        ]
    ),
    "Next.js": ToolOutput(
        [
            _error(
                r"^ ?⨯ (?P<file>\./\S+?)(?::(?P<line>\d+):\d+)?$",
                r"(?:(?! ?[⨯✓○] | [A-Z]+ /).*\n){,60}+",
                messages=(r"\A\s*(?:Error: +[x×] )?(?P<message>.+)",),
                places=(rf"[-─]\[{FILE_AND_LINE}",),
            )
        ]
    ),
    "webpack, esbuild": ToolOutput(
        [
            _error(
                r"^ERROR in (?P<file>\S+?)(?:[ :](?P<line>\d+):[\d-]+)?$",
                r"(?:.+\n){1,30}+",
                messages=(r"\A(?:Module build failed.*\n)?(?P<message>.+)",),
            ),
            _error(r"^[✘X] \[ERROR\] (?P<message>.+)", _DETAILS, places=(rf"^ +{FILE_AND_LINE}:\d+:$",)),
        ]
    ),
    "Java": ToolOutput(
        [
            _error(
                _THROWS,
                _REST_OF_MESSAGE + r"\tat .*\n(?:(?:\t|Caused by: ).*\n)*+",
                places=(JAVA_FRAME,),
            )
        ]
    ),
    "JavaScript": ToolOutput(
        [
            _error(  # what nothing has caught, below its line of source
                r"^(?:file://)?(?P<file>/\S+\.[cm]?[jt]sx?):(?P<line>\d+)$",
                rf".*\n\s*\^+\n\n?(?P<message>{_THROWN}(?:: .*)?)\n{_REST_OF_MESSAGE} +at .*\n{_DETAILS}",
                places=(JS_FRAME,),
            ),
            _error(_THROWS, _REST_OF_MESSAGE + r" +at .*\n" + _DETAILS, places=(JS_FRAME,)),
            _error(rf"^ ?⨯ \[?(?P<message>{_THROWN}: .+)", _DETAILS),
        ]
    ),
    "Ruby": ToolOutput(
        [
            _error(  # as Rails logs it
                r"^(?P<message>[A-Z][\w:]+ \(.+?):?$",
                r"(?:(?!\S+:\d+:in ).*\n){,12}+(?:\S+:\d+:in .*\n)++",
                places=(rf"^{FILE_AND_LINE}:in ",),
            ),
            _error(rf"^{FILE_AND_LINE}:in [`'].*?': (?P<message>.+ \([\w:]+\))$", r"(?:\tfrom .*\n)*+"),
        ]
    ),
    "Rust": ToolOutput(
        [
            _error(rf"^thread '.*'.* panicked at {FILE_AND_LINE}:\d+:$", r"(?P<message>.+)\n"),
            _error(rf"^thread '.*' panicked at '(?P<message>.*)', {FILE_AND_LINE}:\d+$"),
        ]
    ),
    "Go": ToolOutput(
        [
            _error(
                r"^.*http: (?P<message>panic serving .+)",
                r"goroutine \d+ \[.*\n(?:.*\n\t.*\n)*+",
                places=(rf"^\t(?!\S+/src/net/http/){FILE_AND_LINE}",),
            )
        ]
    ),
    "Redis": ToolOutput(
        [  # it marks warnings and errors alike
            _error(
                r"^\d+:[MCSX] \d+ \w+ \d+ [\d:.]+ # "
                r"(?P<message>(?:Failed opening|Error |Fatal |Can't |Write error|Background .* error|Out Of Memory).*)"
            )
        ]
    ),
}
LOGGERS = {
    RECORD: ToolOutput(
        [
            _error(rf'^(?P<message>\{{.*"(?i:{LEVEL_KEYS})": ?(?:"(?i:{ERROR_LEVELS})"|[56]0\b).*)'),
            _error(rf'^(?P<message>(?:[\w.]+=.* )?(?:{LEVEL_KEYS})="?(?i:{ERROR_LEVELS})"?(?: .*)?)$'),
        ]
    ),
    LOG_LINE: ToolOutput(
        [
            _error(rf"^{_COLUMNS}(?P<message>(?:{_LEVEL}(?::|\s)|\[(?:{_LEVEL}|error|crit|emerg) *\]) *\S.*)"),
            _error(rf"^\[[\d :,-]+ (?P<message>{_LEVEL}/\S+\] .+)"),  # Celery's
            _error(r"^(?P<message>error TS\d+: .+)"),
        ]
    ),
}
# When vitest runs one file again, it only lists the failures of the others.
_LISTED_BY_VITEST = [
    Format(FindingKind.TEST, r"^ +× (?P<name>.+?)(?: \d+ms)?$", r"(?: +→ (?P<message>.*)\n)?", proof=Proof.LISTING),
    Format(FindingKind.ERROR, r"^ ❯ (?P<name>\S+) \(0 test\)", proof=Proof.LISTING),
]
_OF_RUNS = {name: tool for name, tool in TOOLS.items() if name != "any"}
FORMATS = SERVERS | _OF_RUNS | {"vitest": ToolOutput([*TOOLS["vitest"].formats, *_LISTED_BY_VITEST])} | LOGGERS

# What healthy servers print in the shape of an error. Each is sought in the first line, followed by the message.
HARMLESS = (
    r"(?i:deprecat)|^\W*\w*Warning\b",
    r"""^[^"']*?\b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|LOG)\b[^"'\n]*\b(?:ERROR|FATAL|CRITICAL)\b""",
    r"(?m:^(?:KeyboardInterrupt|SystemExit|GeneratorExit|CancelledError)\b)",  # at a reload
    r"Worker \(pid:\d+\) was sent SIG(?:TERM|HUP|INT)",
    r"(?m:^(?:Http404|PermissionDenied|ActionController::RoutingError|NotFoundError: Not Found)\b)",
    r"(?m:^(?:ClientDisconnect(?:ed)?|UnreadablePostError)\b)",
    r"open\(\) .* failed \(2: ",  # nginx's 404
    # PostgreSQL says these to `pg_isready`, and to clients that leave.
    r'FATAL: +(?:the database system is |(?:role|database) ".*" does not exist|terminating |connection to client lost)',
    r"ERROR: +canceling (?:autovacuum|statement due to user request)",
)
# These are harmless unless they have a place in the user's code.
HARMLESS_IN_LIBRARIES = (
    r"\b(?:BrokenPipeError|ConnectionResetError|ConnectionAbortedError|ECONNABORTED)\b",
    r"""(?:^|[\s=:("])404(?:$|[\s,)"}:])|favicon\.ico""",
)

# The same holds if their stack has this frame, by which Express refuses a request's body.
HARMLESS_FRAME = r"/node_modules/(?:body-parser|raw-body)/"

# After one of these lines, no earlier error is known to hold.
RELOADS = (
    r" changed, reloading\.$|Watching for file changes with \w+Reloader",  # Django
    r"(?:WatchFiles|StatReload) detected changes? in ",  # uvicorn
    r"\* Detected change in .*, reloading|Worker reloading: ",  # Flask and gunicorn
    r"restarting due to changes\.\.\.|^Restarting '|\[tsx\] .*Re(?:start|runn)ing",  # nodemon, node and tsx
    r"^\[Running[ :]|\b\d+ changes? detected$|Restarting due to \d+ class",  # watchexec, watchfiles and Spring
    r"\bserver restarted\.$| ✓ Compiled in ",  # Vite and Next.js
    r"(?:^|\s)RERUN  |=+ test session starts =+$",
    r"(?:^|\s)(?:Tests: +(?:\d+ (?:skipped|todo), )*\d+ passed, |=+ \d+ passed\b[^=e]*(?:\d+ skipped )?in [\d.]+s)",
)
# These speak only for some of a job's tools, since one job may run a bundler beside a server.
RELOADS_OF = {
    r"(?:\[vite\]|\((?:client|ssr)\)) (?:page reload|hmr update) ": ("Vite",),
    r" ✓ Compiled /": ("Next.js",),
    r"(?i:\bcompiled (?:successfully|with \d+ warning))|\[watch\] build started": ("webpack, esbuild",),
    r"File change detected\. Starting |Found 0 errors\. Watching ": ("tsc",),
    r"\* (?:DB saved on disk|Background saving terminated with success)": ("Redis",),
}

# A server may answer first, and print its error a moment later.
FORETELLS_ERROR = rf"""(?:HTTP/[\d.]+"?|(?:GET|POST|PUT|PATCH|DELETE) \S+) 500\b|{_TRACEBACK}|^  File "|{_THROWN}: """
