import pytest

from prockeep.model.lifecycle import Trigger
from prockeep.model.outcomes import Outcome, plan_retry
from prockeep.model.record import Record, Spec


@pytest.mark.parametrize(
    ("failures", "ran_s", "wait_s"), [(0, 1, 1), (1, 1, 3), (2, 1, 9), (9, 1, 60), (10**6, 1, 60), (9, 60, 1)]
)
def test_backoff_grows_is_capped_and_resets(failures, ran_s, wait_s):
    record = Record(1, Spec(["x"], "/", "/", restart="always", backoff=3.0), "", "", 0, failures=failures)
    assert plan_retry(record, Outcome(Trigger.EXITED, 0, exit_code=1, duration_s=ran_s)).wait_s == wait_s
