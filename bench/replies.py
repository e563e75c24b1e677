"""How much a brief reply tells for its size, and what a digest costs."""

import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.calls import mcp_session
from bench.logs import write_log
from bench.measuring import await_index, compare, ms, peak_memory, row, scratch_client, timed, workers_of
from prockeep import Client
from prockeep.text.clean import clean
from tests.support.commands import DATA
from tests.support.failing_builds import THREE_PYTEST_FAILURES
from tests.support.failing_projects import FIFTY_TWO_FAILURES
from tests.support.mcp_client import McpSession
from tests.support.recall import diff_reply, recall, run_reply, share_beaten, tail, without_timestamps

_REPEATS = 3


def replies(folder: Path) -> None:
    with scratch_client() as client:
        session = mcp_session(client, "--brief")
        try:
            _recalls(session, folder)
            _sizes(session, folder)
        finally:
            session.close()


def _recalls(session: McpSession, folder: Path) -> None:
    sets = [sorted((DATA / name).glob("*/")) for name in ("languages", "failures", "regressions")]
    languages, failures, regressions = sets
    if not all(sets):
        return row("Facts found: skipped, since the labelled logs are not in ../shared/data", "")

    def stamped(case: Path) -> Path:
        return case / "fail.log"

    def bare(case: Path) -> Path:
        return without_timestamps(case / "fail.log", folder)

    def show(work: str, cases: list[Path], size: int, log_of: Callable[[Path], Path], is_diff: bool = False) -> None:
        def reply_to(case: Path) -> str:
            return diff_reply(session, case, size) if is_diff else run_reply(session, log_of(case), size)

        texts = {case: reply_to(case) for case in cases}
        found = f"{recall(cases, texts.get):.0%} in {statistics.mean(map(len, texts.values())):,.0f} characters"
        ends = {case: tail(log_of(case), size) for case in cases}
        baseline = f"`tail -c {size}`: {recall(cases, ends.get):.0%}"
        row(f"{work}, at most {size:,} characters", found, baseline)
        if cases is languages:
            row("Those on which `tail` does better", f"{share_beaten(texts, ends.get):.0%}")

    for size in (8000, 4000):
        show(f"Facts found in {len(languages)} failed builds in 28 languages", languages, size, stamped)
    for size in (8000, 4000):
        show(f"Facts found in {len(failures)} failed CI runs", failures, size, stamped)
        show("The same without timestamps", failures, size, bare)
    return show(f"Facts found by `diff` in {len(regressions)} regressions", regressions, 2000, stamped, is_diff=True)


def _sizes(session: McpSession, folder: Path) -> None:
    session.text("start", command=f"{sys.executable} -q", name="py", pty=True, until_input=True)
    row("A REPL step over MCP, the whole reply", f"{len(session.text('send', job='py', text='6 * 7'))} characters")
    builds = {
        "Three pytest failures among 253 tests": THREE_PYTEST_FAILURES,
        "52 with three causes": FIFTY_TWO_FAILURES,
    }
    for work, build in builds.items():
        build.write(folder)
        reply, whole = session.text("run", command=build.command, cwd=str(folder)), clean(build.output(folder))
        found = f"{len(reply):,} characters, {sum(fact in reply for fact in build.facts)} of {len(build.facts)} facts"
        row(work, found, f"all its output: {len(whole):,} characters")


def digest(folder: Path) -> None:
    log = write_log(folder / "plain.log", 200_000_000)
    with scratch_client() as client:
        rounds = [_digest_once(client, log) for _ in range(_REPEATS)]
        took, stored, slowest, worker_peak = map(statistics.median, zip(*rounds, strict=True))
        compare("A digest of a 200 MB log", took, "storing it", stored)
        row("The slowest `ps` meanwhile", ms(slowest))
        row("The supervisor's peak memory, over storing and digest", f"{peak_memory(client):.0f} MB")
        row("The peak memory of the worker that makes the digest", f"{worker_peak:.0f} MB")
        log.write_bytes(log.read_bytes().replace(b" WARN ", b" ERROR "))
        took, stored, *_ = _digest_once(client, log)
        compare("A digest of that log with an error on every third line", took, "storing it", stored)


def _digest_once(client: Client, log: Path) -> tuple[float, float, float, float]:
    """Return the time for the digest and for storing, the slowest other call, and the worker's peak memory."""
    stored = timed(lambda: client.run(["cat", log], name="big"))
    await_index(client)
    with ThreadPoolExecutor(1) as threads, Client(client.home) as other:
        digesting, calls, worker_peak = threads.submit(timed, lambda: client.read("big", digest=True)), [], 0.0
        while not digesting.done():
            calls.append(timed(other.ps))
            worker_peak = max(worker_peak, _workers_memory(other))
            time.sleep(0.05)
    return digesting.result(), stored, max(calls), worker_peak


def _workers_memory(client: Client) -> float:
    return max((each.memory_info().rss for each in workers_of(client)), default=0) / 1e6
