"""Reading the files of Linux's /proc."""

import os
from contextlib import suppress


def read_proc(name: str) -> bytes:
    descriptor = os.open(f"/proc/{name}", os.O_RDONLY)
    try:
        parts = []
        while part := os.read(descriptor, 16384):
            parts.append(part)
        return b"".join(parts)
    finally:
        os.close(descriptor)


def status_field(status: bytes, name: bytes) -> str:
    start = status.find(b"\n" + name + b":\t")
    return status[start + len(name) + 3 : status.index(b"\n", start + 1)].decode() if start >= 0 else ""


def has_own_process_table() -> bool:
    """Tell whether /proc is there, and shows the PIDs of our own namespace."""
    with suppress(OSError):
        return os.readlink("/proc/self") == str(os.getpid())
    return False


def is_imitation() -> bool:
    """Tell whether /proc is that of gVisor or the like, which lacks much of Linux's. Its lack of a umask shows that."""
    try:
        return not status_field(read_proc("self/status"), b"Umask")
    except OSError:
        return False
