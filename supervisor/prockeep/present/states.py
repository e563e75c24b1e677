"""The words for how a job or an attempt stands. Every front-end takes them from here."""

from typing import Literal, NamedTuple

from prockeep.model.jobs import Attempt, Job, State, has_failed

Tone = Literal["good", "waiting", "bad", "done"]


class Remark(NamedTuple):
    """Something about a job that its state does not say."""

    text: str
    tone: Tone


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or f'{noun}s'}"


def describe_ending(state: str, exit_code: int | None, signal: str | None) -> str:
    if state == State.EXITED:
        return "ended with an unknown code" if exit_code is None else f"exited {exit_code}"
    return f"killed by {signal}" if state == State.KILLED else state.replace("_", " ")


def words(run: Job | Attempt) -> str:
    """Word a state, in two or three words."""
    if isinstance(run, Job) and run.state == State.BACKOFF:
        return "in a crash loop" if run.crash_loop else "about to retry"
    if isinstance(run, Attempt) and run.unhealthy:
        return "stopped as unhealthy"
    return describe_ending(run.state, run.exit_code, run.signal)


def readiness(run: Job | Attempt) -> str | None:
    """Word what the check of a running service says."""
    if isinstance(run, Job) and run.state == State.RUNNING and run.ready is not None:
        return "ready" if run.ready else "not ready"
    return None


def in_short(run: Job | Attempt) -> str:
    """Word a state where there is little room. Readiness implies that the job runs."""
    return readiness(run) or words(run)


def tone(run: Job | Attempt) -> Tone:
    job = run if isinstance(run, Job) else None
    if has_failed(run.state, run.exit_code) or (run.crash_loop if isinstance(run, Job) else run.unhealthy):
        return "bad"
    if run.state == State.RUNNING:
        return "waiting" if job and job.ready is False else "good"
    return "waiting" if run.state in (State.QUEUED, State.STOPPING) or (job and job.leftovers) else "done"


def has_hidden_crashes(job: Job) -> bool:
    """Tell whether a job has crashed more often than its state shows."""
    return job.crashes > (job.failed and not job.live)


def remarks(job: Job) -> list[Remark]:
    applying = {
        Remark("crash loop", "bad"): job.crash_loop and job.state != State.BACKOFF,
        Remark("ready", "good"): job.ready and not job.live,  # it has daemonised
        Remark(f"{job.leftovers} left running", "waiting"): job.leftovers,
        Remark(counted(job.crashes, "crash", "crashes"), "bad"): has_hidden_crashes(job),
        Remark("abandoned", "waiting"): job.abandoned,
    }
    return [remark for remark, applies in applying.items() if applies]
