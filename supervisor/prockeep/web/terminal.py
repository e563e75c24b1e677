"""A job's terminal over a WebSocket: its screen goes to the page, and keys come back while a person has taken over.

The page gets `{rows, cols, is_whole, data}`, or `{error}`. It sends one of these:
`{drawn: true}`, `{take_over: [rows, cols]}`, `{keys: BASE64}` and `{hand_back: true}`.
"""

import asyncio
from contextlib import suppress

from starlette.concurrency import run_in_threadpool
from starlette.websockets import WebSocket, WebSocketDisconnect

from prockeep.client.client import Client
from prockeep.model.wire import to_json
from prockeep.web.errors import reported
from prockeep.web.keyboard import PageKeyboard, Takeovers
from prockeep.web.source import Source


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
                    await socket.send_json(reported(error).to_json())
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
