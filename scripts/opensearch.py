#!/usr/bin/env python3
"""Run OpenSearch on loopback, for a command or until Ctrl-C. On first use it is installed from conda-forge.

The command finds the address in $PROCKEEP_TEST_OPENSEARCH, as in `scripts/opensearch.py scripts/test -m opensearch`.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

VERSION = "3.5"
ADDRESS_VARIABLE = "PROCKEEP_TEST_OPENSEARCH"
IS_ROOT = os.geteuid() == 0  # OpenSearch refuses root, so it then runs as nobody, who cannot read root's home
PREFIX = Path("/var/cache" if IS_ROOT else os.path.expanduser("~/.cache"), f"prockeep-opensearch-{VERSION}")
PROGRAM = PREFIX / "libexec/opensearch"

_NOBODY = 65534
_START_S = 180


class Node(NamedTuple):
    address: str
    process: subprocess.Popen[bytes]


def install() -> None:
    if (PROGRAM / "plugins").is_dir():
        return
    if not shutil.which("micromamba"):
        sys.exit("OpenSearch is installed with micromamba, which is not on PATH; install that first")
    create = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", PREFIX, f"opensearch={VERSION}"], check=True, stdout=sys.stderr, umask=0o022)
    (PROGRAM / "plugins").mkdir(0o755)  # the package lacks it, and OpenSearch does not start without


@contextmanager
def cluster(size: int = 1) -> Iterator[list[Node]]:
    """Start a cluster with no data. Only its first node manages it, so it outlives any other."""
    install()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="prockeep-opensearch-", dir="/tmp")))
        folder.chmod(0o755)
        ports = _free_ports(2 * size)
        nodes = [stack.enter_context(_node(folder, number, ports)) for number in range(size)]
        give_up_at = time.monotonic() + _START_S
        while any(_count_nodes(node.address) != size for node in nodes):
            if time.monotonic() > give_up_at or any(node.process.poll() is not None for node in nodes):
                said = "".join(log.read_text()[-3000:] for log in folder.glob("*/console.log"))
                raise RuntimeError(f"OpenSearch did not start:\n{said}")
            time.sleep(0.2)
        yield nodes


@contextmanager
def _node(parent: Path, number: int, ports: list[int]) -> Iterator[Node]:
    folder, http_port = parent / str(number), ports[2 * number + 1]
    shutil.copytree(PROGRAM / "config", folder / "config")
    settings = {
        "cluster.name": parent.name,
        "cluster.initial_cluster_manager_nodes": ["node-0"],
        "cluster.routing.allocation.disk.threshold_enabled": False,
        "discovery.seed_hosts": [f"127.0.0.1:{ports[0]}"],
        "network.host": "127.0.0.1",
        "node.name": f"node-{number}",
        "node.roles": ["data"] if number else ["cluster_manager", "data"],
        "http.port": http_port,
        "transport.port": ports[2 * number],
        "path.data": str(folder / "data"),
        "path.logs": str(folder / "logs"),
    }
    (folder / "config/opensearch.yml").write_text("".join(f"{k}: {json.dumps(v)}\n" for k, v in settings.items()))
    options = folder / "config/jvm.options"  # its relative paths start in the installation, which is not ours to write
    options.write_text(options.read_text().replace("logs/", f"{folder}/logs/"))
    (folder / "logs").mkdir()
    for path in (folder, *folder.rglob("*")) if IS_ROOT else ():
        os.chown(path, _NOBODY, _NOBODY)
    environment = {
        "PATH": os.defpath,
        "OPENSEARCH_JAVA_HOME": str(PREFIX / "lib/jvm"),
        "OPENSEARCH_JAVA_OPTS": "-Xms512m -Xmx512m",
        "OPENSEARCH_PATH_CONF": str(folder / "config"),
        "OPENSEARCH_TMPDIR": str(folder),
    }
    identity = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if IS_ROOT else {}
    with open(folder / "console.log", "wb") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        command = [PROGRAM / "bin/opensearch"]
        process = subprocess.Popen(command, cwd=folder, env=environment, process_group=0, **streams, **identity)
    try:
        yield Node(f"http://127.0.0.1:{http_port}", process)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _count_nodes(address: str) -> int:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"{address}/_cluster/health?wait_for_status=yellow", timeout=5) as answer:
        return json.load(answer)["number_of_nodes"]
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/opensearch.py", description=__doc__)
    parser.add_argument("--nodes", type=int, default=1, choices=range(1, 6), help="how many; by default one")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), cluster(arguments.nodes) as nodes:
        if arguments.command:
            return subprocess.run(arguments.command, env=os.environ | {ADDRESS_VARIABLE: nodes[0].address}).returncode
        print(*(node.address for node in nodes), sep="\n", flush=True)
        return nodes[0].process.wait()
    return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
