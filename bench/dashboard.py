"""How soon the dashboard's first view shows, and what an open page costs."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page

from bench.growth import add_past_jobs
from bench.measuring import BIN, compare, cpu_s, medians, own_processes, row, scratch_client
from bench.peers import found
from prockeep import Client
from tests.support.browser import chromium

_OPEN_S = 20


@contextmanager
def _served(past_jobs: int) -> Iterator[tuple[Client, psutil.Process, str]]:
    with scratch_client() as client:
        add_past_jobs(client, past_jobs)
        client.run("echo 'error: it broke'; exit 1")
        for _ in range(3):
            client.start(["cat"])
        environment = {**os.environ, "PROCKEEP_HOME": client.home}
        with subprocess.Popen([BIN / "prockeep", "web"], stdout=subprocess.PIPE, env=environment, text=True) as server:
            try:
                yield client, psutil.Process(server.pid), server.stdout.readline().strip()
            finally:
                server.terminate()


def _first_view(browser: Browser, url: str) -> Page:
    """Each page has a context of its own, and so an empty cache."""
    page = browser.new_page()
    page.goto(url)
    page.wait_for_function("() => document.querySelector('.trouble code') && document.querySelector('.bar')")
    return page


def _load(browser: Browser, url: str) -> None:
    _first_view(browser, url).close()


def dashboard(folder: Path) -> None:
    if not (program := found("chromium")):
        return row("The dashboard: skipped, chromium is not installed", "")
    with _served(1000) as (_, _, few), _served(100_000) as (client, server, many), chromium(program) as browser:
        slow, quick = medians(9, partial(_load, browser, many), partial(_load, browser, few))
        compare("The dashboard's first view in Chromium, with 100,000 past jobs", slow, "1,000", quick)
        page, processes = _first_view(browser, many), [*own_processes(client), server]
        before, began = cpu_s(processes), time.monotonic()
        page.wait_for_timeout(_OPEN_S * 1000)
        share = (cpu_s(processes) - before) / (time.monotonic() - began)
    return row("CPU of prockeep while that page stays open, with 3 live jobs", f"{share:.1%}")
