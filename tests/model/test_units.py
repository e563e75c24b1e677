import time

import pytest

from prockeep.model import units


@pytest.mark.parametrize(
    ("text", "seconds"), [("500ms", 0.5), ("5m", 300), ("2h", 7200), ("7d", 604800), ("1.5", 1.5), ("1m30s", 90)]
)
def test_durations(text, seconds):
    assert units.parse_duration(text) == seconds


@pytest.mark.parametrize(("text", "size"), [("10MB", 10**7), ("2GiB", 2 << 30), (4096, 4096), ("1.5 kb", 1500)])
def test_sizes(text, size):
    assert units.parse_size(text) == size


@pytest.mark.parametrize(("text", "seconds"), [("1h 30m", 5400), ("5 s", 5), (" 1 h 5 ms ", 3600.005), ("5M", 300)])
def test_spaces_may_stand_around_a_unit(text, seconds):
    assert units.parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["1 2", "1 2s", "1 m s", "1 .5", "1. 5s", "1 000", "1h 30", "1h 3 0m", "1\t2", " "])
@pytest.mark.parametrize("parse", [units.parse_duration, units.parse_time])
def test_a_space_joins_nothing(parse, text):
    with pytest.raises(ValueError, match="such as"):
        parse(text)


@pytest.mark.parametrize("text", ["1 2", "1 2MB", "1 M B", "1" + " " * 39 + "GB", "1MB" + " " * 40 + "and more"])
def test_a_size_is_read_whole_or_refused(text):
    with pytest.raises(ValueError, match="such as"):
        units.parse_size(text)


@pytest.mark.parametrize("text", ["6M", "6 M", "1w 6M", "6M ago"])
def test_an_age_that_may_be_months_is_refused(text):
    with pytest.raises(ValueError, match="180d"):
        units.parse_time(text)
    assert time.time() - units.parse_time("90m ago").timestamp() == pytest.approx(5400, abs=60)
