# What a type checker sees of `__init__.py`, which loads these names on first use.

from prockeep.client.client import Client
from prockeep.model.errors import Notice, ProckeepError
from prockeep.model.jobs import Attempt, Job
from prockeep.model.results.briefing import Briefing
from prockeep.model.results.listings import Event
from prockeep.model.results.pages import Line, Page, Screen
from prockeep.model.results.replies import Replies, Reply
from prockeep.model.results.reports import Status, Why
from prockeep.model.results.runs import Diff, Stacks, Usage
from prockeep.model.results.searches import Count, Groups, Match, SearchResult
from prockeep.model.results.verdicts import Tests, Verdict

__version__: str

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
    "Stacks",
    "Status",
    "Tests",
    "Usage",
    "Verdict",
    "Why",
]
