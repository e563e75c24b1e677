import re
import time
from itertools import pairwise

import pytest

from prockeep import Client
from prockeep.maintenance.retention import Limits, SweepResult, sweep
from prockeep.store.jobs import samples
from tests.support.commands import PYTHON
from tests.support.processes import eventually
from tests.support.stores import Store

# It takes 60 MB more for each line of input.
GROWS = "import sys\nheld = [b'x' * 60_000_000 for _ in sys.stdin]"


def test_a_job_that_is_killed_for_memory_shows_its_climb_also_from_an_export(client, cli):
    job = client.start(f'{PYTHON} -c "{GROWS}"; true', max_memory="160MB").job.id
    for size in (60e6, 120e6):
        client.send(job, "", max_wait=0)
        eventually(lambda size=size: any(each.rss_bytes > size for each in client.usage(job).samples))
    assert client.status(job).trend.rss_bytes[-1] > 120e6
    assert client.send(job, "", until="never", max_wait=60).job.state == "out_of_memory"
    client.export("night.db")
    sizes = Client(db="night.db").why(job).trend.rss_bytes
    assert (sizes[0] < 100e6, sizes[-1] == max(sizes) > 160e6) == (True, True)
    assert re.search(r"memory climbed [\d.]+ MB → .*1\d\d MB in ", cli("--brief", "why", job).out)
    assert re.search(
        r"whole tree: 1\d\d MB in the highest sample.*\n +1\d\d MB │.*█\n", cli("--db", "night.db", "usage", job).out
    )
    assert list(cli.json("usage", job)["samples"][0]) == ["time", "cpu_percent", "rss_bytes"]


def test_cpu_covers_the_whole_tree_also_once_it_has_daemonised(client, daemons):
    job = client.start("setsid sh -c 'while :; do :; done' &").job.id
    eventually(lambda: any(each.cpu_percent > 5 for each in client.usage(job).samples))


def filled(count):
    db, now = Store().db, time.time()
    for step in range(count):
        samples.add(db, [samples.StoredSample(1, now + 5 * step, 5, 1, 999 if step == 77 else 1)])
    return db


def test_old_samples_are_thinned_and_keep_their_peak_and_their_mean():
    db = filled(3000)
    stored, times = samples.of_job(db, 1), [row[0] for row in db.execute("SELECT time FROM samples")]
    gaps = [round(later - earlier) for earlier, later in pairwise(times)]
    assert (len(stored) <= 1000, sum(gaps), set(gaps[-100:]), min(gaps[:50]) > 10) == (True, 5 * 2999, {5}, True)
    assert ({each.cpu_percent for each in stored}, max(each.rss_bytes for each in stored)) == ({20}, 999)


def test_samples_count_in_the_disk_ceiling():
    db = filled(500)
    list(sweep(db, Limits(1_000_000, 1000, 0, {}), SweepResult()))
    assert len(samples.of_job(db, 1)) == 500
    list(sweep(db, Limits(100_000, 1000, 0, {}), SweepResult()))
    assert samples.of_job(db, 1) == []


def test_l6_growth_at_the_start_is_no_climb():
    def trend(*sizes):
        db = Store().db
        samples.add(db, [samples.StoredSample(1, 1000 + 2 * at, 2, 0, size) for at, size in enumerate(sizes)])
        return samples.trend(db, 1, 1).rss_bytes

    assert (trend(20, 40, 40), trend(20, 40, 60), trend(20, 20, 20, 40, 40)) == (
        [40, 40],
        [20, 40, 60],
        [20, 20, 20, 40, 40],
    )


def test_l7_no_figure_is_below_the_kernels_peak(client, cli):
    job = client.run([PYTHON, "-c", "import os; held = b'x' * 90_000_000; os.kill(os.getpid(), 9)"]).job.id
    kernels = client.attempts(job).attempts[0].peak_rss_bytes
    assert client.usage(job).peak_memory.rss_bytes >= kernels > 90e6
    assert re.search(r"\d MB at its peak, in its (largest process|whole tree)", cli("--brief", "usage", job).out)


@pytest.mark.exhaustive
def test_l7_a_climb_after_a_long_rest_is_seen(client):
    job = client.start([PYTHON, "-c", GROWS]).job.id
    eventually(lambda: len(client.usage(job).samples) >= 5, 120)  # the next is now due in 30 s
    rested = len(client.usage(job).samples)
    client.send(job, "")
    eventually(lambda: client.usage(job).samples[-1].rss_bytes > 60e6, 20)
    assert client.usage(job).samples[rested - 1].rss_bytes < 60e6
    assert client.status(job).trend.rss_bytes[-1] > 60e6
