"""The functions that a 1.0 server expects, on top of this release. Arguments typed `Any` are 1.0's own objects."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from prockeep.client.client import Client
from prockeep.client.schema_files import read_schema
from prockeep.client.streams.following import warn_of_gap as warn_of_gap
from prockeep.client.transport.local import Local
from prockeep.model import requests
from prockeep.model.callbacks import Checkpoint, OnGap, Progress
from prockeep.model.replies import Line, Reply


def _client(session: Any) -> Client:
    return Client(session.home.path, session._workspace, db=session.db, passive=session._is_passive, reader=False)


class OldFollower:
    def __init__(self, session: Any, arguments: dict[str, Any], on_gap: OnGap) -> None:
        self._client = _client(session)
        self._arguments: dict[str, Any] = arguments | {"on_gap": on_gap}

    def raw(self, follow: bool) -> Iterator[tuple[None, bytes]]:
        return ((None, data) for data in self._client.iter_output(raw=True, follow=follow, **self._arguments))

    def clean(self, follow: bool) -> Iterator[str]:
        return self._client.iter_output(raw=False, follow=follow, **self._arguments)


class OldLocal:
    def __init__(self, path: str, progress: Progress) -> None:
        self._local = Local(path, progress)

    def answer(self, request: Any, workspace: str | None, checkpoint: Checkpoint) -> Any:
        query = requests.BY_OP[request.op](request.given())
        assert isinstance(query, requests.Query)
        return self._local.answer(query, workspace, checkpoint)


def merged_lines(
    session: Any, jobs: list[str], arguments: dict[str, Any], follow: bool, raw: bool, styles: bool, on_gap: OnGap
) -> Iterator[Line]:
    return _client(session).iter_lines(jobs, follow=follow, raw=raw, styles=styles, on_gap=on_gap, **arguments)


def load_schema(given: Any, cwd: str) -> Any:
    return Client().load_schema(json.loads(read_schema(given, cwd)))


def with_json(session: Any, reply: Any, schema: Any) -> Any:
    asked = {
        "job": reply.job.id,
        "max_wait": 0,
        "extract_json": True,
        "schema": None if schema is None else json.dumps(schema),
    }
    found = _client(session)._session.call(requests.FinishRun(asked), Reply)
    fields = {name: getattr(found, name) for name in ("json_candidates", "json_lines", "schema_valid", "schema_errors")}
    return replace(reply, parsed_json=json.loads(found.parsed_json or "null"), note=found.note or reply.note, **fields)
