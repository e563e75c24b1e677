"""Two calls of macOS's C library. Where it lacks them, the answers are None and False."""

import ctypes
import os

APP_VARIABLE = "__CFBundleIdentifier"  # set in an app's processes

_libc = ctypes.CDLL(None)


def sysctl_text(name: str) -> str | None:
    if not hasattr(_libc, "sysctlbyname"):
        return None
    value = ctypes.create_string_buffer(256)
    size = ctypes.c_size_t(len(value))
    has_failed = _libc.sysctlbyname(name.encode(), value, ctypes.byref(size), None, ctypes.c_size_t(0))
    return None if has_failed else value.value.decode()


def is_sandboxed() -> bool:
    return hasattr(_libc, "sandbox_check") and bool(_libc.sandbox_check(os.getpid(), None, 0) == 1)
