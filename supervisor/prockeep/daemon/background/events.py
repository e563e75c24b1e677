"""What the background tasks tell each other."""

from dataclasses import dataclass


@dataclass(frozen=True)
class IndexChanged:
    """New signatures have taken a little room, or gathering has freed some."""

    has_freed: bool


class ChunksRepacked:
    """Some chunks have been packed harder, which has freed room and may have left holes in the index."""


@dataclass(frozen=True)
class SamplesStored:
    """Samples of CPU and memory have been committed."""

    stored_bytes: int


class ReadersExpired:
    """Retention has deleted some readers."""


class EnvironmentReleased:
    """A hook or a watcher no longer needs the environment of some job."""
