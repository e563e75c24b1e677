"""Errors in live jobs: false alarms and misses on real servers, and what a flood of errors costs."""

import sys
import tempfile
import time
from pathlib import Path

from bench.measuring import cpu_s, medians, ms, row, scratch_client, supervisor_of
from prockeep import Client
from tests.support.live_servers import SERVERS, Trial

_FLOOD_S = 30
_FLOOD = """
import itertools, random, sys, time
began = time.monotonic()
for count in itertools.count():
    time.sleep(max(0, began + count / 1000 - time.monotonic()))
    print("ERROR: no table", "".join(random.choices("ghijklmnopqrstuvwxyz", k=12)), flush=True)
"""


def alarms(folder: Path) -> None:
    for name, server in SERVERS.items():
        with scratch_client() as client, tempfile.TemporaryDirectory() as own:
            trial = Trial(server, Client(client.home, reader="agent", workspace=own), own)
            false, lines = len(trial.false_alarms()), client.job(trial.job).lines
            told = prompt = cleared = 0
            for fault in server.faults:
                notices, is_prompt = trial.plant(fault)
                told += [fault.is_told_by(each) for each in notices] == [True]
                prompt += is_prompt
                cleared += bool(fault.edit) and trial.mend(fault) == (None, [])
        edits = sum(bool(each.edit) for each in server.faults)
        faults = f"{told} of {len(server.faults)} faults get one notice, {prompt} by the end of the request"
        row(
            name,
            faults + f"; {cleared} of {edits} fixes clear it" * bool(edits),
            f"healthy: {false} notices in {lines} lines",
        )


def errors(folder: Path) -> None:
    with scratch_client() as quiet, scratch_client() as flooded:
        readers = [Client(each.home, reader="agent") for each in (quiet, flooded)]
        readers[0].start(["sleep", "600"])
        readers[1].start([sys.executable, "-c", _FLOOD])
        time.sleep(10)
        supervisor = supervisor_of(flooded)
        before = cpu_s([supervisor])
        time.sleep(_FLOOD_S)
        share = (cpu_s([supervisor]) - before) / _FLOOD_S
        plain, slowed = medians(300, *(lambda reader=reader: reader.run(["true"]) for reader in readers))
        what = "1,000 distinct errors a second"
        row(f"{what}: a reader's short job", ms(slowed), f"beside a silent job: {ms(plain)}", f"{slowed / plain:.1f}x")
        row(f"{what}: the supervisor's CPU", f"{share:.1%}")
        sizes = []
        for _ in range(3):
            time.sleep(2 * _FLOOD_S)
            sizes.append(f"{supervisor.memory_info().rss / 1e6:.0f} MB")
        row(f"{what}: its memory, a minute apart", ", ".join(sizes))
