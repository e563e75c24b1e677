"""When a schedule's runs are due. Times are seconds since 1970, so no change of the clocks makes one ambiguous."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo

from prockeep.model.errors import bad_argument, quoted, suggest
from prockeep.model.record import Schedule

_ON_TIME_S = 60.0  # a run that can start no later than this is not missed
_LONGEST_SETBACK_S = 3 * 3600  # as in Debian's cron: a clock that goes back further has been corrected
_MACHINES_ZONE = "/etc/localtime"
_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def check_cron(text: str) -> str:
    """Raise ValueError, with the fix, for a line that is no cron line or never matches."""
    from cronsim import CronSim, CronSimError

    if text.lstrip().startswith("@") and text.strip().lower() not in _ALIASES:
        raise ValueError(f'use one of {", ".join(_ALIASES)}; or for an interval, every = "5m"')
    try:
        next(CronSim(line := _ALIASES.get(text.strip().lower(), text), datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        problem = str(error).lower() or "no date matches it"
        raise ValueError(f'{problem}; give minute, hour, day, month and weekday, such as "0 3 * * *"') from None
    return line


def check_zone(name: str) -> str:
    import zoneinfo

    try:
        zoneinfo.ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        nearest = suggest(name, sorted(zoneinfo.available_timezones()))
        raise ValueError(nearest if nearest.endswith("?") else "give a zone such as Europe/Berlin or UTC") from None
    return name


def in_callers_zone(schedule: Schedule, environment: Mapping[str, str]) -> Schedule:
    """Give a cron line that has no zone the one in its caller's TZ, if that is set."""
    name = environment.get("TZ", "").lstrip(":")
    if schedule.timezone or not schedule.cron or name in ("", _MACHINES_ZONE):
        return schedule
    try:
        return replace(schedule, timezone=check_zone(name))
    except ValueError:
        raise bad_argument(
            f"TZ is {quoted(name)}, which names no zone", 'set timezone = "Europe/Berlin" or the like'
        ) from None


def next_run(schedule: Schedule, after: float, due_at: float | None = None) -> float:
    """Find the first run after a time. An interval keeps in step with `due_at`, an earlier run's time."""
    if schedule.every:
        start = after if due_at is None else due_at
        return start + max(1, math.floor((after - start) / schedule.every) + 1) * schedule.every
    from cronsim import CronSim

    runs = CronSim(schedule.cron or "", datetime.fromtimestamp(after, _zone(schedule)))
    # In the hour that comes twice, cronsim first names times of that hour's first round.
    return next((at for run in runs if (at := run.timestamp()) > after), math.inf)


def is_on_time(schedule: Schedule, due_at: float, now: float) -> bool:
    """Tell whether the run that was due, or a later one, has only just become so."""
    return now - due_at <= _ON_TIME_S or next_run(schedule, now - _ON_TIME_S, due_at) <= now


def after_setback(schedule: Schedule, due_at: float, now: float) -> float:
    """Give the next run's time once the clock has gone back. A small step repeats no cron run."""
    is_too_far = due_at > next_run(schedule, now if schedule.every else now + _LONGEST_SETBACK_S)
    return next_run(schedule, now) if is_too_far else due_at


def _zone(schedule: Schedule) -> tzinfo:
    """Return a schedule's zone. The machine's is read from its file, since we have the TZ of whoever started us."""
    from zoneinfo import ZoneInfo

    if schedule.timezone:
        return ZoneInfo(schedule.timezone)
    with suppress(FileNotFoundError), open(_MACHINES_ZONE, "rb") as file:
        return ZoneInfo.from_file(file)
    return UTC
