"""A job's terminal over a WebSocket: its screen goes to the page, and keys come back while a person has taken over.

The page gets `{rows, cols, is_whole, data}`, or `{error}`. It sends one of these:
`{drawn: true}`, `{take_over: [rows, cols]}`, `{keys: BASE64}` and `{hand_back: true}`.
"""

import asyncio
import base64
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect

from prockeep.client.client import Client
from prockeep.model.errors import ProckeepError
from prockeep.model.wire import to_json
from prockeep.web.source import Source, reported

_FEED_WAIT_S = 5  # while the job's input is full

Size = tuple[int, int]
JobAttempt = tuple[str, int]


@dataclass
class Takeovers:
    """Remembers a terminal's size from the first page that takes it over, until the last has handed it back."""

    _sizes: dict[JobAttempt, list[Size]] = field(default_factory=dict)  # one entry for each page
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def begin(self, attempt: JobAttempt, size: Size) -> None:
        with self._lock:
            self._sizes.setdefault(attempt, []).append(size)

    def end(self, attempt: JobAttempt) -> Size | None:
        """Return the size to go back to, if no other page still types."""
        with self._lock:
            if len(self._sizes[attempt]) == 1:
                return self._sizes.pop(attempt)[0]
            self._sizes[attempt].pop()
            return None


class PageKeyboard:
    def __init__(self, client: Client, job: str, takeovers: Takeovers) -> None:
        self._client = client
        self._job = job
        self._takeovers = takeovers
        self._attempt: int | None = None  # the one that has been taken over

    def obey(self, message: dict[str, Any]) -> None:
        if size := message.get("take_over"):
            self._take_over(*size)
        elif "hand_back" in message:
            self.hand_back()
        elif self._attempt:
            keys = base64.b64decode(message["keys"])
            self._client.feed(self._job, keys, attempt=self._attempt, max_wait=_FEED_WAIT_S)

    def hand_back(self) -> None:
        attempt, self._attempt = self._attempt, None
        if attempt and (size := self._takeovers.end((self._job, attempt))):
            with suppress(ProckeepError):  # the job has ended, or the supervisor was stopped
                if self._client.job(self._job).attempt == attempt:
                    self._client.resize(self._job, *size)

    def _take_over(self, rows: int, cols: int) -> None:
        if not self._attempt:
            before = self._client.screen(self._job)
            self._attempt = before.job.attempt
            self._takeovers.begin((self._job, self._attempt), (before.rows, before.cols))
        self._client.resize(self._job, rows, cols)


async def serve_terminal(source: Source, takeovers: Takeovers, socket: WebSocket) -> None:
    job, drawn = socket.path_params["job"], asyncio.Event()
    await socket.accept()
    with source.new_client() as watching, source.new_client() as typing:
        keyboard = PageKeyboard(typing, job, takeovers)
        showing = asyncio.create_task(_show(socket, watching, job, drawn))
        try:
            async for message in socket.iter_json():
                if "drawn" in message:
                    drawn.set()
                    continue
                try:
                    await run_in_threadpool(keyboard.obey, message)
                except Exception as error:
                    if (problem := reported(error)).code != "not_running":  # the page tells of the job's end
                        await socket.send_json(problem.to_json())
        finally:
            watching.close()
            showing.cancel()
            await run_in_threadpool(keyboard.hand_back)


async def _show(socket: WebSocket, client: Client, job: str, drawn: asyncio.Event) -> None:
    """Send an update only once the page has drawn the last, so that a flood cannot fill the browser's memory."""
    try:
        updates = client.iter_terminal(job)
        while update := await run_in_threadpool(next, updates, None):
            drawn.clear()
            await socket.send_json(to_json(update))
            await drawn.wait()
    except WebSocketDisconnect:
        pass
    except Exception as error:
        with suppress(WebSocketDisconnect):
            await socket.send_json(reported(error).to_json())
            await socket.close()
