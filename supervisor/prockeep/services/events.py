"""What the parts of this feature tell each other."""

from prockeep.model.events import JobEvent


class ServiceUp(JobEvent):
    """`up` has found the job ready. It answers after any task that a subscriber begins."""


class EnvironmentReleased:
    """A hook or a watcher no longer needs the environment of some job."""
