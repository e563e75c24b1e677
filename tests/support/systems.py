"""Marks for the tests of what only Linux has, and the sandboxes that they use."""

import errno
import os
import platform
import struct
import subprocess
from functools import cache

import pytest

from prockeep.system import backend
from tests.support.commands import missing, need

IS_PORTABLE = backend.NAME == "portable"

# Where system calls do not show, a program that reads with no prompt is only known to be quiet.
UNPROMPTED = "quiet" if IS_PORTABLE else "input"

_CALLS = {"x86_64": {"socket": 41, "connect": 42, "bind": 49}, "aarch64": {"socket": 198, "connect": 203, "bind": 200}}


def linux_only(feature):
    return pytest.mark.skipif(IS_PORTABLE, reason=f"only Linux has {feature}")


def unshare(*flags):
    """A command that runs another in new namespaces."""
    return _tried(need("unshare"), *(["--map-root-user"] if os.getuid() else []), *flags)


def bubblewrap(*flags):
    """As agents run their shell commands: a PID namespace that ends with the command, and a read-only machine."""
    base = ["--ro-bind", "/", "/", "--dev", "/dev", "--unshare-user", "--unshare-pid", "--die-with-parent"]
    return [*_tried(need("bwrap"), *base), *map(str, flags)]


@cache
def _tried(*words):
    done = subprocess.run([*words, "true"], capture_output=True, text=True)
    return list(words) if done.returncode == 0 else missing(f"namespaces cannot be made here: {done.stderr}")


def seccomp_filter(call):
    """A descriptor for bubblewrap's `--seccomp`, with a program that denies one system call."""
    load_number, skip_unless_equal, give = 0x20, 0x15, 0x06
    steps = [
        (load_number, 0, 0, 0),
        (skip_unless_equal, 0, 1, _CALLS[platform.machine()][call]),
        (give, 0, 0, 0x50000 | errno.EPERM),
        (give, 0, 0, 0x7FFF0000),
    ]
    program, writer = os.pipe()
    with open(writer, "wb") as file:
        file.write(b"".join(struct.pack("HBBI", *step) for step in steps))
    return program
