"""The entry points of the replaced tools. Each tool is imported only once the caller's PYTHONPATH is out of the way."""

from collections.abc import Callable
from importlib import import_module

from prockeep.own_python import ignore_job_settings


def _entry_point(module: str) -> Callable[[], object]:
    def main() -> object:
        ignore_job_settings()
        return import_module(f"prockeep.compat.{module}").main()

    return main


exec_mcp = _entry_point("exec_mcp")
mcp_procman = _entry_point("procman_server")
exec_json = _entry_point("exec_json")
exec_json_mcp = _entry_point("exec_json_server")
pty_server = _entry_point("pty_server")
