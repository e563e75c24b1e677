"""How an operation's arguments are declared. The CLI, MCP, Python and the reference all read these."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import field, fields
from enum import Flag, auto
from typing import Any, ClassVar, Generic, TypeVar, cast

from prockeep.model import limits, units
from prockeep.model.errors import ProckeepError, quoted, suggest

T = TypeVar("T")
D = TypeVar("D")

_LONGEST_PATH = 4095


class Kind(Generic[T]):
    """A type of value. `parse` raises ValueError with a hint, and accepts its own results."""

    def __init__(
        self,
        metavar: str,
        json_type: str,
        parse: Callable[[Any], T],
        python_type: str = "str",
        choices: tuple[str, ...] = (),
        is_private: bool = False,
    ) -> None:
        self.metavar = metavar
        self.json_type = json_type
        self.parse = parse
        self.python_type = python_type  # what a Python caller may pass, as an annotation
        self.choices = choices
        self.is_private = is_private  # its values may hold a secret, so no error quotes one


class Offered(Flag):
    """Where users can give an option."""

    NOWHERE = 0  # only prockeep's own code passes it
    CLI = auto()
    MCP = auto()
    PYTHON = auto()
    EVERYWHERE = CLI | MCP | PYTHON


class Option(Generic[T]):
    def __init__(
        self, kind: Kind[Any], help: str, default: Any, required: bool = False, offered: Offered = Offered.EVERYWHERE
    ) -> None:
        self.kind = kind
        self.help = help
        self.default = default
        self.required = required
        self.offered = offered

    def __get__(self, request: object, owner: type) -> T:
        """Give the default. An argument that was given is in the request's own dict, and never gets here."""
        default: T = self.default
        return default


def option(kind: Kind[T], help: str, default: D, offered: Offered = Offered.EVERYWHERE) -> Option[T | D]:
    return Option(kind, help, default, offered=offered)


def required(kind: Kind[T], help: str, offered: Offered = Offered.EVERYWHERE) -> Option[T]:
    return Option(kind, help, None, required=True, offered=offered)


def option_field(kind: Kind[T], help: str, default: D, offered: Offered = Offered.EVERYWHERE) -> T | D:
    """Declare a field of a dataclass that is also an option, for `OptionGroup`."""
    declared: T | D = field(default=default, metadata={"option": option(kind, help, default, offered)})
    return declared


class OptionGroup(Generic[T]):
    """Adds a dataclass's `option_field`s to an `Arguments` class. Reading it gives their values as that dataclass."""

    def __init__(self, group: type[T]) -> None:
        self.options: dict[str, Option[Any]] = {each.name: each.metadata["option"] for each in fields(cast(Any, group))}
        self._group = group

    def __get__(self, arguments: object, owner: type) -> T:
        return self._group(**{name: value for name, value in vars(arguments).items() if name in self.options})


class Arguments:
    """Checked values for the options that a subclass declares. None stands for an argument left out."""

    options: ClassVar[dict[str, Option[Any]]] = {}

    def __init_subclass__(cls) -> None:
        cls.options = {}
        for name, value in vars(cls).items():
            if isinstance(value, Option | OptionGroup):
                cls.options |= value.options if isinstance(value, OptionGroup) else {name: value}
        for base in cls.__bases__:
            cls.options |= {name: each for name, each in getattr(base, "options", {}).items() if name not in vars(cls)}

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        check_names(arguments, options := self.options)
        for name, declared in options.items():
            if (value := arguments.get(name)) is not None:
                setattr(self, name, parsed(name, declared.kind, value))
            elif declared.required:
                raise BadOption(name, f"{name} is missing", f"give {name}: {declared.help}")
        self.check()

    @classmethod
    def offered(cls, where: Offered) -> list[str]:
        return [name for name, declared in cls.options.items() if where in declared.offered]

    def check(self) -> None:
        """Refuse what is wrong only in combination."""

    def given(self) -> dict[str, Any]:
        return dict(vars(self))


class BadOption(ProckeepError):
    """An argument cannot be used. The `subject` is its name."""

    subject: str

    def __init__(self, name: str, message: str, hint: str) -> None:
        super().__init__("bad_argument", message, hint, subject=name)


class UnknownOption(BadOption):
    pass


def parsed(name: str, kind: Kind[T], value: object) -> T:
    """Check one argument."""
    try:
        return kind.parse(value)
    except (ValueError, RecursionError) as error:
        shown = "what was given" if kind.is_private else quoted(value)
        is_pythons_own = isinstance(error, RecursionError) or "set_int_max_str_digits" in str(error)
        hint = "give a smaller value" if is_pythons_own else str(error)
        raise BadOption(name, f"{name} cannot be {shown}", hint) from None


def check_names(arguments: Mapping[str, Any], known: Collection[str]) -> None:
    for name in arguments:
        if name not in known:
            raise UnknownOption(name, f"{quoted(name)} is not known here", suggest(name, known))


def _input(value: object) -> str:
    """Accept text or bytes. Bytes that are not UTF-8 travel as surrogates, as in file names."""
    if isinstance(value, os.PathLike):
        value = os.fsencode(value)
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("give a string")
    text = str(value)
    try:
        input_bytes(text)
    except UnicodeEncodeError:
        raise ValueError("it holds half a character; give whole ones") from None
    return text


def input_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _bytes(value: object) -> bytes:
    return value if isinstance(value, bytes) else input_bytes(_input(value))


def _word(value: object) -> str:
    """Accept a name or an argument. Unlike input, it stays in the locale's encoding until it is sent."""
    text = _input(os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else value)
    if "\0" in text:
        raise ValueError("take out the NUL character")
    return text


def _text(value: object) -> str:
    if not (text := _word(value)):
        raise ValueError("it is empty; give some text")
    return text


def _path(value: object) -> str:
    if len(input_bytes(path := _text(value))) > _LONGEST_PATH:
        raise ValueError(f"a path has {_LONGEST_PATH:,} bytes at most")
    return path


def _name(value: object) -> str:
    text = _input(value)
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", text) or len(text) > limits.MAX_NAME_CHARS:
        raise ValueError(f"use a letter or _, then letters, digits and _ . - ({limits.MAX_NAME_CHARS} at most)")
    if re.fullmatch(r"j[0-9]+", text):
        raise ValueError("that is the form of an id; choose another name")
    return text


def _reader(value: object) -> str:
    text = _input(value)
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.:@-]*", text) or len(text) > limits.MAX_NAME_CHARS:
        raise ValueError(f"use letters, digits and _ . : @ - ({limits.MAX_NAME_CHARS} at most)")
    return text


def _process(value: object) -> str:
    with suppress(ValueError):
        return "client" if value == "client" else str(PID.parse(value))
    raise ValueError("give a PID, or client for the agent that calls")


def _flag(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "false", "1", "0"):
        raise ValueError("give true or false")
    return word in ("true", "1")


def integer(least: int, most: int, metavar: str = "N") -> Kind[int]:
    def parse(value: Any) -> int:
        with suppress(ValueError, TypeError, OverflowError):
            if not isinstance(value, bool) and least <= (number := float(value)) <= most and number.is_integer():
                return int(number)
        raise ValueError(f"give a whole number from {least} to {most:,}")

    return Kind(metavar, "integer", parse, "int")


def _factor(value: Any) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        if not isinstance(value, bool) and 0 <= float(value) <= 1e6:
            return float(value)
    raise ValueError("give a number from 0 to 1,000,000, such as 2")


def choice(*choices: str) -> Kind[str]:
    def parse(value: object) -> str:
        if not isinstance(value, str) or value not in choices:
            raise ValueError(suggest(value if isinstance(value, str) else "", choices))
        return value

    return Kind("|".join(choices), "string", parse, f"Literal{json.dumps(choices)}", choices)


def _decoded(value: object) -> object:
    """Parse an array or an object that came as JSON text, as some MCP clients send them."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def several(metavar: str, each: Callable[[Any], str], python_type: str = "Sequence[str]") -> Kind[list[str]]:
    """Make the kind of a list. It also takes a single value, or a list as JSON text."""

    def parse(value: object) -> list[str]:
        decoded = _decoded(value)
        return [each(one) for one in decoded] if isinstance(decoded, list | tuple) else [each(value)]

    return Kind(metavar, "array", parse, python_type)


def _environment(value: object) -> dict[str, str]:
    table = _decoded(value)
    if isinstance(table, Mapping):
        pairs = [(_word(key), "=", _variable(key, each)) for key, each in table.items()]
    else:
        pairs = [entry.partition("=") for entry in WORDS.parse(value)]
    if not all(key and equals and "=" not in key for key, equals, _ in pairs):
        raise ValueError("write each variable as KEY=VALUE")
    return {key: each for key, _, each in pairs}


def _variable(key: object, value: object) -> str:
    try:
        return str(value).lower() if isinstance(value, bool) else _word(value)
    except ValueError as error:
        raise ValueError(f"for {quoted(key)}, {error}") from None


def _stop_signal(value: object) -> str:
    if (name := units.signal_name(units.parse_signal(value))) in ("SIGSTOP", "SIGCONT"):
        raise ValueError("that signal cannot end a process; give one such as TERM, INT, QUIT or HUP")
    return name


def _age(value: object) -> float:
    """Parse the age at which history is deleted. It needs a unit, since whoever writes 3 does not mean seconds."""
    if value == "never":
        return units.LONGEST_S
    try:
        if units.has_unit(value) and (seconds := units.parse_age(value)):
            return seconds
    except units.AmbiguousUnit:
        raise
    except ValueError:
        pass
    raise ValueError('give an age above 0 with its unit, such as "90m", "12h", "30d" or "8w"; or "never"')


def _cap(value: object) -> int:
    """Parse the size past which history is deleted. It needs a unit, since whoever writes 500 does not mean bytes."""
    with suppress(ValueError):
        if units.has_unit(value):
            return units.parse_size(value)
    raise ValueError('give a size above 0 with its unit, such as "500MB" or "2GiB"')


def _command(value: object) -> str | list[str]:
    command = [_word(word) for word in value] if isinstance(value, list | tuple) else _word(value)
    if not (command.strip() if isinstance(command, str) else command and command[0]):
        raise ValueError("give a command to run")
    return [command] if isinstance(value, os.PathLike) and isinstance(command, str) else command


TEXT = Kind("TEXT", "string", _text)
INPUT = Kind("TEXT", "string", _input, "str | bytes", is_private=True)
BYTES = Kind("TEXT", "string", _bytes, "str | bytes", is_private=True)
PATH = Kind("PATH", "string", _path, "StrPath")
NAME = Kind("NAME", "string", _name)
READER = Kind("NAME", "string", _reader)
PID = integer(1, (1 << 31) - 1, "PID")
PROCESS = Kind("PID", "string", _process, 'int | Literal["client"]')
JOB = Kind("JOB", "string", _text)
CURSOR = Kind("CURSOR", "string", _text)
FLAG = Kind("", "boolean", _flag, "bool")
FACTOR = Kind("NUMBER", "number", _factor, "float")
DURATION = Kind("DURATION", "number", units.parse_duration, "float | str | timedelta")
AGE = Kind("DURATION", "string", _age)
CAP = Kind("SIZE", "string", _cap)
SIZE = Kind("SIZE", "string", units.parse_size, "int | str")
TIME = Kind("TIME", "string", units.parse_time, "str | datetime | float | timedelta")
SIGNAL = Kind("SIGNAL", "string", units.parse_signal, "str | int")
STOP_SIGNAL = Kind("SIGNAL", "string", _stop_signal, "str | int")
PORT = integer(1, 65535, "PORT")
SIDE = integer(1, limits.MAX_TERMINAL_SIDE)
WORDS = several("TEXT", _word, "Sequence[StrPath]")
PATHS = several("PATH", _path, "StrPath | Sequence[StrPath]")
FIELD = Kind("FIELD", "string", _text)
CONDITIONS = several("CONDITION", _text)
REGEXES = several("REGEX", _text)
JOBS = several("JOB", _text)
COMMAND = Kind("COMMAND", "string", _command, "StrPath | Sequence[StrPath]")
ENVIRONMENT = Kind("KEY=VALUE", "array", _environment, "Mapping[str, StrPath | float] | Sequence[str]", is_private=True)
SCHEMA: Kind[Any] = Kind(
    "SCHEMA",
    "string",
    lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value,
    "StrPath | Mapping[str, Any] | bool",
)
