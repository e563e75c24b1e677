from datetime import datetime

import pytest

from prockeep.model.record import Schedule
from prockeep.services.schedules import timetable


def at(text):
    return datetime.fromisoformat(text).timestamp()


def runs(cron, after, count):
    schedule, found = Schedule(cron, timezone="America/New_York"), [at(after)]
    for _ in range(count):
        found.append(timetable.next_run(schedule, found[-1]))
    return found[1:]


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("30 2 * * *", "2027-03-13T12:00-05", ["2027-03-14T03:00-04", "2027-03-15T02:30-04"]),
        ("30 1 * * *", "2027-11-06T12:00-04", ["2027-11-07T01:30-04", "2027-11-08T01:30-05"]),
        ("30 1 * * *", "2027-11-07T01:10-05", ["2027-11-08T01:30-05"]),
        ("30 * * * *", "2027-11-07T01:00-04", ["2027-11-07T01:30-04", "2027-11-07T01:30-05", "2027-11-07T02:30-05"]),
    ],
)
def test_a_change_of_the_clocks_neither_skips_nor_doubles_a_run(cron, after, expected):
    assert runs(cron, after, len(expected)) == list(map(at, expected))


def test_a_sixth_field_gives_the_seconds():
    expected = [at("2027-01-01T00:00:20Z"), at("2027-01-01T00:00:40Z")]
    assert runs(timetable.check_cron("*/20 * * * * *"), "2027-01-01T00:00:01Z", 2) == expected


def test_an_interval_keeps_in_step_and_a_late_run_counts_for_a_minute():
    hourly = Schedule(every=3600)
    assert [timetable.next_run(hourly, now, 0) for now in (0, 5, 9000)] == [3600, 3600, 10800]
    assert [timetable.is_on_time(hourly, 0, now) for now in (59, 61, 7230, 7290)] == [True, False, True, False]


def test_only_a_clock_that_was_far_off_moves_a_cron_run():
    daily, due_at = Schedule("0 3 * * *", timezone="UTC"), at("2027-01-02T03:00Z")
    assert timetable.after_setback(daily, due_at, at("2027-01-01T02:00Z")) == due_at
    assert timetable.after_setback(daily, due_at, at("2026-01-01T02:00Z")) == at("2026-01-01T03:00Z")
    assert timetable.after_setback(Schedule(every=60), 1000, 100) == 160
