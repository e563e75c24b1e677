"""What findings and verdicts cost: on a short job that has none, and on a run with very many."""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from bench.measuring import medians, ms, row, scratch_client
from prockeep import Client
from tests.support.failing_builds import FailingBuild
from tests.support.failing_projects import PYTEST

_FAILED_TESTS = 5000
_MANY_FAILURES = {
    "shop.py": "def price(text):\n    return int(text)\n",
    **{
        f"test_{file}.py": "import shop\n"
        + "".join(f"def test_price_{number}():\n    assert shop.price('${number}') == 1\n" for number in range(100))
        for file in range(_FAILED_TESTS // 100)
    },
}
_WITHOUT_FINDINGS = """
import sys
from prockeep import supervisor
from prockeep.client.backends.autostart import await_lock
from prockeep.daemon.runtime.lifetime import ExitReason
from prockeep.home import Home
left_out = ("findings", "services", "agents")  # the last two build on the first
supervisor._FEATURES = [each for each in supervisor._FEATURES if each.__module__.split(".")[1] not in left_out]
home = Home(sys.argv[1])
supervisor.run(home, await_lock(home, 30), lambda *_: None, lambda: print(flush=True), ExitReason.STOPPED)
"""


def verdicts(folder: Path) -> None:
    with scratch_client() as client, _client_without_findings() as bare:
        for work, command in (("passes", "echo fine"), ("fails", "echo no; false")):
            runs = (partial(each.run, command, cwd=folder, workspace=folder) for each in (client, bare))
            ours, baseline = medians(400, *runs)
            row(
                f"A short job that {work}, with no findings",
                ms(ours),
                f"without that feature: {ms(baseline)}",
                f"{ours / baseline:.2f}x",
            )
    (folder / "pytest.log").write_bytes(FailingBuild(_MANY_FAILURES, f"{PYTEST} --color=no", []).output(folder))
    with scratch_client() as client, Client(client.home, folder, brief=True) as brief:
        delays = []
        for _ in range(6):
            reply = brief.run("cat pytest.log; exit 1", cwd=folder)
            delays.append(time.time() - datetime.fromisoformat(reply.job.ended_at).timestamp())
        assert reply.verdict.still == _FAILED_TESTS
        row(
            f"The verdict and digest of {_FAILED_TESTS:,} failed tests, from the job's end",
            ms(statistics.median(delays[1:])),
        )


@contextmanager
def _client_without_findings() -> Iterator[Client]:
    with scratch_client() as client:
        client.daemon("stop")
        with subprocess.Popen(
            [sys.executable, "-c", _WITHOUT_FINDINGS, client.home], stdout=subprocess.PIPE
        ) as process:
            process.stdout.readline()
            try:
                yield client
                assert client.daemon().pid == process.pid  # or a call has started a whole supervisor in its place
            finally:
                client.daemon("stop")
