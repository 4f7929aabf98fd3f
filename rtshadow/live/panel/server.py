"""The web server behind the panel and the picture-only page. It listens on loopback only."""

import asyncio
import socket
import threading
from importlib import resources
from pathlib import PurePosixPath
from typing import Any

from aiohttp import web

from rtshadow.live.meter import Meter
from rtshadow.live.notice import Notice
from rtshadow.live.panel.access import HEADERS, Access
from rtshadow.live.panel.controls import Controls
from rtshadow.live.panel.viewer import Viewer
from rtshadow.live.sinks import Frame

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Preview:
    """A sink that serves the two pages. access.py explains their addresses."""

    name = "preview"

    def __init__(self, controls: Controls, view_token: str, port: int) -> None:
        """Port 0 takes any that is free. Raises OSError."""
        self.meter = Meter()
        self.failure = Notice()
        #: Why the lasting addresses will not outlive this run, if they will not.
        self.temporary = ""
        #: The path of the file that leads OBS to the picture, if there is one.
        self.view_file = ""
        self._controls = controls
        self._view_path = f"/{view_token}/"
        self._viewers: tuple[Viewer, ...] = ()
        page = resources.files(__package__) / "page"
        self._files = {
            f.name: f.read_bytes() for f in page.iterdir() if PurePosixPath(f.name).suffix in _TYPES
        }

        listener = socket.create_server(("127.0.0.1", port))
        self.port: int = listener.getsockname()[1]
        self._access = Access(self.port, view_token)
        origin = f"http://127.0.0.1:{self.port}"
        #: The lasting addresses.
        self.home_url, self.view_url = f"{origin}/", origin + self._view_path
        #: This run's addresses.
        self.panel_url = f"{origin}/{self._access.panel_token}/"
        self.picture_url = f"{origin}/{self._access.view_token}/"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="preview", daemon=True)
        self._thread.start()
        self._runner = asyncio.run_coroutine_threadsafe(self._start(listener), self._loop).result()

    async def _start(self, listener: socket.socket) -> web.AppRunner:
        app = web.Application()
        app.router.add_get("/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        return runner

    def watched(self) -> bool:
        return bool(self._viewers)

    def offer(self, frame: Frame) -> None:
        for viewer in self._viewers:
            self._loop.call_soon_threadsafe(viewer.offer, frame)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _stop(self) -> None:
        if closing := [asyncio.create_task(viewer.close()) for viewer in self._viewers]:
            await asyncio.wait(closing, timeout=0.5)
        await self._runner.cleanup()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.sleep(0)

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        in_control, name = await self._access.check(request)
        if name == "socket":
            return await self._serve_viewer(request, in_control)
        name = name or ("panel.html" if in_control else "view.html")
        if name not in self._files:
            raise web.HTTPNotFound(headers=HEADERS)
        # The shortcuts in the config folder load the icon, to learn whether this run is alive.
        headers = HEADERS | ({"Cross-Origin-Resource-Policy": "cross-origin"} if name == "icon.svg" else {})
        kind = _TYPES[PurePosixPath(name).suffix]
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8", headers=headers)

    def _addresses(self, in_control: bool) -> dict[str, Any]:
        if not in_control:
            return {"home": self._view_path}
        return {
            "home": "/",
            "view_url": self.view_url,
            "view_file": self.view_file,
            "temporary": self.temporary,
        }

    async def _serve_viewer(self, request: web.Request, in_control: bool) -> web.WebSocketResponse:
        # The heartbeat ends a browser that has frozen, which would keep the camera on.
        websocket = web.WebSocketResponse(heartbeat=10, compress=False, max_msg_size=4096)
        await websocket.prepare(request)
        controls = self._controls if in_control else None
        viewer = Viewer(websocket, self.meter, controls, lambda: self._addresses(in_control))
        self._viewers += (viewer,)
        try:
            await viewer.serve()
        finally:
            self._viewers = tuple(other for other in self._viewers if other is not viewer)
        return websocket
