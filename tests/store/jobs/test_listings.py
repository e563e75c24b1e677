from datetime import UTC, datetime
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep.findings import briefing
from prockeep.model import requests
from prockeep.model.events import Started
from prockeep.model.jobs import State
from prockeep.model.record import Record, Spec
from prockeep.store.jobs import journal, listings, records
from tests.support.stores import empty_database, record_command

JOBS = st.tuples(
    st.sampled_from("ab"), st.none() | st.integers(1, 9), st.integers(0, 1), st.integers(0, 1), st.booleans()
)


@settings(max_examples=150)
@mock.patch.object(listings, "_FEW_JOBS", 2)
@given(st.lists(JOBS, max_size=8), st.sampled_from(["a", None]), st.integers(1, 10), st.data())
def test_the_short_cuts_list_what_a_plain_filter_would(jobs, workspace, since, data):
    db, added = empty_database(), []
    for number, (place, ended_at, code, crashes, is_owned) in enumerate(jobs, start=1):
        spec, state = (
            Spec(["x"], "/", place, owner="me" if is_owned else None),
            State.EXITED if ended_at else State.RUNNING,
        )
        added.append(Record(number, spec, "", "", 0, state, ended_at=ended_at, exit_code=code, crashes=crashes))
        records.add(db, added[-1], None)
        journal.add_event(db, Started(number, 1))
    filters = {
        "since": (datetime.fromtimestamp(since, UTC), lambda each: each.live or each.ended_at >= since),
        "owner": ("me", lambda each: each.spec.owner),
        data.draw(st.sampled_from(["failed", "crashed"])): (True, None),
    }
    tests = {"failed": lambda each: each.failed, "crashed": lambda each: each.failed or each.crashes}
    chosen = data.draw(st.sets(st.sampled_from(list(filters))))
    here = [each for each in added if workspace in (None, each.spec.workspace)]
    passing = [each for each in here if all((filters[name][1] or tests[name])(each) for name in chosen)]
    listed = listings.history(db, requests.History({name: filters[name][0] for name in chosen}), workspace)
    assert [job.id for job in listed.jobs] == [f"j{each.id}" for each in reversed(passing)]
    events = listings.list_events(db, requests.EventsQuery({}), None, workspace).events
    assert [event.job for event in events] == [f"j{each.id}" for each in here]


@pytest.mark.parametrize("workspace", ["a", None])
def test_d2_the_briefing_reaches_an_old_server_that_has_just_crashed(workspace):
    db = empty_database()
    endings = [(1, 0.5), (1, 6000), *((0, 2 + number) for number in range(5001))]
    for number, (code, ended_at) in enumerate(endings, start=1):
        spec = Spec([f"command {number}"], "/", "a")
        records.add(
            db,
            Record(number, spec, "", "", min(number, ended_at), State.EXITED, ended_at=ended_at, exit_code=code),
            None,
        )
    found = briefing.briefing(db, requests.BriefingQuery({}), workspace)
    assert [failure.id for failure in found.failures] == ["j2"]
    assert sum(found.counts.values()) == len(endings) - 1


def test_the_briefing_counts_each_job_once_though_it_reads_only_those_that_matter():
    db = empty_database()
    for text, code in [("make", 2), ("make", 0), ("make", 0), ("./lint", 1), *[("./deploy", 0)] * 5, ("make", 0)]:
        record_command(db, text, "error: no\n" * code, code)
    found = briefing.briefing(db, requests.BriefingQuery({}), "/shop")
    assert [failure.id for failure in found.failures] == ["j4"]
    assert {what: count for what, count in found.counts.items() if count} == {"passed": 8, "fixed": 1}
    brief = briefing.briefing(db, requests.BriefingQuery({"failures": 0}), "/shop")
    assert (brief.failures, brief.counts["older"], brief.jobs) == ([], 10, found.jobs)
