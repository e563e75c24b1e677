"""How an attempt ended, and whether another follows."""

from dataclasses import dataclass

from prockeep.model.lifecycle import Trigger, Wanted
from prockeep.model.record import Record, Spec

STABLE_AFTER_S = 60.0  # an attempt that ran this long resets the backoff


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended. An unknown outcome is `Trigger.LOST`, with neither a code nor a signal."""

    trigger: Trigger
    time: float
    exit_code: int | None = None
    signal: str | None = None
    error: str | None = None
    duration_s: float | None = None
    cpu_s: float | None = None
    peak_rss_bytes: int | None = None

    @property
    def succeeded(self) -> bool:
        return self.trigger is Trigger.EXITED and self.exit_code == 0

    def __str__(self) -> str:
        if self.trigger is Trigger.TIMED_OUT:
            return "timed out"
        if self.trigger is Trigger.OVER_MEMORY:
            return "went over its memory limit"
        if self.signal:
            return f"died of {self.signal}"
        return "was lost" if self.exit_code is None else f"exited with code {self.exit_code}"


@dataclass(frozen=True)
class Retry:
    wait_s: float
    failures: int


def plan_retry(record: Record, outcome: Outcome) -> Retry | None:
    """Decide whether another attempt follows an outcome, and after how long. None if none does."""
    spec = record.spec
    earlier = 0 if (outcome.duration_s or 0) >= STABLE_AFTER_S else record.failures
    if record.wanted is Wanted.RESTART and record.stop and record.stop.is_failure:
        return Retry(backoff_s(spec, earlier), earlier + 1)
    if record.wanted is not Wanted.RUN or outcome.trigger in (Trigger.STOPPED, Trigger.NOT_SPAWNED):
        return None
    by_policy = spec.restart == "always" or (spec.restart == "on-failure" and not outcome.succeeded)
    # A lost attempt may have done its work, so only a policy that keeps the job up runs it again.
    failed = not outcome.succeeded and outcome.trigger is not Trigger.LOST
    if not (by_policy or (failed and record.retries_used < spec.retries)):
        return None
    if outcome.trigger is Trigger.TIMED_OUT and not spec.backoff_after_timeout:
        return Retry(0, earlier + 1)
    return Retry(backoff_s(spec, earlier), earlier + 1)


def is_repeat_due(record: Record, outcome: Outcome) -> bool:
    """Tell whether `repeat` asks for another attempt. A restart begins another round of them."""
    has_run = outcome.trigger not in (Trigger.STOPPED, Trigger.NOT_SPAWNED, Trigger.LOST)
    return has_run and record.wanted is Wanted.RUN and record.attempt % record.spec.repeat > 0


def backoff_s(spec: Spec, earlier_failures: int) -> float:
    try:
        return min(spec.backoff**earlier_failures, spec.max_backoff)
    except OverflowError:
        return spec.max_backoff
