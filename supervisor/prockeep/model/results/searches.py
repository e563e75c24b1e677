"""What a search finds."""

from dataclasses import dataclass, field
from typing import Any

from prockeep.model.results.base import Answer
from prockeep.model.wire import only_with


@dataclass(frozen=True)
class Match:
    job: str
    line: int
    time: str
    stream: str
    text: str
    before: list[str]
    after: list[str]


@dataclass(frozen=True)
class SearchResult(Answer):
    matches: list[Match]
    more: bool
    cursor: str | None
    dropped_bytes: int


@dataclass(frozen=True)
class Count(Answer):
    count: int
    dropped_bytes: int = field(default=0, metadata=only_with("dropped_bytes"))


@dataclass(frozen=True)
class Group:
    value: Any  # text, a number, a boolean or None
    count: int


@dataclass(frozen=True)
class Groups(Answer):
    groups: list[Group]  # the largest first
    omitted_groups: int = field(default=0, metadata=only_with("omitted_groups"))
    dropped_bytes: int = field(default=0, metadata=only_with("dropped_bytes"))
