"""Searching a large history, and the room that history takes."""

import gzip
import random
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from bench.calls import mcp_session
from bench.logs import write_log
from bench.measuring import (
    await_index,
    compare,
    cpu_s,
    medians,
    ms,
    peak_memory,
    row,
    scratch_client,
    supervisor_of,
    timed,
)
from bench.peers import found
from prockeep import Client
from tests.support.commands import DATA
from tests.support.mcp_client import McpSession

_NO_LITERAL = "[0-9]{4}[a-z]{2} [A-Z]{2}[0-9]"
_MILLION_LINES_BYTES = 131_000_000
_IDS = 9  # each meets its own number of chunks that the index cannot rule out

output_of = partial(subprocess.run, capture_output=True)  # grep stops at a match if its output is /dev/null


def search(folder: Path) -> None:
    if not found("rg"):
        return row("Search: skipped, rg is not installed (Debian: ripgrep)", "")
    logs = [write_log(folder / f"history{seed}.log", 200_000_000, seed) for seed in range(5)]
    with scratch_client() as client:
        for log in logs:
            client.run(["cat", log])
        await_index(client)
        plain, stored = sum(log.stat().st_size for log in logs), client.daemon().db_bytes
        sizes = f"{stored / 1e6:.0f} MB", f"{plain / 1e6:,.0f} MB"
        row("Disk for 1 GB of history, index included", *sizes, f"{plain / stored:.1f}x smaller")
        with closing(mcp_session(client)) as session:
            by_regex = partial(session, "search", pattern=_NO_LITERAL, mode="regex")
            for what, command in (("A regex with no literal, 1 GB", ["grep", "-E"]), ("The same regex", ["rg"])):
                ours, theirs = medians(3, by_regex, partial(output_of, [*command, _NO_LITERAL, *logs]))
                compare(what, ours, f"`{command[0]}`", theirs)
            row("The supervisor's peak memory, over that capture and those searches", f"{peak_memory(client):.0f} MB")
            rounds = [_find_an_id(client, session, logs, number) for number in range(_IDS)]
        first, repeated, theirs = map(statistics.median, zip(*rounds, strict=True))
        compare("A request id in 1 GB, over MCP: the first search of a new supervisor", first, "`rg`", theirs)
        return compare("The same, repeated", repeated, "`rg`", theirs)


def _find_an_id(client: Client, session: McpSession, logs: list[Path], number: int) -> list[float]:
    with logs[number % len(logs)].open() as log:
        log.seek(20_000_000 * (number + 1))
        request = log.read(1000).split("req=")[1][:16]

    def find() -> None:
        assert len(session("search", pattern=request)["matches"]) == 1

    client.daemon("stop")
    client.daemon("start")
    return [timed(find), *medians(5, find, partial(output_of, ["rg", "-F", request, *logs]))]


def diff(folder: Path) -> None:
    """The second run of each pair has other times and ids, and one line more."""
    chance, tests = random.Random(1), [folder / "tests1.log", folder / "tests2.log"]
    for log in tests:
        lines = (f"test_{n // 500}.py::test_case_{n} ... ok ({chance.randrange(900)}ms)\n" for n in range(1_000_000))
        log.write_text("".join(lines))
    _diff("`diff` of two logs of a million tests: CPU", *tests)
    first, again = write_log(folder / "first.log", _MILLION_LINES_BYTES), folder / "again.log"
    text = re.sub(r"(?<=req=)\w+", lambda _: chance.randbytes(8).hex(), first.read_text().replace("01-01T", "01-02T"))
    again.write_text(re.sub(r"(?<=took=)\d+", lambda _: str(chance.randrange(900)), text))
    _diff("The same for a million requests, each with an id and a status", first, again)


def _diff(work: str, *logs: Path) -> None:
    with logs[1].open("a") as log:
        log.write("error: the pool has no connection left\n")
    with scratch_client() as client:
        good, bad = (client.run(["cat", log]).job.id for log in logs)

        def cpu_of(work: Callable[[], object]) -> float:
            await_index(client)
            before = cpu_s([supervisor_of(client)])
            work()
            await_index(client)
            return cpu_s([supervisor_of(client)]) - before

        def compare_runs() -> None:
            assert "no connection left" in client.diff(bad, good).output

        def digest_both() -> None:
            for job in (good, bad):
                client.logs(job, digest=True)

        ours, digests = map(
            statistics.median, zip(*((cpu_of(compare_runs), cpu_of(digest_both)) for _ in range(3)), strict=True)
        )
    compare(work, ours, "their digests", digests)


def size(folder: Path) -> None:
    if not (logs := sorted(DATA.glob("*/*/*.log"))):
        return row("Disk for CI logs: skipped, since they are not in ../shared/data", "")
    with scratch_client() as client:
        for log in logs:
            client.run(["cat", log])
        await_index(client)
        stored = sum(file.stat().st_size for file in Path(client.home).glob("prockeep.db*"))
    zipped = sum(len(gzip.compress(log.read_bytes(), 6)) for log in logs)
    sizes = f"{stored / 1e6:.2f} MB", f"`gzip`: {zipped / 1e6:.2f} MB"
    return row(f"The database for {len(logs)} CI logs, index included, at rest", *sizes, f"{stored / zipped:.2f}x")


def redact(folder: Path) -> None:
    logs = [write_log(folder / f"history{seed}.log", 200_000_000, seed) for seed in range(5)]
    with open(logs[2]) as lines:
        value = lines.readline().split()[1]
    with scratch_client() as client, ThreadPoolExecutor() as threads:
        for log in logs:
            client.run(["cat", log])
        await_index(client)
        redacting, calls = threads.submit(timed, lambda: client.redact(value)), []
        while not redacting.done():
            calls.append(timed(client.ps))
            time.sleep(0.05)
        assert not client.search(value).matches
    row("`redact` in 1 GB of history", ms(redacting.result()), f"the slowest call beside it: {ms(max(calls))}")
