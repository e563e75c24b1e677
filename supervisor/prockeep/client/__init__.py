"""`Client`: the one API. The CLI, the MCP server, the dashboard and the drop-ins only translate onto it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from prockeep.client.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> object:
    """It loads on first use, so that `quick` can do without it."""
    if name == "Client":
        from prockeep.client.client import Client

        return Client
    raise AttributeError(f"module 'prockeep.client' has no attribute {name!r}")
