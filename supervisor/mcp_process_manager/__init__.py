"""The import name of MCP Process Manager, on prockeep's engine."""

from prockeep.compat.procman import ProcessManager

__all__ = ["ProcessManager"]
