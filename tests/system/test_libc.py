"""This fails if `_ctypes` changes."""

import os
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only the Linux back end calls libc this way")
def test_numbers_and_bytes_reach_a_c_function():
    from prockeep.system.linux_context import call_libc

    assert [call_libc("getpid"), call_libc("strlen", b"four"), call_libc("close", -1)] == [os.getpid(), 4, -1]
