"""How soon the dashboard's first view shows, and what an open page costs."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
from playwright.sync_api import Browser

from bench import past
from bench.measuring import BIN, compare, cpu_s, own_processes, row, scratch_client
from bench.peers import found
from prockeep import Client
from tests.support.browser import chromium

_LOADS = 11
_SETTLING_S = 20  # a page that nobody touches has slowed down by then
_OPEN_S = 300  # the front page is renewed in full once in that time
_TIME_IF_SHOWN = "() => document.querySelector('.trouble code') && document.querySelector('.bar') && performance.now()"


@contextmanager
def _served(workspace: Path, past_jobs: int) -> Iterator[tuple[Client, psutil.Process, str]]:
    with scratch_client() as client:
        past.add_past_jobs(client, workspace, past_jobs)
        client.run("echo 'error: it broke'; exit 1", workspace=workspace)
        for _ in range(3):
            client.start(["cat"], workspace=workspace)
        where = {"cwd": workspace, "env": {**os.environ, "PROCKEEP_HOME": client.home}}
        with subprocess.Popen([BIN / "prockeep", "web"], stdout=subprocess.PIPE, text=True, **where) as server:
            try:
                yield client, psutil.Process(server.pid), server.stdout.readline().strip()
            finally:
                server.terminate()


def _first_view_s(browser: Browser, url: str) -> float:
    """Time a page with an empty cache, from its request until it shows a failure and the timeline."""
    with browser.new_page() as page:
        page.goto(url, wait_until="commit")
        return page.wait_for_function(_TIME_IF_SHOWN).json_value() / 1000


def dashboard(folder: Path) -> None:
    if not (program := found("chromium")):
        return row("The dashboard: skipped, chromium is not installed", "")
    served = partial(_served, past.project(folder / "shop"))
    with served(1000) as (_, _, few), served(100_000) as (client, server, many), chromium(program) as browser:
        rounds = [[_first_view_s(browser, url) for url in (many, few)] for _ in range(_LOADS)]
        slow, quick = map(statistics.median, zip(*rounds, strict=True))
        compare("The dashboard's first view in Chromium, with 100,000 past jobs", slow, "1,000", quick)
        page, processes = browser.new_page(), [*own_processes(client), server]
        page.goto(many)
        page.wait_for_function(_TIME_IF_SHOWN)
        page.wait_for_timeout(_SETTLING_S * 1000)
        alone = _cpu_share(processes, lambda: page.wait_for_timeout(_OPEN_S * 1000))

        def use() -> None:
            for step in range(30):
                page.mouse.move(step, 0)
                page.wait_for_timeout(1000)

        in_use = _cpu_share(processes, use)
    row("CPU of prockeep while that page is left open, with 3 live jobs", f"{alone:.1%}")
    return row("The same while the pointer moves on it", f"{in_use:.1%}")


def _cpu_share(processes: list[psutil.Process], meanwhile: Callable[[], object]) -> float:
    before, began = cpu_s(processes), time.monotonic()
    meanwhile()
    return (cpu_s(processes) - before) / (time.monotonic() - began)
