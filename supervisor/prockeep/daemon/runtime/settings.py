"""The home's settings, whose edits are announced on the feed."""

from prockeep.config.settings import SettingsFile
from prockeep.daemon.runtime.feed import EventFeed


class SettingsChanged:
    """The settings file has been edited."""


class LiveSettings(SettingsFile):
    def __init__(self, path: str, feed: EventFeed) -> None:
        super().__init__(path)
        self._feed = feed

    def refresh(self) -> bool:
        if has_changed := super().refresh():
            self._feed.publish(SettingsChanged())
        return has_changed
