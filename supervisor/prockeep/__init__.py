"""prockeep: jobs whose PID, input, output and exit code outlive every client and the supervisor.

The names in `__all__` are the public Python API. They load on first use, because every keeper and every
CLI call imports this package.
"""

__version__ = "1.2.0"

__all__ = [
    "Attempt",
    "Briefing",
    "Client",
    "Count",
    "Diff",
    "Event",
    "Groups",
    "Job",
    "Line",
    "Match",
    "Notice",
    "Page",
    "ProckeepError",
    "Replies",
    "Reply",
    "Screen",
    "SearchResult",
    "Status",
    "Usage",
    "Why",
]


def __getattr__(name: str) -> object:
    if name in __all__:
        from importlib import import_module

        for source in ("model.errors", "model.jobs", "model.replies", "client.client"):
            if found := getattr(import_module(f"prockeep.{source}"), name, None):
                return found
    raise AttributeError(f"module 'prockeep' has no attribute {name!r}")
