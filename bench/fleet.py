"""Shipping, and finding things in what was shipped."""

import shutil
import socket
import statistics
import subprocess
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

from bench.logs import write_log
from bench.measuring import BIN, compare, medians, ms, row, scratch_client, supervisor_of, timed, workers_of
from prockeep import Client
from scripts.opensearch import PROGRAM, cluster

_LINES, _JOBS = 10_000_000, 20


class _Discarding(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def _settings(sink: str, address: str) -> str:
    return f'[fleet]\n{sink} = "{address}"\noutput = "all"\nhost = "bench"\n'


def _memory(client: Client) -> tuple[float, float]:
    """The supervisor's and its shipping worker's, in MB, once the workers that index have gone."""
    time.sleep(3)
    while any(each.nice() for each in workers_of(client) if each.is_running()):
        time.sleep(0.5)
    workers = sum(each.memory_info().rss for each in workers_of(client))
    return supervisor_of(client).memory_info().rss / 1e6, workers / 1e6


def outage(folder: Path) -> None:
    log = write_log(folder / "flood.log", 50_000_000)
    with (
        socket.create_server(("127.0.0.1", 0)) as mute,
        scratch_client(_settings("otlp", f"http://127.0.0.1:{mute.getsockname()[1]}")) as stuck,
        scratch_client() as off,
    ):
        for what, command, repeats in (("A short job", ["true"], 200), ("A 50 MB log", ["cat", log], 3)):
            ours, plain = medians(repeats, partial(stuck.run, command), partial(off.run, command))
            compare(f"{what}, while the collector never answers", ours, "shipping off", plain)
        for count in (0, 16):
            for client in (stuck, off) * count:
                client.run(["cat", log])
            backlog = stuck.fleet_status().sinks[0].pending_bytes / 1e6
            sizes = "{:.0f} MB, and {:.0f} MB in its worker".format(*_memory(stuck))
            row(
                f"The supervisor's memory, with a backlog of {backlog:,.0f} MB",
                sizes,
                f"shipping off: {_memory(off)[0]:.0f} MB",
            )
    with ThreadingHTTPServer(("127.0.0.1", 0), _Discarding) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with scratch_client(_settings("otlp", f"http://127.0.0.1:{server.server_port}")) as client:
            seconds = timed(lambda: (client.run(["cat", log], name="log"), client.fleet_flush()))
            row("Shipping over OTLP, to a server that discards", f"{client.job('log').lines / seconds:,.0f} lines/s")
        server.shutdown()


def opensearch(folder: Path) -> None:
    if not (PROGRAM.exists() or shutil.which("micromamba")):
        return row("OpenSearch: skipped, since micromamba is not installed", "")
    log, ids = write_log(folder / "all.log", _LINES * 135), []
    with open(log) as lines:
        for number in range(_JOBS):
            (folder / f"{number}.log").write_text("".join(part := list(islice(lines, _LINES // _JOBS))))
            ids.append(part[number * 9973].split()[1].removeprefix("req="))
    log.unlink()
    with cluster() as (node,), scratch_client(_settings("opensearch", node.address)) as client:

        def ship() -> None:
            for number in range(_JOBS):
                client.run(["cat", folder / f"{number}.log"])
            client.fleet_flush()

        seconds, count = timed(ship), sum(job.lines for job in client.history().jobs)
        row(
            f"Shipping {count:,} lines to OpenSearch, from the first job to the flush",
            f"{count / seconds:,.0f} lines/s",
        )

        def cold_search(text: str) -> None:
            command = [BIN / "prockeep", "--fleet", "search", text]
            subprocess.run(command, env={"PROCKEEP_HOME": client.home}, check=True, capture_output=True)

        def search(text: str) -> None:
            assert len(client.search(text, fleet=True).matches) == 1

        for what, find, texts in (("in Python", search, ids[::2]), ("by a cold command", cold_search, ids[1::2])):
            times = [timed(partial(find, text)) for text in texts]
            row(
                f"A request id among them, {what}",
                ms(statistics.median(times)),
                f"the slowest of ten: {ms(max(times))}",
            )
        last = client.history().jobs[0].id
        for what, ask in (("`logs`", client.logs), ("`why`", client.why)):
            there, here = medians(1, partial(ask, f"bench/{last}", fleet=True), partial(ask, last))
            compare(f"{what} of a job of {_LINES // _JOBS:,} lines", there, "local", here)
    return None
