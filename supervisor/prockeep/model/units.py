"""Durations, sizes, times and signals, as people write them."""

import re
import signal
import time
from datetime import UTC, datetime, timedelta

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_NUMBER = r"(\d+(?:\.\d*)?|\.\d+)"  # it matches in only one way, or a failed match would try them all
_LONGEST_TEXT = 40
LONGEST_S = 100 * 365 * 86400


class AmbiguousUnit(ValueError):
    pass


def parse_duration(value: object) -> float:
    seconds = -1.0
    if isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif isinstance(value, str) and len(value) < _LONGEST_TEXT:
        text = value.strip(" ").lower()
        if re.fullmatch(rf"{_NUMBER}|({_NUMBER} *(ms|[smhdw]) *)+", text):
            parts = re.findall(rf"{_NUMBER} *([a-z]*)", text)
            seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    elif isinstance(value, timedelta):
        seconds = value.total_seconds()
    if not 0 <= seconds <= LONGEST_S:
        raise ValueError("give seconds, or a duration such as 500ms, 5m, 2h or 7d")
    return float(seconds)


def parse_age(value: object) -> float:
    """Parse a duration that reaches into the past, where a capital M may well mean months."""
    seconds = parse_duration(value)
    if isinstance(value, str) and "M" in value:
        raise AmbiguousUnit("M could mean minutes or months; write minutes as in 90m, and months in days, as in 180d")
    return seconds


def has_unit(value: object) -> bool:
    return isinstance(value, str) and value.rstrip()[-1:].isalpha()


def parse_size(value: object) -> int:
    size, text = 0, str(value).strip().lower()
    if len(text) < _LONGEST_TEXT and (found := re.fullmatch(rf"{_NUMBER} *(?:([kmgt])(i)?)?b?", text)):
        number, prefix, binary = found.groups()
        base = 1024 if binary else 1000
        power = "kmgt".index(prefix) + 1 if prefix else 0
        size = int(float(number) * base**power)
    if not 0 < size < 1 << 62:
        raise ValueError("give a number of bytes above 0, or a size such as 10MB or 2GiB")
    return size


def parse_time(value: object) -> datetime:
    """Parse an ISO 8601 time, or an age such as 10m. A time without a zone is local."""
    try:
        if isinstance(value, datetime):
            return value.astimezone(UTC)
        if isinstance(value, str) and re.match(r"\d{4}-|\d{8}T", value):
            return datetime.fromisoformat(value.strip().upper()).astimezone(UTC)
        ago = parse_age(value.removesuffix("ago") if isinstance(value, str) else value)
        return datetime.fromtimestamp(time.time() - ago, UTC)
    except AmbiguousUnit:
        raise
    except (ValueError, OverflowError):
        raise ValueError("give an ISO 8601 time such as 2026-01-31T09:00, or an age such as 10m") from None


def parse_signal(value: object) -> int:
    text = value.name if isinstance(value, signal.Signals) else str(value).strip().upper().lstrip("-")
    text = text.removeprefix("SIG")
    if text.isdecimal() and len(text) < 4 and int(text) in signal.valid_signals():
        return int(text)
    try:
        return signal.Signals["SIG" + text].value
    except KeyError:
        raise ValueError("give a signal such as TERM, INT, HUP, KILL or USR1") from None


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:  # real-time signals have no names
        return f"SIG{number}"


def format_time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 60:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    large, small = ("m", "s") if seconds < 3600 else ("h", "m") if seconds < 86400 else ("d", "h")
    whole, rest = divmod(seconds, _SECONDS[large])
    return f"{whole:.0f}{large}{rest // _SECONDS[small]:02.0f}{small}"


def format_age(moment: float) -> str:
    return format_duration(max(1, round(time.time() - moment)))


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.1f} TB"
