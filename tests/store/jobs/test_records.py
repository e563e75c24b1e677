"""What the database derives from its jobs' rows, and what it leaves out of them."""

from hypothesis import given, settings
from hypothesis import strategies as st

from prockeep.model.record import Origin, Spec
from prockeep.model.wire import to_json
from prockeep.store.jobs import facts, listings, records
from prockeep.store.jobs.facts import AttemptId
from prockeep.store.output.appending import add_gaps
from tests.support.stores import Store

STEPS = st.tuples(
    st.sampled_from(["add", "add", "gap", "git", "git_at_end", "remove"]), st.integers(0, 2), st.integers(1, 4)
)


@settings(max_examples=60)
@given(st.lists(STEPS, max_size=25))
def test_totals_and_shared_states_of_git_follow_their_jobs(steps):
    (store := Store(workspace="0")).end()
    db, places, gaps, states = store.db, {1: "0"}, {}, {}
    for step, choice, job in steps:
        if step == "add":
            places[(store := Store(after=store, workspace=str(choice))).job] = str(choice)
            store.end()
        elif job not in places:
            continue
        elif step == "gap":
            add_gaps(db, job, [(0, choice + 1)])
            gaps[job] = max(gaps.get(job, 0), choice + 1)
        elif step == "remove":
            records.remove(db, job)
            del places[job]
        else:
            facts.save(db, AttemptId(job, 1), step, {"commit": choice})
            states[job, step] = choice
    for workspace in ("0", "1", None):
        here = [job for job, place in places.items() if workspace in (None, place)]
        assert listings.totals_of(db, workspace) == (len(here), sum(gaps.get(job, 0) for job in here))
    kept = {key: choice for key, choice in states.items() if key[0] in places}
    assert {(job, kind): facts.load(db, AttemptId(job, 1), kind)["commit"] for job, kind in kept} == kept
    assert db.execute("SELECT count(*) FROM git_states").fetchone()[0] == len(set(kept.values()))


def test_the_defaults_that_stored_jobs_leave_out_never_change():
    promised = (
        {"rows": 40, "cols": 120, "retries": 0, "repeat": 1, "backoff": 2.0, "max_backoff": 60.0, "restart": "no"}
        | {"stop_signal": "SIGTERM", "stop_scope": "parents-first", "env": {}}
        | dict.fromkeys(["backoff_after_timeout", "notice_errors", "stdin_open"], True)
        | dict.fromkeys(["pty", "first_stdin_open", "brief", "is_redacted", "stops_leftovers", "foreground"], False)
        | {"env_files": [], "after": [], "readers": []}
    )
    defaults = to_json(Spec(None, None, None)) | to_json(Origin())
    assert {name: value for name, value in defaults.items() if value is not None} == promised
