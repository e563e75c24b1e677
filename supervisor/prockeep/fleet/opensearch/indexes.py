"""The indexes and their template. Clusters keep them across releases: add fields, never change one."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

TEMPLATE_VERSION = 1  # raise it with each new field

_DAY = "%Y.%m.%d"
_FIELDS = {
    "keyword": "host uid reference name owner workspace state kind",
    "boolean": "active failed crashed must_scan",
    "long": "rank exit_code expected_bytes id sequence start end size first_line next_line streams",
    "double": "created_at ended_at first_time last_time",
    "date": "@timestamp",
}


class Indexes(NamedTuple):
    """The names of the indexes under one prefix."""

    prefix: str

    @property
    def jobs(self) -> str:
        return f"{self.prefix}-jobs"

    @property
    def events(self) -> str:
        return f"{self.prefix}-events"

    @property
    def output(self) -> str:
        return f"{self.prefix}-output-*"

    @property
    def all(self) -> str:
        return f"{self.prefix}-*"

    def output_of_day(self, moment: float) -> str:
        """Name the index for a day's output. Output is the bulk, so it expires an index at a time."""
        return f"{self.prefix}-output-{datetime.fromtimestamp(moment, UTC):{_DAY}}"

    def has_expired(self, index: str, oldest: float) -> bool:
        found = re.fullmatch(rf"{self.prefix}-output-(\d{{4}}\.\d\d\.\d\d)", index)
        day = found and datetime.strptime(found[1], _DAY).replace(tzinfo=UTC)
        return bool(day and (day + timedelta(days=1)).timestamp() < oldest)

    def template(self) -> dict[str, Any]:
        fields: dict[str, Any] = {name: {"type": kind} for kind, names in _FIELDS.items() for name in names.split()}
        fields["command"] = {"type": "text"}
        fields["owner"]["ignore_above"] = 8191  # Lucene refuses a longer term
        fields["text"] = {"type": "wildcard", "normalizer": "lowercase", "doc_values": False}
        return {
            "index_patterns": [self.jobs, self.events, self.output],
            "version": TEMPLATE_VERSION,
            "priority": 100,
            "template": {
                "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1"},
                "mappings": {"dynamic": False, "properties": fields},
            },
        }
