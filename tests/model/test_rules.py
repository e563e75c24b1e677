from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prockeep import ProckeepError
from prockeep.model import requests, units
from prockeep.model.cursors import Cursor, SearchCursor, Shown
from prockeep.model.keys import key_bytes
from prockeep.model.outcomes import Outcome, plan_retry
from prockeep.model.protocol import Envelope
from prockeep.model.record import Record, Spec
from prockeep.model.states import LIVE, TRANSITIONS, State, Trigger
from tests.support.commands import refused

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


def test_every_cell_of_the_transition_table_is_decided():
    assert set(TRANSITIONS) == set(product(State, Trigger))
    assert set(TRANSITIONS.values()) == {*State, None}


def test_only_a_restart_changes_an_ended_state():
    for (state, trigger), following in TRANSITIONS.items():
        if state not in LIVE and trigger is not Trigger.REQUEUED:
            assert following in (None, state)


@pytest.mark.parametrize(
    ("failures", "ran_s", "wait_s"), [(0, 1, 1), (1, 1, 3), (2, 1, 9), (9, 1, 60), (10**6, 1, 60), (9, 60, 1)]
)
def test_backoff_grows_is_capped_and_resets(failures, ran_s, wait_s):
    record = Record(1, Spec(["x"], "/", "/", restart="always", backoff=3.0), "", "", 0, failures=failures)
    assert plan_retry(record, Outcome(Trigger.EXITED, 0, exit_code=1, duration_s=ran_s)).wait_s == wait_s


@pytest.mark.parametrize(
    ("text", "seconds"), [("500ms", 0.5), ("5m", 300), ("2h", 7200), ("7d", 604800), ("1.5", 1.5), ("1m30s", 90)]
)
def test_durations(text, seconds):
    assert units.parse_duration(text) == seconds


@pytest.mark.parametrize(("text", "size"), [("10MB", 10**7), ("2GiB", 2 << 30), (4096, 4096), ("1.5 kb", 1500)])
def test_sizes(text, size):
    assert units.parse_size(text) == size


@pytest.mark.parametrize(
    ("name", "plain", "application"),
    [
        ("ctrl-c", b"\x03", b"\x03"),
        ("Ctrl+D", b"\x04", b"\x04"),
        ("up", b"\x1b[A", b"\x1bOA"),
        ("ctrl-left", b"\x1b[1;5D", b"\x1b[1;5D"),
        ("f1", b"\x1bOP", b"\x1bOP"),
        ("f12", b"\x1b[24~", b"\x1b[24~"),
        ("page-down", b"\x1b[6~", b"\x1b[6~"),
        ("alt-b", b"\x1bb", b"\x1bb"),
        ("ctrl-]", b"\x1d", b"\x1d"),
        ("Q", b"Q", b"Q"),
    ],
)
def test_keys(name, plain, application):
    assert (key_bytes(name), key_bytes(name, application_cursor=True)) == (plain, application)


@given(st.lists(st.integers(0, 1 << 50), min_size=6, max_size=6))
def test_a_cursor_comes_back_equal(numbers):
    cursor = Cursor(numbers[0], numbers[1], Shown(*numbers[2:4]), Shown(*numbers[4:]))
    assert Cursor.parse(str(cursor), cursor.job) == cursor


@given(st.text() | st.from_regex(r"[cs][0-9a-f.]{0,40}-[0-9a-f]{4}", fullmatch=True))
def test_a_made_up_cursor_is_refused(text):
    with refused("bad_argument"):
        Cursor.parse(text, 1)
    with refused("bad_argument"):
        SearchCursor.parse(text)


@given(st.sampled_from(sorted(requests.BY_OP)), st.data())
def test_any_arguments_are_refused_or_survive_the_wire(op, data):
    kind = requests.BY_OP[op]
    needed = {
        name: "1" if name in ("pid", "signal") else "x" for name, option in kind.options.items() if option.required
    }
    names = st.sampled_from([*kind.options, "unknown"])
    try:
        request = kind(needed | data.draw(st.dictionaries(names, JSON, max_size=2)))
    except ProckeepError as error:
        assert error.code == "bad_argument"
        return
    sent = Envelope.parse(Envelope("1", op, "id", request.given(), requests.Caller("/")).encode())
    assert repr(kind(sent.arguments).given()) == repr(request.given())
