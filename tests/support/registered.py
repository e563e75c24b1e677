"""Starting the server that `setup` has registered, as a client would."""

import json
import os
import tomllib
from contextlib import closing

from mcp import StdioServerParameters

from tests.support.mcp_client import McpSession
from tests.support.processes import MARK

BARE_PATH = "/usr/local/bin:/usr/bin:/bin"


def entry_in(content):
    document = json.loads(content) if content.startswith("{") else tomllib.loads(content)
    (servers,) = document.values()
    return servers["prockeep"]


def start_server(entry, **given):
    """Start it in /, with the few variables that the SDK passes on, those `given`, and those of the entry."""
    env = {"PATH": BARE_PATH, MARK: os.environ[MARK]} | given | entry["env"]
    return closing(McpSession(StdioServerParameters(command=entry["command"], args=entry["args"], env=env, cwd="/")))
