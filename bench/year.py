"""A year of recorded commands: what they cost on disk, and what they do to the calls that an agent makes most."""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import past
from bench.hooks import run_hook
from bench.measuring import await_index, compare, medians, row, scratch_client
from prockeep import Client

_KEEP_ALL = '[retention]\nmax_age = "never"\n'
_SIZED_COMMANDS = 20_000
_RARE_ID = "7c41e09ab35df268"
_REPEATS = 30


def disk(folder: Path) -> None:
    workspace = past.project(folder / "shop")
    with scratch_client() as client:
        before = client.daemon().db_bytes
        past.add_past_jobs(client, workspace, _SIZED_COMMANDS, past.request)
        client.daemon("stop")
        size = (Path(client.home, "prockeep.db").stat().st_size - before) / _SIZED_COMMANDS
    row("Disk for a recorded command with 200 bytes of output", f"{size / 1000:.2f} kB")


def year(folder: Path) -> None:
    workspace = past.project(folder / "shop")
    with scratch_client(_KEEP_ALL) as few, scratch_client(_KEEP_ALL) as many, scratch_client(_KEEP_ALL) as most:
        homes = {1000: few, 100_000: many, 1_000_000: most}
        for count, client in homes.items():
            client.run(["echo", _RARE_ID], workspace=workspace)  # the oldest job, which a search comes to last
            past.add_past_jobs(client, workspace, count)
        compare_histories(workspace, {count: Client(client.home, workspace) for count, client in homes.items()})


def compare_histories(workspace: Path, homes: dict[int, Client]) -> None:
    calls = [_calls(client, workspace) for client in homes.values()]
    for client in homes.values():
        await_index(client)
    counts = list(homes)
    for what in calls[0]:
        times = medians(_REPEATS, *(each[what] for each in calls))
        for count, ours, fewer, baseline in zip(counts[1:], times[1:], counts, times, strict=False):
            compare(f"{what}, {count:,} jobs", ours, f"{fewer:,}", baseline)


def _calls(client: Client, workspace: Path) -> dict[str, Callable[[], object]]:
    chance, module = random.Random(3), past.MODULES[0]
    for failed in ([], [3, 4], [4]):
        run_hook(client, workspace, *past.pytest_run(module, failed, 1))
    job = client.history(limit=1).jobs[0].id

    def find(text: str, count: int) -> None:
        assert len(client.search(text).matches) == count

    def verdict() -> None:
        assert client.status(job).verdict.findings

    return {
        "A search for a rare id": partial(find, _RARE_ID, 1),
        "A search that finds nothing": partial(find, "no such file or directory", 0),
        "A search for a common word": partial(client.search, "passed"),
        "The briefing": client.status,
        "`status` with a verdict": verdict,
        "`tests`": client.tests,
        "`diff`": partial(client.diff, job),
        "The hook, after a run of tests": lambda: run_hook(
            client, workspace, *past.pytest_run(module, [chance.randrange(12)], 1)
        ),
    }
