"""prockeep: jobs whose PID, input, output and exit code outlive every client and the supervisor.

The names in `__all__` are the public Python API. They load on first use, because every keeper and every
CLI call imports this package.
"""

__version__ = "1.2.0"

_NAMES_BY_MODULE = {
    "client.client": ["Client"],
    "model.errors": ["Notice", "ProckeepError"],
    "model.jobs": ["Attempt", "Job"],
    "model.results.briefing": ["Briefing"],
    "model.results.listings": ["Event"],
    "model.results.pages": ["Line", "Page", "Screen"],
    "model.results.replies": ["Replies", "Reply"],
    "model.results.reports": ["Status", "Why"],
    "model.results.runs": ["Diff", "Stacks", "Usage"],
    "model.results.searches": ["Count", "Groups", "Match", "SearchResult"],
    "model.results.verdicts": ["Tests", "Verdict"],
}
__all__ = sorted(name for names in _NAMES_BY_MODULE.values() for name in names)


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"prockeep.{module}"), name)
    raise AttributeError(f"module 'prockeep' has no attribute {name!r}")
