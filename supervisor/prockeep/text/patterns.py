"""Literals, globs and regexes on clean lines. None of them can hang: RE2 is linear, and `regex` is timed."""

import math
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

import re2

from prockeep.model import limits
from prockeep.model.errors import ProckeepError, bad_argument, quoted
from prockeep.text.literals import Required, required_literals

_BACKTRACKING_LIMIT_S = 2.0  # for one block of lines
_MAX_UNROLLED = 1_000_000  # `regex` unrolls counted repeats while it compiles
_WINDOW, _MAX_REPEATED_WINDOWS = 256, 500  # for a literal that repeats itself, `regex` builds tables in cubic time
_DIFFERS_IN_RE2 = re.compile(r"\\[AZz]|\{,|\(\?[a-z]*-[a-z]*m")  # on a block of lines, or in its syntax
_UNICODE_CLASS = re.compile(r"\\[wWdDsSbB]")  # RE2 knows these for ASCII only
_NOT_PLAIN = rb"[^\x00-\x0a\x0c-\x1b\x20-\x7f]"


class Pattern:
    """Finds lines in a block of clean UTF-8."""

    required: Required

    def matching_lines(self, block: bytes) -> Iterator[int]:
        """Yield the index of each matching line, from 0. A block that ends in a newline has no line after it."""
        raise NotImplementedError

    def place(self, line: str) -> int:
        """Return where the match begins in a line that has one."""
        raise NotImplementedError

    def as_printed(self, data: bytes) -> bytes:
        """Give stored output as this pattern should see it, before it is cleaned."""
        return data

    def occurs_in(self, block: bytes) -> bool:
        return next(self.matching_lines(block), None) is not None


def compile_pattern(text: str, mode: str = "regex", ignore_case: bool = False) -> Pattern:
    limits.check_size("the pattern's length", len(text), limits.MAX_PATTERN_CHARS, "search for a part of it")
    if not text:
        raise bad_argument("the pattern is empty", "give some text to find")
    text = text.encode(errors="surrogateescape").decode(errors="replace")  # as clean text has bad bytes
    if mode == "literal":
        return _Literal(text, ignore_case)
    if mode == "glob":
        return _Folded(_Regex(_glob_regex(text.casefold()), False)) if ignore_case else _Regex(_glob_regex(text), False)
    return _Regex(text, ignore_case)


def _lines_at(block: bytes, find: Callable[[int], int]) -> Iterator[tuple[int, int, int]]:
    """Yield the index, start and end of each line in which `find` stops."""
    index = start = 0
    while start < len(block) and (at := find(start)) >= 0:
        index += block.count(b"\n", start, at)
        start = block.rfind(b"\n", 0, at) + 1
        if start == len(block):
            return
        end = block.find(b"\n", at) % (len(block) + 1)  # with no newline, -1 becomes the block's end
        yield index, start, end
        index, start = index + 1, end + 1


def _casefolded(block: bytes) -> bytes:
    return block.lower() if block.isascii() else block.decode().casefold().encode()


class _Literal(Pattern):
    def __init__(self, text: str, ignore_case: bool) -> None:
        self.required = [[text]]
        self._ignore_case = ignore_case
        self._text = text.casefold() if ignore_case else text

    def matching_lines(self, block: bytes) -> Iterator[int]:
        if "\n" not in self._text:
            haystack = _casefolded(block) if self._ignore_case else block
            needle = self._text.encode()
            yield from (index for index, _, _ in _lines_at(haystack, lambda start: haystack.find(needle, start)))

    def place(self, line: str) -> int:
        if not self._ignore_case:
            return line.find(self._text)
        folded = line.casefold()
        at = folded.find(self._text)
        if len(folded) == len(line):
            return at
        step = 0
        while (size := len(line[step : step + 32].casefold())) and size <= at:  # folding lengthens some letters
            step, at = step + 32, at - size
        return step + at


class _Folded(Pattern):
    def __init__(self, inner: Pattern) -> None:
        self.required = inner.required
        self._inner = inner

    def matching_lines(self, block: bytes) -> Iterator[int]:
        return self._inner.matching_lines(_casefolded(block))

    def place(self, line: str) -> int:
        return self._inner.place(line.casefold())


class AsciiPattern(Pattern):
    """One of prockeep's own regexes, for RE2 alone, whose classes hold only ASCII."""

    def __init__(self, regex: str) -> None:
        self.required = []
        self._linear = _compile_linear(regex.encode(), ignore_case=False)

    def matching_lines(self, block: bytes) -> Iterator[int]:
        return (index for index, _ in self.numbered_lines(block))

    def numbered_lines(self, block: bytes) -> Iterator[tuple[int, bytes]]:
        return ((index, block[start:end]) for index, start, end in _lines_at(block, _finder(self._linear, block)))

    def find(self, block: bytes, start: int) -> int:
        """Return the offset of the next match, or -1."""
        return _finder(self._linear, block)(start) if start < len(block) else -1


class _Regex(Pattern):
    """A user's regex. RE2 takes whole blocks; `regex` takes lines, where RE2 lacks the syntax or Unicode's classes."""

    def __init__(self, text: str, ignore_case: bool) -> None:
        self.required = required_literals(text)
        self._text = text
        self._ignore_case = ignore_case
        self._linear = None if _DIFFERS_IN_RE2.search(text) else _compile_linear(text.encode(), ignore_case)
        self._backtracking: Any = None if self._linear else compile_backtracking(text, ignore_case)
        self._or_unusual = None
        if self._linear and _UNICODE_CLASS.search(text):
            self._or_unusual = _compile_linear(b"(?:%s)|%s" % (text.encode(), _NOT_PLAIN), ignore_case)

    def matching_lines(self, block: bytes) -> Iterator[int]:
        if not self._linear:
            return self._by_backtracking(block)
        if self._or_unusual and (not block.isascii() or any(byte in block for byte in b"\x0b\x1c\x1d\x1e\x1f")):
            return self._by_both(block)
        return (index for index, _, _ in _lines_at(block, _finder(self._linear, block)))

    def place(self, line: str) -> int:
        if self._linear and (at := _linear_place(self._linear, line)) is not None:
            return at
        found = self._search(line, time.monotonic() + _BACKTRACKING_LIMIT_S)
        return int(found.start()) if found else 0

    def _by_both(self, block: bytes) -> Iterator[int]:
        deadline = time.monotonic() + _BACKTRACKING_LIMIT_S + len(block) / 1e6
        indexes = []
        for index, start, end in _lines_at(block, _finder(self._or_unusual, block)):
            line = block[start:end].decode()
            try:
                if (line.isascii() and line.isprintable()) or self._search(line, deadline):
                    indexes.append(index)
            except ProckeepError:  # too slow, or a syntax that only RE2 has: its answer will do
                self._or_unusual = None
                return self.matching_lines(block)
        return iter(indexes)

    def _by_backtracking(self, block: bytes) -> Iterator[int]:
        deadline = time.monotonic() + _BACKTRACKING_LIMIT_S + len(block) / 1e6
        lines = block.decode().removesuffix("\n").split("\n") if block else []
        return iter([index for index, line in enumerate(lines) if self._search(line, deadline)])

    def _search(self, line: str, deadline: float) -> Any:
        self._backtracking = self._backtracking or compile_backtracking(self._text, self._ignore_case)
        try:
            return self._backtracking.search(line, timeout=max(deadline - time.monotonic(), 1e-6), concurrent=True)
        except (TimeoutError, MemoryError):
            hint = "without look-around and back-references, a regex always runs in linear time"
            raise ProckeepError("pattern_too_slow", f"the regex {quoted(self._text)} takes too long", hint) from None


def _linear_place(regex: Any, line: str) -> int | None:
    found = regex.search(data := line.encode())
    return len(data[: found.start()].decode(errors="ignore")) if found else None


def _finder(regex: Any, block: bytes) -> Callable[[int], int]:
    return lambda start: found.start() if (found := regex.search(block, start)) else -1


def _compile_linear(regex: bytes, ignore_case: bool) -> Any:
    options = re2.Options()
    options.log_errors = False
    options.never_nl = options.never_capture = True
    options.case_sensitive = not ignore_case
    try:
        return re2.compile(b"(?m)" + regex, options) if b"\\C" not in regex else None
    except re2.error:
        return None


def compile_backtracking(text: str, ignore_case: bool) -> Any:
    import regex  # few patterns need it

    counts = [max(1, int(count[:9])) for count in re.findall(r"\{\s*(\d+)", text)]
    unrolled = math.prod(counts) if re.search(r"\)\s*\{", text) else sum(counts)
    limits.check_size("the regex's repeat count", unrolled, _MAX_UNROLLED, "use * or + instead")
    windows = [text[start : start + _WINDOW] for start in range(len(text) - _WINDOW)]
    if len(windows) - len(set(windows)) > _MAX_REPEATED_WINDOWS:
        hint = "write a long repetition with a count, as in a{900}"
        raise ProckeepError("pattern_too_slow", f"the regex {quoted(text)} repeats itself at length", hint)
    try:
        return regex.compile(text, regex.IGNORECASE if ignore_case else 0, cache_pattern=False)
    except Exception as error:  # `regex` lets many kinds escape on odd input
        hint = "put a backslash before each of ( ) [ ] { } * + ? . that stands for itself"
        raise bad_argument(f"{quoted(text)} is not a valid regex: {error}", hint) from None


def _glob_regex(glob: str) -> str:
    parts = []
    for token in re.findall(r"\*+|\[!?+\]?+[^\]]*\]|.", glob, re.DOTALL):
        if len(token) > 1 and token[0] == "[":
            parts.append(_glob_class(token[1:-1]))
        else:
            parts.append({"*": ".*", "?": "."}.get(token[0]) or _escaped(token))
    start = "" if parts[0] == ".*" else "^" + parts[0]
    if len(parts) == 1:
        return start + "$"
    end = "" if parts[-1] == ".*" else parts[-1] + "$"
    return start + "".join(parts[1:-1]) + end


def _glob_class(members: str) -> str:
    negated = members.startswith("!")
    ranges = re.findall(r"(.)(?:-(.))?", members[negated:], re.DOTALL)
    inside = "".join(f"{_escaped(low)}-{_escaped(high or low)}" for low, high in ranges if low <= (high or low))
    if not inside:
        return "." if negated else "\\n"  # no line holds a newline, so that matches nothing
    return f"[^{inside}]" if negated else f"[{inside}]"


def _escaped(character: str) -> str:
    return character if character.isalnum() or not character.isascii() else f"\\x{ord(character):02x}"
