"""The two threads of a run whose caller is in the loop: one streams its stdin in, and one its output out."""

from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from prockeep.client.session import Session
from prockeep.client.streams.following import Follower, warn_of_gap
from prockeep.model import requests
from prockeep.model.callbacks import OnGap, OnOutput, OutputUnwanted
from prockeep.model.errors import ProckeepError
from prockeep.model.jobs import Job
from prockeep.model.options import input_bytes
from prockeep.model.replies import OneJob

_READ_BYTES = 1 << 20


def start_streaming_in(session: Session, job: Job, source: IO[Any]) -> None:
    _in_thread(lambda: _stream_in(session, job, source))


def _in_thread(work: Callable[[], None]) -> Callable[[], None]:
    """Start a thread, and return the function that waits for it."""
    from threading import Thread  # a command that is over at once does without

    thread = Thread(target=work, daemon=True)
    thread.start()
    return thread.join


def _stream_in(session: Session, job: Job, source: IO[Any]) -> None:
    """Copy a file to a job's input. A terminal gets an end of file only after some input, or a REPL would end."""

    def feed(**what: object) -> None:
        session.call(requests.Feed({"job": job.id, "attempt": 1, **what}), OneJob, is_continuing=True)

    has_fed = False
    with suppress(ProckeepError):  # the job has ended, or closed its stdin
        with suppress(OSError, ValueError):
            while data := _read_some(source):
                feed(data=data)
                has_fed = True
        if has_fed or not job.pty:
            feed(eof=True)


def _read_some(source: IO[Any]) -> bytes:
    """Read what has come so far, where the file can tell."""
    data = getattr(source, "read1", source.read)(_READ_BYTES)
    return input_bytes(data) if isinstance(data, str) else bytes(data or b"")


class OutputRelay:
    """Passes a job's output to a callback, from a thread while the job is live."""

    def __init__(self, session: Session, job: Job, on_output: OnOutput, on_gap: OnGap | None) -> None:
        self._follower = Follower(session, {"job": job.id}, on_gap or warn_of_gap)
        self._on_output = on_output
        self._failure: BaseException | None = None
        self._join = _in_thread(self._follow) if job.live else lambda: None

    def finish(self, session: Session) -> None:
        """Print the rest of the output, once the thread's own session is closed."""
        self._join()
        if self._failure:
            raise self._failure
        self._follower.session = session
        self._print(follow=False)

    def _follow(self) -> None:
        try:
            with suppress(ProckeepError):
                self._print(follow=True)
        except BaseException as error:
            self._failure = error

    def _print(self, follow: bool) -> None:
        try:
            for stream, data in self._follower.raw(follow):
                self._on_output(stream.label, data)
        except OutputUnwanted:
            self._follower.is_over = True
