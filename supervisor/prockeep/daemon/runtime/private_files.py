"""Values in JSON files that only their owner may read."""

import json
import os
from contextlib import suppress
from typing import TypeVar

from prockeep.home import open_private
from prockeep.model.wire import from_json, to_json

T = TypeVar("T")


def write_value(path: str, value: object) -> None:
    """Replace a file whole, or not at all."""
    try:
        with open(draft := draft_of(path), "wb", opener=open_private) as target:
            target.write(json.dumps(to_json(value)).encode())
        os.replace(draft, path)
    except OSError:
        remove_file(draft)
        raise


def read_value(path: str, kind: type[T]) -> T | None:
    """Read a value of some type. Return None if the file is missing or damaged."""
    try:
        with open(path, "rb") as source:
            return from_json(kind, json.load(source))
    except (OSError, ValueError, TypeError):
        return None


def remove_file(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def draft_of(path: str) -> str:
    """Name the file that is written first, and then takes the place of `path`."""
    return path.removesuffix("json") + "new"
