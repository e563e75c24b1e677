"""How calls grow with the history behind them."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import past
from bench.calls import mcp_session
from bench.logs import write_log
from bench.measuring import await_index, compare, medians, ms, row, scratch_client
from prockeep import Client

_BLOCK = 20


def _calls(client: Client, job: str) -> dict[str, partial[object]]:
    return {
        "`ps`": partial(client.ps),
        "`status`": partial(client.status, job),
        "`logs -n 100`": partial(client.logs, job, tail=100),
        "a start": partial(client.run, ["true"]),
    }


def _compare_growth(small: Client, large: Client, jobs: list[str], large_is: str, small_is: str) -> None:
    for (what, few), many in zip(_calls(small, jobs[0]).items(), _calls(large, jobs[1]).values(), strict=True):
        slow, quick = medians(100, many, few)
        compare(f"{what} with {large_is}", slow, small_is, quick)


def _compare_listings(small: Client, large: Client) -> None:
    listings: dict[str, Callable[[Client], object]] = {
        "A workspace's `logs -n 5`": _last_lines,
        "`history --failed`": lambda client: client.history(failed=True),
        "`history --since 1s`": lambda client: client.history(since="1s"),
        "`events`": lambda client: client.events(limit=50),
    }
    for what, call in listings.items():
        slow, quick = medians(10, partial(call, large), partial(call, small))
        compare(f"{what} with 100,000 past jobs", slow, "1,000", quick)


def _last_lines(client: Client) -> None:
    assert len(list(client.iter_lines(tail=5))) == 5


def growth(folder: Path) -> None:
    log, roomy = write_log(folder / "growth.log", 2_000_000), '[retention]\nmax_job_size = "2GiB"\n'
    with scratch_client(roomy) as small, scratch_client(roomy) as large:
        workspace = past.project(folder / "shop")
        small, large = (Client(each.home, workspace) for each in (small, large))
        past.add_past_jobs(small, workspace, 1000)
        past.add_past_jobs(large, workspace, 100_000)
        _compare_listings(small, large)
        jobs = [client.run(["cat", log]).job.id for client in (small, large)]
        _compare_growth(small, large, jobs, "100,000 past jobs", "1,000")
        jobs[1] = large.run(f"for i in $(seq 1000); do cat {log}; done").job.id
        await_index(large)
        _compare_growth(small, large, jobs, "a 2 GB log", "2 MB")


def readers(folder: Path) -> None:
    with scratch_client() as plain:
        reader = Client(plain.home, reader="bench")
        job = reader.start([sys.executable, "-q"], pty=True, until_input=True).job.id
        past.add_past_jobs(plain, past.project(folder / "shop"), 100_000)
        calls: dict[str, Callable[[Client], object]] = {
            "`ps`": lambda client: client.ps(),
            "`run`": lambda client: client.run(["true"]),
            "`send`": lambda client: client.send(job, "1 + 1"),
        }
        for name, call in calls.items():
            # In blocks, or each would pay for what the other has left to do.
            ours, bare = medians(40, *(partial(_repeat, call, client) for client in (reader, plain)))
            _added(name, ours / _BLOCK, bare / _BLOCK)
        sessions = [mcp_session(plain, *flags) for flags in (["--reader", "bench"], [])]
        ours, bare = medians(300, *(partial(each.raw, "send", job=job, text="1 + 1") for each in sessions))
        for session in sessions:
            session.close()
        _added("`send` over MCP", ours, bare)


def _added(call: str, ours: float, bare: float) -> None:
    row(f"{call}, with a reader and 100,000 past jobs", ms(ours), f"with none: {ms(bare)}", f"{ours / bare - 1:+.0%}")


def _repeat(call: Callable[[Client], object], client: Client) -> None:
    for _ in range(_BLOCK):
        call(client)
