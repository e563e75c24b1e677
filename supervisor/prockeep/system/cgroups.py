"""Leaving the caller's cgroup, which systemd kills whole when an IDE or a terminal closes."""

import os
import pwd
import re
import shutil
import subprocess
from contextlib import suppress
from typing import Any

from prockeep.system import backend

_TRIAL_S = 3.0
_OURS = re.compile(r"/prockeep[^/]*\.(scope|service)$")
_LOGIN = re.compile(r"/session-[^/]+\.scope$")


def is_ours(cgroup: str) -> bool:
    return _OURS.search(cgroup) is not None


def outlasts_a_scope(cgroup: str) -> bool:
    """Tell whether a cgroup would stay longer than a scope of our own.

    A login's cgroup stays while it has processes. The user's own scopes end at logout, unless the user lingers.
    """
    with suppress(KeyError):
        if os.path.exists(f"/var/lib/systemd/linger/{pwd.getpwuid(os.getuid()).pw_name}"):
            return False
    return _LOGIN.search(cgroup) is not None


def in_own_scope(command: list[str], environment: dict[str, str]) -> tuple[list[str], dict[str, str]] | None:
    """Wrap a command so that it runs in a new scope of the user's systemd. None where that fails, or would harm."""
    cgroup, program = backend.cgroup(os.getpid()), shutil.which("systemd-run")
    if cgroup is None or program is None or is_ours(cgroup) or outlasts_a_scope(cgroup):
        return None
    environment = {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}"} | environment  # MCP clients drop it

    def scoped(*words: str) -> list[str]:
        return [program, "--user", "--scope", "--quiet", "--collect", f"--unit=prockeep-{os.urandom(4).hex()}", *words]

    if not any("$" in word for word in command):  # newer versions would expand it
        with suppress(OSError, subprocess.SubprocessError):
            nowhere: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            subprocess.run(scoped("/bin/sh", "-c", ":"), env=environment, timeout=_TRIAL_S, check=True, **nowhere)
            return scoped(*command), environment
    return None
