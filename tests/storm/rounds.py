"""One round of the race storm: several clients call at random in one workspace, and then all is audited."""

import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import chdir, suppress
from dataclasses import dataclass, field
from itertools import count

import psutil

from prockeep import Client, ProckeepError, __version__
from tests.storm import checks
from tests.storm.calls import CALLS, NAMES, SERVICES
from tests.support.processes import eventually, kill_supervisor, marked, named

CALLERS = 6
RELEASE = tuple(int(part) for part in __version__.split(".")[:2])
HANG_S = 30  # enough for a grace, and for several supervisors to start and be killed
# What a call may be told when another came first, or when it picked a job that does not suit it.
REFUSALS = {"not_found", "name_in_use", "not_running", "still_running", "stdin_closed", "not_ready", "still_starting"}
REFUSALS |= {"input_missing"}


@dataclass
class Tally:
    """What the rounds so far have done and found."""

    findings: list[str] = field(default_factory=list)
    outcomes: Counter = field(default_factory=Counter)
    slowest: dict[str, float] = field(default_factory=dict)
    audited_jobs: int = 0
    kills: int = 0


class Caller:
    """One client's own run of chance. A seed fixes its choices, but not how they interleave with the others'."""

    def __init__(self, round_, number):
        self.chance = random.Random(f"{round_.seed}/{number}")
        self.client = Client(brief=True, reader=f"storm{number}") if number % 2 and RELEASE >= (1, 1) else Client()
        self.call_under_way = None
        self._round = round_
        self._tokens = (f"token{number}.{serial}" for serial in count())

    def job(self):
        """A name or one of the newest jobs, so that calls collide."""
        newest = self._round.known[-3:]
        return self.chance.choice(NAMES if not newest or self.chance.random() < 0.4 else newest)

    def token(self):
        return next(self._tokens)


class Round:
    def __init__(self, workspace, seed, tally, late_s):
        self.seed = seed
        self.known = []
        self._workspace = workspace
        self._tally = tally
        self._late_s = late_s
        self._removed = set()
        self._lock = threading.Lock()

    def play(self, calls, with_kills):
        for folder in (".git", "ledgers", "holders"):
            (self._workspace / folder).mkdir(parents=True)
        for name in NAMES:
            (self._workspace / "holders" / name).touch()
        (self._workspace / "prockeep.toml").write_text(SERVICES)
        with chdir(self._workspace):
            self._race(calls, with_kills)
            try:
                self._audit(Client())
            except (ProckeepError, AssertionError) as error:
                self._report([f"the audit failed: {error!r}"])

    def _report(self, findings):
        self._tally.findings += [f"round {self.seed}: {finding}" for finding in findings]

    def _race(self, calls, with_kills):
        callers, chance = [Caller(self, number) for number in range(CALLERS)], random.Random(self.seed)
        with ThreadPoolExecutor(CALLERS) as threads:
            shares = [len(range(number, calls, CALLERS)) for number in range(CALLERS)]
            running = [threads.submit(self._call_often, *pair) for pair in zip(callers, shares, strict=True)]
            answered_at_kills = deque(maxlen=2)
            while wait(running, timeout=chance.uniform(0.2, 3)).not_done:
                for caller in callers:
                    if (call := caller.call_under_way) and time.monotonic() - call[1] > HANG_S:
                        self._report([f"{call[0]} hangs"])
                        caller.client.close()
                # One kill may hit a recovery. On a busy machine, a kill in each would let no call through.
                is_starved = answered_at_kills.count(answered := self._tally.outcomes.total()) == 2
                for supervisor in named("prockeep-daemon") if with_kills and not is_starved else []:
                    answered_at_kills.append(answered)
                    with suppress(psutil.NoSuchProcess):
                        supervisor.kill()
                        self._tally.kills += 1
        for each in running:
            each.result()

    def _call_often(self, caller, calls):
        offered = [call for call in CALLS if call.since <= RELEASE]
        for call in caller.chance.choices(offered, [call.weight for call in offered], k=calls):
            if self._call(caller, call) == "cancelled":
                return

    def _call(self, caller, call):
        name, began, outcome = call.make.__name__, time.monotonic(), "ok"
        with self._lock:
            removed_before = set(self._removed)
        caller.call_under_way = (name, began)
        try:
            self._take_in(name, call.make(caller.client, caller), removed_before)
        except ProckeepError as error:
            outcome = error.code
            if outcome not in REFUSALS and not (outcome == "bad_argument" and "terminal" in str(error)):
                self._report([f"{name} gave {outcome}: {error}"])
        except Exception as error:
            outcome = "exception"
            self._report([f"{name} raised {error!r}"])
        caller.call_under_way = None
        if (seconds := time.monotonic() - began) > call.takes_s + self._late_s:
            self._report([f"{name} took {seconds:.1f} s"])
        with self._lock:
            self._tally.outcomes[name, outcome] += 1
            self._tally.slowest[name] = max(self._tally.slowest.get(name, 0), seconds)
        return outcome

    def _take_in(self, name, reply, removed_before):
        jobs = checks.jobs_in(reply)
        self._report(f"{name} shows {job.id}, which was removed" for job in jobs if job.id in removed_before)
        if name in ("ps", "history"):  # these show one moment
            self._report(checks.names_are_unique(jobs))
        if isinstance(reply, bytes):
            self._report(checks.lines_come_once_and_in_order(reply))
        with self._lock:
            self._removed.update(getattr(reply, "removed", ()) if name.startswith("rm") else ())
            if name in ("run", "start", "up"):
                self.known += [job.id for job in jobs if job.id not in self.known]

    def _audit(self, client):
        client.down()
        client.stop(all=True, grace=0)
        eventually(lambda: not client.ps().jobs)
        self._report(f"{process} is left" for process in _job_processes())
        kill_supervisor(client)  # what was only half removed comes back with the next one
        jobs, outputs = client.history(limit=10_000).jobs, []
        self._report(f"{job.id} was removed, and is back" for job in jobs if job.id in self._removed)
        self._report(f"{job} was lost from history" for job in {*self.known} - self._removed - {j.id for j in jobs})
        for job in jobs:
            events = client.events(job.id, after=0, limit=10_000).events
            outputs.append(output := b"".join(client.iter_output(job.id, raw=True)))
            self._report(checks.events_follow_the_table(job, events))
            self._report(checks.lines_come_once_and_in_order(output))
            self._report(checks.output_matches_the_ledgers(job, events, output, self._workspace))
        self._report(checks.inputs_are_typed_once(outputs))
        self._report(checks.names_never_clashed(self._workspace))
        self._tally.audited_jobs += len(jobs)


def _job_processes():
    found = []
    for process in marked():
        with suppress(psutil.Error):
            found += [process] if "PROCKEEP_JOB" in process.environ() else []
    return found
