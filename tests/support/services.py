"""Writing a workspace's services, and looking at what they do."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import tomlkit

from tests.support.commands import PYTHON

SERVER = f"exec {PYTHON} -m http.server $PORT --bind 127.0.0.1"


def declare(folder=".", **services):
    Path(folder, "prockeep.toml").write_text(tomlkit.dumps({"services": services}))


def by_name(result):
    return {job.name: job for job in result.jobs}


def fetch(url):
    with build_opener(ProxyHandler({})).open(url, timeout=30) as answer:
        return answer.read().decode()


def lines_of(path):
    with suppress(FileNotFoundError):
        return Path(path).read_text().splitlines()
    return []


def details(client, job, kind):
    return [event.detail for event in client.events(job).events if event.kind == kind]


def live_files(home):
    """Name the files that hold an environment."""
    return [name for name in os.listdir(home / "live") if name.endswith(".json")]
