"""The keys of a service's table."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from prockeep.config.globs import check_globs
from prockeep.model import options as kinds
from prockeep.model.errors import ProckeepError
from prockeep.model.job_options import JobOptions
from prockeep.model.options import Arguments, BadOption, Kind, option, required
from prockeep.services.schedules.timetable import check_cron, check_zone
from prockeep.text.patterns import compile_pattern

AUTO, OWN, ANY = "auto", "own", "any"
NEEDS_PORT = 'set port = "auto" for this service'

_POLL_S = 1.0
_SHORTEST_INTERVAL_S = 0.1
_ANYTHING: Kind[Any] = Kind("", "object", lambda value: value)
_GOES_WITH = {
    **dict.fromkeys(("watch_ignore", "watch_debounce", "watch_poll"), ("watch",)),
    **dict.fromkeys(("timezone", "catch_up"), ("schedule", "every")),
}


def _text(check: Callable[[str], str]) -> Kind[str]:
    return Kind("TEXT", "string", lambda value: check(kinds.TEXT.parse(value)))


def _url(text: str) -> str:
    if "$" in (address := urlsplit(text)).netloc.rpartition("@")[2]:
        raise ValueError(f"only ${{PORT}} and ${{services.NAME.port}} are filled in; for the first, {NEEDS_PORT}")
    if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
        raise ValueError("give an address such as http://127.0.0.1:3000/up")
    return text


def _regex(text: str) -> str:
    try:
        compile_pattern(text)
    except ProckeepError as error:
        raise ValueError(str(error)) from None
    return text


def _port_or(*words: str) -> Kind[int | str]:
    def parse(value: Any) -> int | str:
        with suppress(ValueError):
            return str(value) if value in words else kinds.PORT.parse(value)
        raise ValueError("give a port from 1 to 65,535, or " + " or ".join(f'"{word}"' for word in words))

    return Kind("PORT", "string", parse)


def _interval(value: object) -> float:
    if (seconds := kinds.DURATION.parse(value)) < _SHORTEST_INTERVAL_S:
        raise ValueError("give 100ms or more")
    return seconds


def _glob(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError('give a list of globs, such as ["src/**/*.py"]')
    return kinds.TEXT.parse(value)


def _poll(value: object) -> float | None:
    return (_POLL_S if value else None) if isinstance(value, bool) else _interval(value)


PORT_WISH = _port_or(AUTO)
_GLOBS = Kind("GLOB", "array", lambda value: check_globs(kinds.several("GLOB", _glob).parse(value)))


class ProbeOptions(Arguments):
    port = option(_port_or(OWN, ANY), "The service's tree listens on it", None)
    http = option(_text(_url), "It answers with a status below 400", None)
    command = option(kinds.COMMAND, "It exits 0", None)
    external = option(kinds.FLAG, "A process outside the service's tree may hold the port", False)

    def check(self) -> None:
        ways = [name for name in ("pattern", "port", "http", "command") if name in self.options]
        if sum(name in self.given() for name in ways) != 1:
            raise BadOption("", "a check needs exactly one way to check", f"give one of: {', '.join(ways)}")
        if self.external and not (self.http or self.port not in (None, ANY)):
            raise BadOption("external", "external is about one port", "give port or http beside it, or take it out")


class ReadyOptions(ProbeOptions):
    pattern = option(_text(_regex), "A line of output matches", None)
    timeout = option(kinds.DURATION, "How long `up` waits", 60.0)


class HealthOptions(ProbeOptions):
    interval = option(kinds.DURATION, "Time between checks", 10.0)
    failures = option(kinds.integer(1, 1000), "Failures in a row that bring a restart", 3)
    timeout = option(kinds.DURATION, "How long one check may take", 5.0)


class OutputHookOptions(Arguments):
    pattern = required(_text(_regex), "a regex that a line of output matches")
    command = required(kinds.COMMAND, "a shell string, or a list of words")


class ServiceOptions(JobOptions):
    command = required(kinds.COMMAND, "a shell string, or a list of words")
    depends_on = option(kinds.WORDS, "Services that must be ready first", list[str]())
    stdin_open = option(kinds.FLAG, "Keep stdin open for send; a scheduled run's is closed", True)
    ignore_errors = option(kinds.several("REGEX", _text(_regex).parse), "Errors that need no notice", None)
    port = option(PORT_WISH, "The port to have if it is free, or auto", None)
    ready = option(_ANYTHING, "When it is ready", None)
    health = option(_ANYTHING, "When it is healthy", None)
    watch = option(_GLOBS, "Restart it when one of these files changes", list[str]())
    watch_ignore = option(_GLOBS, "Files to leave out, beside those of .gitignore", list[str]())
    watch_debounce = option(kinds.DURATION, "The quiet that must follow a change", 0.3)
    watch_poll = option(Kind("DURATION", "string", _poll), "Look at the files this often; true is 1s", None)
    schedule = option(_text(check_cron), "Run it at the times of a cron line", None)
    every = option(Kind("DURATION", "string", _interval), "Run it at this interval", None)
    timezone = option(_text(check_zone), "The zone of the cron line", None)
    catch_up = option(kinds.FLAG, "Make up for missed runs, with one", False)
    on_ready = option(kinds.COMMAND, "Runs when it becomes ready", None)
    on_failure = option(kinds.COMMAND, "Runs when an attempt fails", None)
    on_exit = option(kinds.COMMAND, "Runs when an attempt ends", None)
    on_output = option(_ANYTHING, "Runs when a line matches", None)
    hook_timeout = option(Kind("DURATION", "string", _interval), "How long a hook may run", 60.0)

    def check(self) -> None:
        super().check()
        given = self.given()
        for name, others in _GOES_WITH.items():
            if name in given and not any(other in given for other in others):
                raise BadOption(name, f"{name} has no effect by itself", f"add {' or '.join(others)}, or take it out")
        timed = [name for name in ("schedule", "every") if name in given]
        rivals: list[str] = [*timed[1:]]
        if self.watch:
            rivals.append("watch")
        if self.stored.restart == "always":
            rivals.append("restart")
        if timed and rivals:
            raise BadOption(rivals[0], f"it does not go together with {timed[0]}", "keep one of them")
