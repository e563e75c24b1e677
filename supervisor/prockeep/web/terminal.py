"""A job's terminal over a WebSocket: its screen goes to the page, and keys come back while a person has taken over.

The page gets `{rows, cols, is_whole, data}`, or `{error}`. It sends one of these:
`{drawn: true}`, `{take_over: [rows, cols]}`, `{keys: BASE64}` and `{hand_back: true}`.
"""

import asyncio
import base64
from contextlib import suppress
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect

from prockeep.client.client import Client
from prockeep.model.errors import ProckeepError
from prockeep.model.replies import Screen
from prockeep.model.wire import to_json
from prockeep.web.source import Source

_FEED_WAIT_S = 5  # while the job's input is full


async def serve_terminal(source: Source, socket: WebSocket) -> None:
    job, drawn = socket.path_params["job"], asyncio.Event()
    await socket.accept()
    with source.new_client() as watching, source.new_client() as typing:
        keyboard = _Keyboard(typing, job)
        showing = asyncio.create_task(_show(socket, watching, job, drawn))
        try:
            async for message in socket.iter_json():
                if "drawn" in message:
                    drawn.set()
                    continue
                try:
                    await run_in_threadpool(keyboard.obey, message)
                except ProckeepError as error:
                    await socket.send_json(error.to_json())
        finally:
            watching.close()
            showing.cancel()
            await run_in_threadpool(keyboard.hand_back)


async def _show(socket: WebSocket, client: Client, job: str, drawn: asyncio.Event) -> None:
    """Send an update only once the page has drawn the last, so that a flood cannot fill the browser's memory."""
    with suppress(WebSocketDisconnect):
        try:
            updates = client.iter_terminal(job)
            while update := await run_in_threadpool(next, updates, None):
                drawn.clear()
                await socket.send_json(to_json(update))
                await drawn.wait()
        except ProckeepError as error:
            await socket.send_json(error.to_json())
            await socket.close()


class _Keyboard:
    """The terminal fits the person's window while they type, and has the agent's size again afterwards."""

    def __init__(self, client: Client, job: str) -> None:
        self._client = client
        self._job = job
        self._before: Screen | None = None  # set while a person has taken over

    def obey(self, message: dict[str, Any]) -> None:
        if size := message.get("take_over"):
            self._before = self._before or self._client.screen(self._job)
            self._client.resize(self._job, *size)
        elif "hand_back" in message:
            self.hand_back()
        elif self._before:
            keys, attempt = base64.b64decode(message["keys"]), self._before.job.attempt
            self._client.feed(self._job, keys, attempt=attempt, max_wait=_FEED_WAIT_S)

    def hand_back(self) -> None:
        before, self._before = self._before, None
        with suppress(ProckeepError):  # the job has ended
            if before and not self._client.screen(self._job).stale:
                self._client.resize(self._job, before.rows, before.cols)
