"""Running a keeper's code in the fork server, before the first fork.

Python rewrites code and fills caches as it first runs them. Done here, those pages stay shared; done in each
keeper, they would cost it a third more memory.
"""

import gc
import os
import resource
import socket
from contextlib import suppress

from prockeep.home import Home
from prockeep.keeper.keeper import serve_link
from prockeep.keeper.protocol import Order, encode

_ROUNDS = 8  # Python specialises a function at its eighth call


def rehearse(home: Home) -> None:
    """Keep a trivial job several times over. This leaves signal handlers set, and closes all descriptors above 2."""
    folder = home.file(f"rehearsal-{os.getpid()}")
    order = Order(
        folder=folder,
        marker="rehearsal",
        command=["/bin/sh", "-c", "printf 'line\\na'"],
        cwd="/",
        environment={},
        umask=0o077,
        open_files=resource.getrlimit(resource.RLIMIT_NOFILE)[0],
        size=None,
        stdin="",
        stdin_open=True,
        timeout=1.0,
        max_memory=None,
        spool_bound=4096,
        spool_limit=4096,
        secrets={"a-secret": "A"},
        weak_secrets={"weak": "B"},
    )
    for _ in range(_ROUNDS):
        with suppress(OSError):
            os.mkdir(folder, 0o700)
            ours, theirs = socket.socketpair()
            with ours:
                ours.sendall(encode({"order": order}) + encode({"op": "stored", "mark": [], "draining": True}))
                serve_link(home, theirs.detach())
        os.chdir("/")
        with suppress(OSError):
            for name in os.listdir(folder):
                os.unlink(f"{folder}/{name}")
            os.rmdir(folder)
    gc.collect()
    os.closerange(3, 256)  # a keeper leaves its descriptors to its exit
