"""A run with the caller in the loop: the job reads the caller's stdin, and the caller gets the job's exact output."""

import io
import json
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import IO, Any, NamedTuple

from prockeep.client.session import Session
from prockeep.client.streams import inputs
from prockeep.client.streams.lending import Descriptors, Lender
from prockeep.client.streams.outputs import Destination
from prockeep.keeper.protocol import MAX_LENT
from prockeep.model import limits, requests
from prockeep.model.callbacks import OnGap, OnOutput
from prockeep.model.caller import Lending
from prockeep.model.errors import READER_VARIABLE, ProckeepError, bad_argument, output_lost
from prockeep.model.jobs import Job
from prockeep.model.results.base import JOINED, STILL_MASKED, STILL_OPEN, has_warning
from prockeep.model.results.replies import FoundJson, Reply, with_note
from prockeep.model.wire import from_json
from prockeep.own_python import own_environment

_PROMPT_PAUSE_S = 1.0  # `wait` also returns at a prompt
_LINGER_S = 0.02  # a command that is over by then needs no second call


class Attendance(NamedTuple):
    """What the caller of `Client.run` has given, apart from the job's options."""

    stdin: IO[Any] | None
    stdout: int | None
    stderr: int | None
    pass_fds: Sequence[int]
    closed_fds: Sequence[int]
    on_start: Callable[[Job], object] | None
    on_attempt: Callable[[int], object] | None
    on_output: OnOutput | None
    on_gap: OnGap | None


class ForegroundRun:
    """Runs a command in two calls, one that starts it and one that waits, and lends it the caller's streams."""

    def __init__(self, session: Session, request: requests.Run, caller: Attendance) -> None:
        self._session = session
        self._request = request
        self._caller = caller
        self._began = time.monotonic()
        self._job: Job | None = None
        self._has_job = threading.Event()
        self._input_error: Exception | None = None
        self._stdout = bytearray() if request.wants_exact_json else None  # of the last attempt
        self._destinations = [each for each in map(self._destination, (1, 2)) if each]

    def reply(self) -> Reply:
        with ExitStack() as stack:
            stack.callback(self._has_job.set)
            descriptors = self._descriptors(stack)
            lender = None
            if descriptors.has_any or self._caller.on_attempt:
                lender = stack.enter_context(closing(Lender(self._session.home, descriptors, self._on_attempt)))
            first = self._session.call(self._without_waiting(lender, descriptors), Reply)
            self._job = first.job
            self._has_job.set()
            if self._caller.on_start:
                self._caller.on_start(first.job)
            if first.reason == "reused":
                return self._join(first, descriptors.stdin)
            if lender:
                lender.begin_delivery()
            reply = first
            if first.reason != "ended" or self._needs_full_reply:
                reply = self._wait(first.job, cursor=requests.START, has_output=self._needs_only_outcome)
            if lender:
                reply = self._finish_delivery(reply, lender)
        if has_warning(first.note) and not has_warning(reply.note):
            reply = with_note(reply, first.note)
        return self._with_exact_json(reply)

    def _destination(self, number: int) -> Destination | None:
        caller = self._caller
        if number in caller.closed_fds and not self._request.stored.pty:
            return None
        descriptor = caller.stdout if number == 1 else caller.stderr
        callbacks = [caller.on_output] if caller.on_output else []
        callbacks += [self._collect] if number == 1 and self._stdout is not None else []
        return Destination(number, descriptor, callbacks) if callbacks or descriptor is not None else None

    def _descriptors(self, stack: ExitStack) -> Descriptors:
        caller, options = self._caller, self._request.stored
        limits.check_size("the number of descriptors to pass", len(caller.pass_fds), MAX_LENT - 4, "close some")
        if not (set(caller.closed_fds) <= {0, 1, 2} and all(each > 2 for each in caller.pass_fds)):
            raise bad_argument("pass_fds are above 2, and closed_fds are not", "use stdin, stdout or stderr for those")
        try:
            others = [inputs.CallerInput(each) for each in caller.pass_fds]
            stdin = None if caller.stdin is None else self._input_from(caller.stdin, stack)
        except (OSError, ValueError) as error:
            raise bad_argument(f"stdin or pass_fds cannot be used: {error}", "give files that are open") from None
        if options.pty and stdin and stdin.is_empty:
            stdin = None
        may_retry = options.retries > 0 or options.repeat > 1 or options.restart != "no"
        relay = None
        if stdin and not stdin.is_empty:
            must_be_seen = may_retry or self._request.until_input  # the keeper has to know what the job reads
            if options.pty or not stdin.can_be_lent or (stdin.state and must_be_seen):
                relay = inputs.InputRelay(stdin, may_retry, options.pty, self._on_input_error)
        return Descriptors(stdin, relay, self._destinations, others, caller.closed_fds, options.pty)

    def _input_from(self, file: IO[Any], stack: ExitStack) -> inputs.CallerInput:
        if (descriptor := inputs.descriptor_of(file)) is None:
            connection = stack.enter_context(inputs.through_socket(file, self._on_input_error))
            return inputs.CallerInput.of_file_object(connection.fileno())
        if isinstance(buffer := getattr(file, "buffer", file), io.BufferedIOBase) and buffer.seekable():
            stack.callback(buffer.tell)  # or it would go on from where it thinks that its descriptor stands
        return inputs.CallerInput(descriptor)

    def _without_waiting(self, lender: Lender | None, descriptors: Descriptors) -> requests.Run:
        """Make the first half of the run: the request that starts its job, and returns almost at once."""
        request = self._request
        arguments = {name: value for name, value in request.given().items() if name not in requests.Waiting.options}
        linger = _LINGER_S if request.max_wait is None else min(_LINGER_S, request.max_wait)
        arguments |= {"max_wait": 0, "linger": linger, "max_chars": request.max_chars, "max_bytes": request.max_bytes}
        if lender:
            arguments["stdin_streamed"] = bool(descriptors.stdin and not descriptors.stdin.is_empty)
            arguments["lending"] = Lending(
                lender.key,
                input_name=descriptors.input_name if descriptors.inputs else None,
                input_key=" ".join(each.key for each in descriptors.inputs),
                has_output=self._needs_only_outcome,
                is_merged=descriptors.is_merged,
            )
        return requests.Run(arguments)

    @property
    def _needs_full_reply(self) -> bool:
        """Whether the caller wants something that the reply to the first half lacks, even if the job has ended."""
        request = self._request
        return request.has_condition or request.digest or request.wants_json or self._session.has_reader

    @property
    def _needs_only_outcome(self) -> bool:
        request = self._request
        return self._caller.stdout is not None and not (request.has_condition or request.digest or request.wants_json)

    @property
    def _time_left(self) -> float | None:
        max_wait = self._request.max_wait
        return max_wait and max(0.0, max_wait - (time.monotonic() - self._began))

    def _wait(self, job: Job, **how: object) -> Reply:
        waiting = {name: value for name, value in self._request.given().items() if name in requests.FinishRun.options}
        wait = requests.FinishRun({"job": job.id, **waiting, "max_wait": self._time_left, **how})
        try:
            return self._session.ask(wait, Reply, is_continuing=True)
        except ProckeepError as error:
            if error.code == "upgraded" and how.get("has_output") and (reply := self._wait_in_new_build(job)):
                return reply
            if error.code in ("daemon_stopped", "upgraded"):  # to repeat this call would run the job twice
                error.hint = f"the job runs on, and `prockeep wait {job.id}` gives its output and its status"
            raise

    def _wait_in_new_build(self, job: Job) -> Reply | None:
        """Learn how the job ends from the `prockeep` command, whose JSON is public. Its keeper goes on delivering."""
        import subprocess

        command = [sys.executable, "-P", "-m", "prockeep", "wait", "--json", job.id]
        environment = own_environment() | {"PROCKEEP_HOME": self._session.home.path, READER_VARIABLE: ""}
        with suppress(OSError, ValueError, TypeError):
            while self._request.max_wait is None:
                done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=environment)
                if not (reply := from_json(Reply, json.loads(done.stdout))).job.live:
                    return reply
                time.sleep(_PROMPT_PAUSE_S)
        return None

    def _join(self, first: Reply, stdin: inputs.CallerInput | None) -> Reply:
        """Follow a job that another call has started. Its output can only come from the history."""
        from prockeep.client.streams.following import Follower

        def refuse_gap(job: str, size: int) -> None:
            raise output_lost(job, f"this call joined it, and {size:,} bytes are no longer stored")

        destinations = {each.number: each for each in self._destinations}
        follower = Follower(self._session, {"job": first.job.id, "in_flight": True}, self._caller.on_gap or refuse_gap)

        def pass_on(for_s: float | None) -> None:
            for stream, data in follower.raw(follow=for_s != 0, for_s=for_s) if destinations else ():
                destination = destinations.get(2 if stream.label == "stderr" else 1)
                if destination and not destination.take(data):
                    destination.check(first.job.id)

        pass_on(0 if self._request.has_condition else self._time_left)
        reply = self._wait(first.job, cursor=requests.START if destinations else None)
        pass_on(0)
        return with_note(reply, f"{JOINED}, and left its stdin unread" if stdin and stdin.has_data else JOINED)

    def _on_attempt(self, number: int) -> None:
        if self._stdout:
            self._stdout.clear()
        if self._caller.on_attempt:
            self._caller.on_attempt(number)

    def _on_input_error(self, error: Exception) -> None:
        """Stop the job, which must not take a part of its input for all of it."""
        self._input_error = error
        self._has_job.wait()
        if self._job:
            with suppress(ProckeepError):
                self._session.call(requests.Stop({"job": self._job.id}), object)

    def _finish_delivery(self, reply: Reply, lender: Lender) -> Reply:
        job = reply.job
        lender.finish(not job.live, self._session.supervisor.check_open)
        if self._destinations and not job.live and job.attempt not in {0, *lender.delivered}:
            job = self._as_it_first_ended(job)
        self._check_delivery(job, lender)
        note = f"{STILL_OPEN}: `prockeep logs {job.id}` has anything that it prints later"
        return with_note(replace(reply, job=job), note if lender.has_left_early and job.leftovers else None)

    def _as_it_first_ended(self, job: Job) -> Job:
        """Leave out any attempts that another caller's `restart` has added since this run's own end."""
        from prockeep.model.results.listings import Events

        listing = requests.EventsQuery({"job": job.id, "after": 0})
        attempt = 0
        for event in self._session.call(listing, Events, is_continuing=True).events:
            attempt = event.detail["attempt"] if event.kind == "started" else attempt
            if event.kind == "ended" and attempt < job.attempt:
                outcome: dict[str, Any] = {name: event.detail.get(name) for name in ("exit_code", "signal", "error")}
                return replace(job, state=event.detail["state"], attempt=attempt, ended_at=event.time, **outcome)
        return job

    def _check_delivery(self, job: Job, lender: Lender) -> None:
        """Raise if input or output did not get through. A job that has failed on a broken pipe reports that itself."""
        if error := self._input_error or lender.failure:
            raise error
        for destination in self._destinations:
            if not (destination.has_broken_pipe and job.failed and job.state in ("exited", "killed")):
                destination.check(job.id)
        missing = set(range(1, job.attempt + 1)) - lender.delivered
        if missing and self._destinations and not job.live and job.state != "lost":
            raise output_lost(job.id, f"the keeper of attempt {min(missing)} did not pass it on")

    def _collect(self, _stream: str, data: bytes) -> None:
        if self._stdout is not None and len(self._stdout) <= limits.MAX_REQUEST_BYTES:
            self._stdout += data

    def _with_exact_json(self, reply: Reply) -> Reply:
        """Have the JSON value taken from the bytes that came here, if the history lacks some."""
        if self._stdout is None or reply.job.live or not (reply.dropped_bytes or STILL_MASKED in (reply.note or "")):
            return reply
        from prockeep.text.clean import clean

        hint = f"the job has run, as {reply.job.id}; have it write its JSON to a file"
        limits.check_size("the stdout to extract JSON from", len(self._stdout), limits.MAX_REQUEST_BYTES, hint)
        request = requests.FindJson({"text": clean(bytes(self._stdout)), "schema": self._request.schema})
        return self._session.call(request, FoundJson, is_continuing=True).put_in(replace(reply, note=None))
