"""What capture costs the job that prints, and everyone else."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.logs import write_log
from bench.measuring import BIN, compare, medians, ms, peak_memory, row, scratch_client, timed
from bench.peers import PEERS, found, quietly

_REPEATS = 3


def self_timed(folder: Path, command: str) -> tuple[Path, Callable[[], float]]:
    """A script that notes its own run time, and a function that waits for that."""
    script, times = folder / "job.sh", folder / "times"
    script.write_text(f"a=$(date +%s%N); {command}; echo $a $(date +%s%N) > {times}.new; mv {times}.new {times}\n")

    def run_time() -> float:
        while not times.exists():
            time.sleep(0.01)
        began, ended = map(int, times.read_text().split())
        times.unlink()
        return (ended - began) / 1e9

    return script, run_time


def _measure(folder: Path, what: str, command: str) -> float:
    script, run_time = self_timed(folder, command)
    rounds = []
    with scratch_client() as client:
        for _ in range(_REPEATS):
            (folder / "copy").unlink(missing_ok=True)
            baseline = timed(lambda: subprocess.run(f"{command} | cat > {folder}/copy", shell=True, check=True))
            rounds.append((baseline, timed(lambda: client.run(["sh", script])), run_time()))
        peak = peak_memory(client)
    baseline, stored, own = map(statistics.median, zip(*rounds, strict=True))
    compare(f"{what}: the child's own run time", own, "through `cat`", baseline)
    compare(f"{what}: until stored and searchable", stored, "the same", baseline)
    row(f"{what}: the supervisor's peak memory", f"{peak:.0f} MB")
    return baseline


def capture(folder: Path) -> None:
    log = write_log(folder / "plain.log", 200_000_000)
    baseline = _measure(folder, "200 MB log", f"cat {log}")
    _measure(folder, "200 MB, coloured", f"cat {write_log(folder / 'coloured.log', 200_000_000, coloured=True)}")
    _measure(folder, "20 MB, one write a line", f"head -c 20000000 {log} | grep --line-buffered ''")
    for name, (open_peer, package) in PEERS.items():
        if not found(name):
            row(f"{name}: skipped, not installed ({package})", "")
            continue
        script, run_time = self_timed(folder, f"cat {log}")
        with open_peer(folder, script) as peer:
            peer.start(script)
            compare(f"Peer {name}, 200 MB log: the child's own run time", run_time(), "through `cat`", baseline)
            listing, bare = medians(10, lambda: quietly(peer.listing), lambda: quietly([found("python"), "-c", "pass"]))
            compare(f"Peer {name}: its own list of jobs", listing, "`python -c pass`", bare)


def pipeline(folder: Path) -> None:
    log = write_log(folder / "plain.log", 1_000_000_000)
    pipelines = {
        "1 GB of random bytes, to `cat`": ("head -c 1000000000 /dev/urandom", "cat"),
        "1 GB log, to `sha256sum`": (f"cat {log}", "sha256sum"),
        "1 GB log, to `cat`": (f"cat {log}", "cat"),
    }
    peaks = []
    for what, (writer, reader) in pipelines.items():
        rounds = []
        for _ in range(_REPEATS):
            with scratch_client() as client:

                def shell(script: str, home: str = client.home) -> None:
                    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
                    subprocess.run(script, shell=True, check=True, env=os.environ | {"PROCKEEP_HOME": home}, **quiet)

                alone = timed(partial(shell, f"{writer} | {reader}"))
                # The job notes the peak memory of its keeper and of the `prockeep` command, whose PID is the shell's.
                job = f"{writer}; grep -h VmHWM /proc/$PPID/status /proc/$CALLER/status >{folder}/peaks"
                caller = f"""sh -c 'CALLER=$$ exec "$@"' sh {BIN}/prockeep run -c '{job}'"""
                ours = timed(partial(shell, f"{caller} | {reader}"))
                rounds.append((alone, ours, ours + timed(client.ps)))
                own = [int(kb) * 1024 / 1e6 for kb in (folder / "peaks").read_text().split()[1::3]]
                peaks.append((*own, peak_memory(client)))
        alone, ours, stored = map(statistics.median, zip(*rounds, strict=True))
        compare(f"{what}: through `run`", ours, "alone", alone)
        compare(f"{what}: until it is also stored", stored, "the same", alone)
    row(
        "Peak memory of the keeper, `run` and the supervisor",
        ", ".join(f"{max(each):.0f} MB" for each in zip(*peaks, strict=True)),
    )


def flood(folder: Path) -> None:
    log = write_log(folder / "flood.log", 20_000_000)
    with scratch_client() as client:
        job = client.start("echo up; sleep 600", until="up").job.id

        def slow_status() -> float:
            times = [timed(lambda: client.status(job)) + (time.sleep(0.003) or 0) for _ in range(400)]
            return statistics.quantiles(times, n=20)[-1]

        quiet = slow_status()
        client.start(f"while :; do cat {log}; done", until="req")
        busy = slow_status()
    row("`status` beside a flood, 95th percentile", ms(busy), f"when quiet: {ms(quiet)}", f"{busy / quiet:.1f}x")
