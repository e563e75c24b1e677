"""The MCP SDK's own client, for tests that are not async."""

import json
import os
import uuid
from contextlib import ExitStack, suppress

import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

_SESSION = "PROCKEEP_TEST_MCP_SESSION"


def _is_ours(child, mark):
    """Tell the server from what other threads start meanwhile, such as a supervisor's first process."""
    with suppress(psutil.Error):
        return child.environ().get(_SESSION) == mark
    return False


class McpSession:
    def __init__(self, target, mode="auto", cwd=None, extensions=None):
        """`target` is a command, or a transport."""
        mark = uuid.uuid4().hex
        if isinstance(target, tuple):
            env = os.environ | {_SESSION: mark}
            target = StdioServerParameters(command=target[0], args=list(target[1:]), env=env, cwd=cwd)
        with ExitStack() as exits:  # a portal that is left open keeps pytest from ending
            self.portal = exits.enter_context(start_blocking_portal())
            self.sdk = exits.enter_context(
                self.portal.wrap_async_context_manager(Client(target, mode=mode, extensions=extensions))
            )
            self._exits = exits.pop_all()
        self.pid = next((child.pid for child in psutil.Process().children() if _is_ours(child, mark)), None)

    def raw(self, tool, progress=None, meta=None, **arguments):
        return self.portal.call(lambda: self.sdk.call_tool(tool, arguments, progress_callback=progress, meta=meta))

    def __call__(self, tool, is_error=False, **arguments):
        """The result's JSON, which its text and its structured form must both hold."""
        result = self.raw(tool, **arguments)
        assert result.is_error == is_error, result
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def text(self, tool, is_error=False, **arguments):
        """A result in the brief form, which is one text and nothing else."""
        result = self.raw(tool, **arguments)
        assert (result.is_error, result.structured_content, len(result.content)) == (is_error, None, 1), result
        return result.content[0].text

    def tools(self):
        return self.portal.call(self.sdk.list_tools).tools

    def close(self):
        with suppress(Exception):  # the test may have killed the server
            self._exits.close()
