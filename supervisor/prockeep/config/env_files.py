"""Dotenv files. python-dotenv splits them into assignments, and their values are filled in here as a shell would."""

import io
import os
import re
import stat
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from prockeep.config.files import bad_config, decoded, read_text, unreadable
from prockeep.model.errors import ProckeepError
from prockeep.model.results.base import KEPT_LITERAL

_LONGEST_VALUE = 1 << 20  # each line could double the value of the line before
_LONGEST_TOTAL = 16 << 20  # and any number of lines could then copy it
_QUOTED = re.compile(r"""[^=]*=[^\S\n]*(['"])((?:\\.|(?!\1).)*+)""", re.DOTALL)
_BACKTICKS = re.compile(r"\A`|`\Z")
_ASSIGNED = re.compile(r"^[^\S\n]*+(?:export[^\S\n]++)?(\w++)[^\S\n]*+=", re.MULTILINE)
_TOKEN = re.compile(
    r"""(?P<literal>\$\$|\$_\b)
    | \\(?P<escaped>[\\$"nr])
    | (?P<control>\\[abftv])
    | \$(?P<bare>[A-Za-z_]\w*)
    | \$\{(?P<braced>[\w.]++)(?P<operator>\}|:?[-+?])
    | (?P<unknown>\$\{)
    | (?P<command>\$\(\ ?[a-z./~][\w./-]{1,99}[\ )])
    | (?P<close>\})""",
    re.VERBOSE | re.ASCII,
)
_LIKE_A_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]{2,}")
_USE_SINGLE_QUOTES = "put the value in single quotes to have it as it is"


class UnreadPipe(ProckeepError):
    """An env file is a named pipe, which could block. Give its content to `EnvReader.feed`, and try again."""

    def __init__(self, path: str, identity: tuple[int, int]) -> None:
        super().__init__("bad_config", f"{path} is a named pipe, and has not been read", "run `up` again")
        self.path = path
        self.identity = identity


class _Assignment(NamedTuple):
    name: str
    text: str  # as it is written, without its quotes
    quote: str
    path: str
    line: int

    def refusal(self, problem: str, hint: str) -> ProckeepError:
        """The text stays out of the message: it may hold a secret."""
        return bad_config(self.path, f"line {self.line}", f"{self.name} {problem}", hint)


class Variables(NamedTuple):
    values: dict[str, str]
    warnings: list[str]


class EnvReader:
    """Reads the env files of one call. It reads each only once, since a pipe may have nothing more to give."""

    def __init__(self, skips_pipes: bool = False) -> None:
        self._skips_pipes = skips_pipes
        self._texts: dict[tuple[int, int], str] = {}
        self._parsed: dict[str, list[_Assignment]] = {}

    def feed(self, pipe: UnreadPipe, data: bytes) -> None:
        self._texts[pipe.identity] = decoded(data, pipe.path)

    def load(
        self, paths: Sequence[str], known: Mapping[str, str] | None, own: Mapping[str, str] | None = None
    ) -> Variables:
        """Read files, of which each overrides those before it, and `own` overrides all.

        With None for `known`, this is only a look at what they say: a value that would be refused stays as written.
        """
        return _Expansion([self._assignments(path) for path in paths], known, own or {}).result()

    def names_in(self, paths: Sequence[str]) -> set[str]:
        """Name what some files set. Their syntax is not checked, since another program may be the one to read them."""
        return {name for path in paths for name in _ASSIGNED.findall(self._text(path))}

    def _assignments(self, path: str) -> list[_Assignment]:
        if path not in self._parsed:
            self._parsed[path] = list(_parse(self._text(path), path))
        return self._parsed[path]

    def _text(self, path: str) -> str:
        try:
            found = os.stat(path)
        except OSError as error:
            raise unreadable(path, error) from None
        if (identity := (found.st_dev, found.st_ino)) not in self._texts:
            if stat.S_ISFIFO(found.st_mode) and not self._skips_pipes:
                raise UnreadPipe(path, identity)
            self._texts[identity] = "" if stat.S_ISFIFO(found.st_mode) else read_text(path)
        return self._texts[identity]


def _parse(text: str, path: str) -> Iterator[_Assignment]:
    from dotenv.parser import parse_stream  # an idle supervisor does without it

    for name, value, (source, line), is_broken in parse_stream(io.StringIO(text)):
        line += source[: len(source) - len(source.lstrip())].count("\n")
        is_name = not name or (name.isidentifier() if value is None else re.fullmatch(r"[\w.:/@-]+", name))
        if is_broken or not is_name:
            raise bad_config(path, f"line {line}", "this is not KEY=VALUE", "write it so, and close its quotes")
        if name and value is not None:
            # The parser's own reading of quotes drops backslashes that a shell and Node both keep.
            quote, value = quoted.groups() if (quoted := _QUOTED.match(source)) else ("", value)
            assignment = _Assignment(name, value, quote, path, line)
            if not quote and value.startswith("`") and value.count("`") == 1:  # or its next lines would be misread
                raise _refusal_of_backticks(assignment)
            yield assignment


def _refusal_of_backticks(assignment: _Assignment) -> ProckeepError:
    return assignment.refusal("is in backticks, which Node takes for quotes and a shell runs", _USE_SINGLE_QUOTES)


@dataclass
class _Reference:
    """A `${NAME:-` or the like whose `}` has not come yet."""

    name: str = ""
    operator: str = ""
    value: str = ""  # what it gives if its operand is not used
    is_used: bool = True
    parts: list[str] = field(default_factory=list)


class _Expansion:
    """Fills in the references of several files.

    A reference sees the value that wins, so a URL in `.env` is built from the host that `.env.local` sets.
    """

    def __init__(self, files: list[list[_Assignment]], known: Mapping[str, str] | None, own: Mapping[str, str]) -> None:
        self._known, self._own = known, own
        self._all = [(rank, each) for rank, assignments in enumerate(files) for each in assignments]
        self._places: dict[str, list[int]] = {}
        for place, (_, each) in enumerate(self._all):
            self._places.setdefault(each.name, []).append(place)
        self._values: dict[int, str | None] = {}  # None while it is being worked out
        self._total = 0
        self._warnings: list[str] = []

    def result(self) -> Variables:
        values = {}
        for name, places in self._places.items():
            assignment = self._all[places[-1]][1]
            try:
                values[name] = self._value_at(places[-1])
            except (ProckeepError, RecursionError) as error:
                if self._known is not None:
                    too_deep = assignment.refusal("is built in too many steps", "write it out")
                    raise (error if isinstance(error, ProckeepError) else too_deep) from None
                values[name] = assignment.text
        return Variables(values, list(dict.fromkeys(self._warnings)))

    def _value_at(self, place: int) -> str:
        assignment = self._all[place][1]
        if place not in self._values:
            self._values[place] = None
            self._values[place] = self._expanded(assignment, place)
        if (value := self._values[place]) is None:
            raise assignment.refusal("refers to itself by way of another variable", "write one of them out")
        return value

    def _look_up(self, name: str, place: int, looks_ahead: bool) -> str | None:
        if name in self._own:
            return self._own[name]
        (rank, asker), places = self._all[place], self._places.get(name, [])
        is_set_later = name != asker.name and places and places[-1] > place
        if is_set_later and self._all[places[-1]][0] > rank:
            return self._value_at(places[-1])
        if earlier := bisect_left(places, place):
            return self._value_at(places[earlier - 1])
        if self._known and name in self._known:
            return self._known[name]
        return self._value_at(places[-1]) if is_set_later and looks_ahead else None

    def _expanded(self, assignment: _Assignment, place: int) -> str:
        text = assignment.text
        if assignment.quote == "'":
            return self._joined([text.replace("\\'", "'")], assignment)
        if not assignment.quote and _BACKTICKS.search(text) and text.count("`") > 1:
            raise _refusal_of_backticks(assignment)
        stack, at, last_brace = [_Reference()], 0, text.rfind("}")
        for token in _TOKEN.finditer(text):
            inner, is_closed = stack[-1], token.start() < last_brace
            inner.parts.append(text[at : token.start()])
            if len(stack) > 1 and not assignment.quote and re.search("['\"]", inner.parts[-1]):
                raise assignment.refusal("has quotes inside ${…}", "put them around the whole value")
            at = token.end()
            if token["operator"] and token["operator"] != "}" and (is_closed or ":" in token["operator"]):
                stack.append(self._opened(token["braced"], token["operator"], place, inner.is_used))
            elif token["close"] and len(stack) > 1:
                stack.pop()
                stack[-1].parts.append(self._closed(inner, assignment))
            elif token["unknown"] and is_closed:
                raise assignment.refusal("has a form of ${…} that is not supported", _USE_SINGLE_QUOTES)
            elif inner.is_used:
                inner.parts.append(self._text_of(token, assignment, place))
        if len(stack) > 1:
            raise assignment.refusal("has a ${ that is not closed", "add the }, or put a value with # in quotes")
        return self._joined([*stack[0].parts, text[at:]], assignment)

    def _text_of(self, token: re.Match[str], assignment: _Assignment, place: int) -> str:
        if token["escaped"] == "$" or (token["escaped"] and assignment.quote):
            return {"n": "\n", "r": "\r"}.get(token["escaped"], token["escaped"])
        if token["control"] and assignment.quote:
            raise assignment.refusal("has a backslash that programs read differently", _USE_SINGLE_QUOTES)
        if token["command"]:
            raise assignment.refusal(
                "has a $(command), and prockeep runs none", f"write its result, or {_USE_SINGLE_QUOTES}"
            )
        if not (name := token["bare"] or (token["operator"] == "}" and token["braced"])):
            return token[0]
        if (value := self._look_up(name, place, looks_ahead=True)) is not None:
            return value
        if "." in name:
            raise assignment.refusal("refers to no variable", "a service's port is filled in only in prockeep.toml")
        if token["braced"]:
            return ""
        # It may be a part of a password, so it is neither dropped nor shown.
        if _LIKE_A_VARIABLE.fullmatch(name) and not token.string[token.start() - 1 : token.start()].isalnum():
            where = f"{assignment.path}, line {assignment.line}"
            self._warnings.append(f"{where}: {assignment.name} keeps a $NAME that is not set; set it {KEPT_LITERAL}")
        return token[0]

    def _opened(self, name: str, operator: str, place: int, is_needed: bool) -> _Reference:
        value = self._look_up(name, place, looks_ahead=False) if is_needed else None
        is_set = bool(value) if operator.startswith(":") else value is not None
        return _Reference(name, operator, value or "", is_needed and is_set == operator.endswith("+"))

    def _closed(self, reference: _Reference, assignment: _Assignment) -> str:
        if not reference.is_used:
            return reference.value
        if reference.operator.endswith("?"):
            name = reference.name if _LIKE_A_VARIABLE.fullmatch(reference.name) else "a variable"
            raise assignment.refusal(f"requires {name}, which is not set", "set it, and try again")
        return self._joined(reference.parts, assignment)

    def _joined(self, parts: list[str], assignment: _Assignment) -> str:
        """Join the parts of a value, after checking its size: it is the joining that takes the memory."""
        length = sum(map(len, parts))
        self._total += length
        if length > _LONGEST_VALUE:
            raise assignment.refusal("is over 1 MiB", "keep it in a file of its own")
        if self._total > _LONGEST_TOTAL:
            raise assignment.refusal("takes the values over 16 MiB in all", "keep long ones in files")
        return "".join(parts)
