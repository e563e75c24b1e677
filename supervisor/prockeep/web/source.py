"""What a dashboard shows: a home, a database file, or the fleet."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from prockeep.client.client import Client


@dataclass(frozen=True)
class Source:
    kind: Literal["home", "file", "fleet"]
    name: str | None  # the file's, or that of the one host which was chosen
    new_client: Callable[..., Client]  # it takes the keywords of `Client`
