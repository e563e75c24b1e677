import re
import time
from itertools import pairwise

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
    assert re.search(r"Memory: 1\d\d MB at its peak.*\n +1\d\d MB │.*█\n", cli("--db", "night.db", "usage", job).out)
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
