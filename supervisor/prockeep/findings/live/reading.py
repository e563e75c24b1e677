"""Reading a live job's output step by step, to know which of its errors are open."""

import json
import re
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import NamedTuple

from prockeep.findings.digest.batches import LineBlock
from prockeep.findings.extraction import Grammar, any_line_of, extract
from prockeep.findings.finding import LogFinding
from prockeep.findings.formats import TOOLS
from prockeep.findings.live import formats
from prockeep.model.output import Piece, Stream
from prockeep.model.record import Spec
from prockeep.model.results.reports import OpenError
from prockeep.model.units import format_time
from prockeep.store.output import shown
from prockeep.store.output.blocks import blocks
from prockeep.store.output.log import Log
from prockeep.text.clean import clean_bytes
from prockeep.text.patterns import AsciiPattern, Pattern, compile_pattern
from prockeep.text.prefixes import after_any_prefix
from prockeep.text.printable import shortened
from prockeep.text.templates import template

MOST_OPEN = 50

_STEP_LINES = 3000
_OVERLAP_LINES = 400  # a traceback that has yet to end is read again, from at most this far back
_LAST_LINES = 3
_MOST_CPU_S = 1.0  # for one reading; a flood is then skipped to its end
_LONGEST_MESSAGE = 300

_GRAMMAR = Grammar(formats.FORMATS)
_FIELD = re.compile(r'"?(?<![\w.@])([\w.@]++)"?[=:] ?("(?:[^"\\]|\\.)*+"|[^\s,{}"]*+)')
_LEVEL_KEY, _ERROR_LEVEL = (re.compile(each, re.IGNORECASE) for each in (formats.LEVEL_KEYS, formats.ERROR_LEVELS))
_HARMLESS = re.compile("|".join(formats.HARMLESS))
_HARMLESS_IN_LIBRARIES = re.compile("|".join(formats.HARMLESS_IN_LIBRARIES))
_template = lru_cache(2 * MOST_OPEN)(template)


@dataclass(frozen=True)
class Tally:
    """The errors that are open at some line."""

    errors: list[OpenError] = field(default_factory=list)  # the oldest first
    omitted: int = 0  # those that there was no room for


@dataclass(frozen=True)
class Progress:
    """How far an attempt's output has been read. It is stored as JSON: add fields, never change one."""

    line: int  # the next reading begins here, since the last passage may yet grow
    before: Tally = Tally()  # at that line
    now: Tally = Tally()
    skipped_lines: int = 0


class ErrorReading(NamedTuple):
    progress: Progress
    found: int  # errors, with their repeats
    may_go_on: bool  # the output ends in an error, or in a sign that one is coming
    is_at_rest: bool = True  # no passage is under way, so what follows matters only if it `has_signs`


class _Lines(NamedTuple):
    """Clean lines of one stream. A finding's span counts in these, from 0."""

    text: bytes
    each: list[bytes]
    numbers: list[int]  # in the job's output


class _Reload(NamedTuple):
    line: int
    tools: Collection[str] | None  # None for all


def read(log: Log, progress: Progress, spec: Spec) -> ErrorReading:
    """Take in the lines that have come since."""
    found, give_up_at, end = 0, time.thread_time() + _MOST_CPU_S, log.tip.lines + 1
    patterns = [compile_pattern(each) for each in spec.ignore_errors or ()]
    while True:
        if time.thread_time() > give_up_at and (skipped := end - _STEP_LINES - progress.line) > 0:
            progress = Progress(end - _STEP_LINES, progress.now, progress.now, progress.skipped_lines + skipped)
        stop = min(end, progress.line + _STEP_LINES)
        reading = _step(log, progress, stop, spec.cwd, patterns)
        progress, found = reading.progress, found + reading.found
        if stop == end:
            return reading._replace(found=found)


def has_signs(output: bytes) -> bool:
    """Tell whether some output is worth reading, at a small part of the cost of that."""
    return _signs().occurs_in(clean_bytes(output))


@cache
def _signs() -> AsciiPattern:
    return any_line_of(
        [*map(after_any_prefix, _GRAMMAR.opening_lines), formats.FORETELLS_ERROR, *formats.RELOADS, *formats.RELOADS_OF]
    )


def _step(log: Log, progress: Progress, stop: int, cwd: str, ignored: Sequence[Pattern]) -> ErrorReading:
    pieces = list(shown.forwards(log, log.offset_of_line(progress.line), log.offset_of_line(stop)))
    errors, reloads = list[OpenError](), list[_Reload]()
    may_go_on, line = False, max(progress.line, stop - _OVERLAP_LINES)
    last_of_streams = []
    for lines in _by_stream(pieces):
        own = [
            _open_error(each, lines, pieces, cwd)
            for each in _errors_in(lines.text, cwd)
            if not _is_ignored(each, lines, ignored)
        ]
        errors += own
        last_of_streams += [each.line for each in own[-1:] if each.last_line >= line]
        reloads += _reloads_in(lines)
        may_go_on |= _foretelling().occurs_in(b"\n".join(lines.each[-_LAST_LINES:]))
    line = min(last_of_streams, default=line)
    line = min([line, *(each.line for each in errors if each.line < line <= each.last_line)])
    if line == progress.line and stop == line + _STEP_LINES:  # one passage fills the whole step
        line = stop
    changes: list[OpenError | _Reload] = [*errors, *reloads]
    changes.sort(key=lambda each: each.line)
    before = _counted(progress.before, (each for each in changes if each.line < line))
    now = _counted(before, (each for each in changes if each.line >= line))
    has_new = any(each.count == 1 and each not in progress.now.errors for each in now.errors[-1:])
    is_at_rest = not has_signs(b"".join(each.data for each in pieces if each.line + each.lines_ended > line))
    return ErrorReading(
        replace(progress, line=line, before=before, now=now), len(errors), may_go_on or has_new, is_at_rest
    )


def _by_stream(pieces: list[Piece]) -> Iterator[_Lines]:
    """Take the streams apart, since a line of one may have come in the middle of the other's traceback."""
    each, numbers = defaultdict[Stream, list[bytes]](list), defaultdict[Stream, list[int]](list)
    for block in blocks(pieces):
        first, own = block.pieces[0], block.text.removesuffix(b"\n").split(b"\n")
        each[first.stream] += own
        numbers[first.stream] += range(first.line, first.line + len(own))
    return (_Lines(b"\n".join([*each[stream], b""]), each[stream], numbers[stream]) for stream in each)


@cache
def _foretelling() -> AsciiPattern:
    return AsciiPattern(formats.FORETELLS_ERROR)


@cache
def _reloads() -> list[tuple[AsciiPattern, Collection[str] | None]]:
    of_some = [(AsciiPattern(regex), tools) for regex, tools in formats.RELOADS_OF.items()]
    return [(any_line_of(formats.RELOADS), None), *of_some]


def _reloads_in(lines: _Lines) -> Iterator[_Reload]:
    for pattern, tools in _reloads():
        yield from (_Reload(lines.numbers[index], tools) for index in pattern.matching_lines(lines.text))


def _errors_in(text: bytes, cwd: str) -> list[LogFinding]:
    """List each time that an error was printed. A line of the log and the stack below it are one error."""
    printed = (
        each._replace(spans=(span,))
        for each in extract([LineBlock(0, text)], cwd, _GRAMMAR).failures
        for span in (each.spans[:1] if each.name else each.spans)
    )
    errors: list[LogFinding] = []
    for each in sorted(printed, key=lambda each: each.line):
        above = errors[-1] if errors and errors[-1].tool in formats.LOGGERS else None
        if above and each.tool in formats.SERVERS and each.line <= above.spans[0].stop + 1:
            errors[-1] = each._replace(spans=(range(above.line, each.spans[0].stop),))
        elif error := _from_record(each, cwd) if each.tool == formats.RECORD else each:
            errors.append(error)
    return [each for each in errors if not _is_harmless(each)]


def _from_record(finding: LogFinding, cwd: str) -> LogFinding | None:
    """Take the message and any stack out of a line of JSON or logfmt. That may have been cut, so no parser would do."""
    pairs = [(key, _unquoted(value)) for key, value in _FIELD.findall(finding.first_line)]
    levels = [value for key, value in pairs if _LEVEL_KEY.fullmatch(key)]
    if not (levels and all(map(_ERROR_LEVEL.fullmatch, levels))):  # one level may be a part of what was logged
        return None
    fields = dict(reversed(pairs))
    stack = next(filter(None, map(fields.get, formats.STACK_KEYS)), "")
    thrown = extract([LineBlock(1, f"{stack}\n".encode(errors="replace"))], cwd, _GRAMMAR).failures if stack else []
    if thrown:
        return finding._replace(message=thrown[0].message, place=thrown[0].place)
    parts = (next(filter(None, map(fields.get, keys)), "") for keys in (formats.MESSAGE_KEYS, formats.CAUSE_KEYS))
    return finding._replace(message=": ".join(filter(None, dict.fromkeys(parts))) or finding.first_line)


def _unquoted(value: str) -> str:
    if value.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(value, strict=False))
    return value.strip('"')


def _is_harmless(finding: LogFinding) -> bool:
    text = f"{finding.first_line}\n{finding.message}"
    if finding.tool in TOOLS:  # a compiler or a test runner means what it says
        return False
    is_of_library = _HARMLESS_IN_LIBRARIES.search(text) or re.search(formats.HARMLESS_FRAME, "".join(finding.more))
    return bool(_HARMLESS.search(text) or (is_of_library and not finding.place))


def _is_ignored(finding: LogFinding, lines: _Lines, ignored: Sequence[Pattern]) -> bool:
    passage = [finding.message.encode(errors="replace"), *lines.each[finding.line : finding.spans[0].stop]]
    return any(each.occurs_in(b"\n".join(passage)) for each in ignored)


def _open_error(finding: LogFinding, lines: _Lines, pieces: list[Piece], cwd: str) -> OpenError:
    first, last = lines.numbers[finding.line], lines.numbers[finding.spans[0][-1]]
    piece = pieces[bisect_right(pieces, first, key=lambda each: each.line) - 1]
    message = finding.message.replace(f"{cwd}/", "") if cwd != "/" else finding.message
    return OpenError(
        line=first,
        last_line=last,
        message=_one_short_line(message or finding.first_line),
        place=finding.place and _one_short_line(str(finding.place)),
        test=_one_short_line(finding.name) or None,
        tool=finding.tool,
        count=1,
        latest_line=first,
        time=format_time(piece.time),
    )


def _one_short_line(text: str) -> str:
    return shortened(" ".join(text.split()), _LONGEST_MESSAGE)


def _counted(tally: Tally, changes: Iterable[OpenError | _Reload]) -> Tally:
    """Add errors to a tally, and take out those before a reload. The first and the latest ones are kept."""
    errors, omitted = [(_identity(each), each) for each in tally.errors], tally.omitted
    for change in changes:
        if isinstance(change, _Reload):
            errors = [each for each in errors if change.tools and each[1].tool not in change.tools]
            omitted = omitted if errors else 0
            continue
        identity = _identity(change)
        alike = (
            at for at, (other, known) in enumerate(errors) if other == identity and _may_share_place(known, change)
        )
        if (at := next(alike, None)) is not None:
            known = errors[at][1]
            count, place = known.count + (not known.test), known.place or change.place
            if known.test and not known.place:  # a runner's list has said less than its report
                known = replace(known, message=change.message, last_line=change.last_line)
            errors[at] = identity, replace(known, count=count, place=place, latest_line=change.line, time=change.time)
        else:
            errors.append((identity, change))
            if len(errors) > MOST_OPEN:
                del errors[MOST_OPEN // 2]
                omitted += 1
    return Tally([each for _, each in errors], omitted)


def _identity(error: OpenError) -> str:
    return error.test.replace("::", ".") if error.test else _template(error.message)


def _may_share_place(one: OpenError, other: OpenError) -> bool:
    return one.place == other.place or not (one.place and other.place)
