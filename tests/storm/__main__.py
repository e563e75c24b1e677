"""Race several clients on a few shared jobs and names, and report whatever breaks a promise."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import suppress
from pathlib import Path

from prockeep import Client, ProckeepError, __version__
from tests.storm.rounds import HANG_S, Round, Tally
from tests.support.installs import RELEASES, Installation, build_release
from tests.support.processes import MARK, assert_none_left

CALLS_IN_A_ROUND = 1000


def parse_arguments():
    parser = argparse.ArgumentParser("scripts/storm races", description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000, help="how many calls in all (default: 100,000)")
    parser.add_argument("--seed", type=int, default=1, help="the seed of the first round; each round adds 1")
    kills = "when to kill the supervisor at random moments; by default, in rounds with an even seed"
    parser.add_argument("--kills", choices=["never", "even", "always"], default="even", help=kills)
    late = "how long a call may take in a round without kills (default: 3); none waits for over 0.1 s by design"
    parser.add_argument("--late", type=float, default=3, metavar="SECONDS", help=late)
    parser.add_argument("--release", metavar="COMMIT", help="test this commit instead of the checkout; 1.0 or 1.1 too")
    return parser.parse_args()


def storm_a_release(arguments, folder):
    (folder / "source").mkdir()
    commit = RELEASES.get(f"{arguments.release}.0", arguments.release)
    installation = Installation(folder / "venv", build_release(commit, folder / "source"))
    options = [f"--{name}={getattr(arguments, name)}" for name in ("calls", "seed", "kills", "late")]
    return subprocess.run([installation.bin / "python", "-m", "tests.storm", *options]).returncode


def storm(arguments, folder):
    os.environ.update({"PROCKEEP_HOME": str(folder / "home"), MARK: (mark := uuid.uuid4().hex)})
    for name in ("PROCKEEP_WORKSPACE", "PROCKEEP_JOB", "PROCKEEP_READER"):
        os.environ.pop(name, None)
    tally, began = Tally(), time.monotonic()
    try:
        Client().daemon("start")
        for seed, done in enumerate(range(0, arguments.calls, CALLS_IN_A_ROUND), arguments.seed):
            with_kills = arguments.kills == "always" or (arguments.kills == "even" and seed % 2 == 0)
            told = len(tally.findings)
            round_ = Round(folder / f"round{seed}", seed, tally, HANG_S if with_kills else arguments.late)
            round_.play(min(CALLS_IN_A_ROUND, arguments.calls - done), with_kills)
            print("".join(f"{finding}\n" for finding in tally.findings[told:]), end="", flush=True)
    finally:
        with suppress(ProckeepError):
            Client().stop(all=True, everywhere=True, grace=0)
        Client().daemon("stop")
        assert_none_left(mark)
    if "Traceback" in (log := (folder / "home" / "supervisor.log").read_text()):
        tally.findings.append(log)
        print(f"The supervisor's log has a traceback:\n{log[log.index('Traceback') :][:20_000]}")
    print_summary(tally, time.monotonic() - began)
    return bool(tally.findings)


def print_summary(tally, seconds):
    for name, slowest in sorted(tally.slowest.items()):
        outcomes = Counter({outcome: count for (each, outcome), count in tally.outcomes.items() if each == name})
        listed = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
        print(f"{name:14} slowest {slowest:4.1f} s  {listed}")
    print(
        f"prockeep {__version__}: {tally.outcomes.total():,} calls, {tally.kills:,} kills and "
        f"{tally.audited_jobs:,} audited jobs in {seconds:.0f} s; {len(tally.findings)} findings"
    )


if __name__ == "__main__":
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="storm") as folder:
        sys.exit((storm_a_release if arguments.release else storm)(arguments, Path(folder)))
