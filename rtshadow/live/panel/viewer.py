"""One browser's WebSocket.

The server sends pictures as binary messages: the length of the first JPEG in four bytes, big-endian, then
the result as a JPEG, then for the panel the untouched picture if it differs. The browser answers each with
the text "next", and gets none until it has, so a slow one skips pictures and holds up nobody.

Twice a second each page gets JSON with its lasting address, so a page that hears nothing knows that rtshadow
hangs. The panel's also holds the state, and its last one says in `ended` why the stream has ended. The panel
may send "cameras" to have them listed anew, or a JSON object of changes. The picture-only page can say
nothing but "next".
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import cv2
import numpy as np
from aiohttp import WSCloseCode, WSMsgType, web

from rtshadow.errors import Error, InputError
from rtshadow.live.meter import Meter
from rtshadow.live.panel.controls import Controls
from rtshadow.live.pictures import shrink
from rtshadow.live.sinks import Frame

#: The longest side of the panel's pictures. The picture-only page gets the full size, for it goes on air.
_PANEL_SIDE = 1280
_STATE_EVERY = 0.5


def _jpeg(rgb: np.ndarray, quality: int) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def _message(frame: Frame, panel: bool) -> bytes:
    after = _jpeg(shrink(frame.after, _PANEL_SIDE), 85) if panel else _jpeg(np.asarray(frame.after), 92)
    before = (
        _jpeg(shrink(frame.before, _PANEL_SIDE), 85) if panel and frame.before is not frame.after else b""
    )
    return len(after).to_bytes(4, "big") + after + before


class Viewer:
    """Lives in the server's event loop. `controls` is None for the view-only token."""

    def __init__(
        self,
        socket: web.WebSocketResponse,
        meter: Meter,
        controls: Controls | None,
        addresses: Callable[[], dict[str, Any]],
    ) -> None:
        self._socket = socket
        self._meter = meter
        self._controls = controls
        self._addresses = addresses
        self._frame: Frame | None = None
        self._fresh, self._ready = asyncio.Event(), asyncio.Event()
        self._ready.set()
        self._cameras_wanted = asyncio.Event()
        #: Counts the page's changes, so that the page can ignore a state that is older than its last one.
        self._changes = 0

    def offer(self, frame: Frame) -> None:
        # The same placeholder comes again and again.
        if self._frame is None or frame.after is not self._frame.after:
            self._frame = frame
            self._fresh.set()

    async def serve(self) -> None:
        tasks = [asyncio.create_task(self._send_pictures()), asyncio.create_task(self._send_states())]
        if self._controls:
            tasks.append(asyncio.create_task(self._find_cameras(self._controls)))
        try:
            with suppress(ConnectionError):
                await self._listen()
        finally:
            for task in tasks:
                task.cancel()

    async def close(self) -> None:
        with suppress(ConnectionError):
            if self._controls:
                await self._send_state(ended=self._controls.why_ended())
            await self._socket.close(code=WSCloseCode.GOING_AWAY)

    async def _listen(self) -> None:
        async for message in self._socket:
            if message.data == "next":
                self._ready.set()
            elif not self._controls or message.type != WSMsgType.TEXT:
                await self._socket.close(code=WSCloseCode.POLICY_VIOLATION)
            elif message.data == "cameras":
                self._cameras_wanted.set()
            else:
                await self._change(self._controls, message.data)

    async def _change(self, controls: Controls, text: str) -> None:
        refusal = None
        try:
            changes = json.loads(text, parse_int=float)
            if not isinstance(changes, dict):
                raise InputError("expected a JSON object")
            for name, value in changes.items():
                await asyncio.to_thread(controls.change, name, value)
        except (Error, ValueError, RecursionError) as error:
            refusal = str(error)
        self._changes += 1
        await self._send_state(refusal=refusal)

    async def _find_cameras(self, controls: Controls) -> None:
        """A task of its own, so that a driver that is slow to answer does not hold up Pause."""
        with suppress(ConnectionError):
            while True:
                await asyncio.to_thread(controls.find_cameras)
                await self._send_state()
                await self._cameras_wanted.wait()
                self._cameras_wanted.clear()

    async def _send_state(self, **extra: str | None) -> None:
        state = self._controls.state() | {"changes": self._changes} if self._controls else {}
        await self._socket.send_json(state | self._addresses() | extra)

    async def _send_states(self) -> None:
        with suppress(ConnectionError):
            while True:
                await self._send_state()
                await asyncio.sleep(_STATE_EVERY)

    async def _send_pictures(self) -> None:
        with suppress(ConnectionError):
            while True:
                await self._ready.wait()
                await self._fresh.wait()
                self._ready.clear()
                self._fresh.clear()
                frame = self._frame
                assert frame is not None
                await self._socket.send_bytes(await asyncio.to_thread(_message, frame, bool(self._controls)))
                if not frame.is_placeholder:
                    self._meter.count(frame.captured)
