"""The web server behind the panel and the picture-only page. It listens on loopback only."""

import asyncio
import secrets
import socket
import threading
from importlib import resources
from pathlib import PurePosixPath

from aiohttp import WSCloseCode, web

from rtshadow.live.meter import Meter
from rtshadow.live.notice import Notice
from rtshadow.live.panel.controls import Controls
from rtshadow.live.panel.viewer import Viewer
from rtshadow.live.settings import new_token
from rtshadow.live.sinks import Frame

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    # The token is in the address.
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Preview:
    """A sink that serves /TOKEN/. The panel's token is new for each run. The view's token is read-only."""

    name = "preview"

    def __init__(self, controls: Controls, view_token: str, port: int) -> None:
        """Port 0 takes any that is free. Raises OSError."""
        self.meter = Meter()
        self.failure = Notice()
        self._controls = controls
        self._panel_token, self._view_token = new_token(), view_token
        self._viewers: tuple[Viewer, ...] = ()
        page = resources.files(__package__) / "page"
        self._files = {
            f.name: f.read_bytes() for f in page.iterdir() if PurePosixPath(f.name).suffix in _TYPES
        }

        listener = socket.create_server(("127.0.0.1", port))
        self.port: int = listener.getsockname()[1]
        self.panel_url = f"http://127.0.0.1:{self.port}/{self._panel_token}/"
        self.view_url = f"http://127.0.0.1:{self.port}/{view_token}/"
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
        closing = [asyncio.create_task(v.socket.close(code=WSCloseCode.GOING_AWAY)) for v in self._viewers]
        if closing:
            await asyncio.wait(closing, timeout=0.5)
        await self._runner.cleanup()
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.sleep(0)

    def _authorise(self, request: web.Request, token: str) -> bool:
        """True for the panel's token and False for the view's. Any other request raises 403."""
        # Checking Host and Origin stops DNS rebinding and requests from other sites.
        host = request.headers.get("Host")
        local = host in (f"127.0.0.1:{self.port}", f"localhost:{self.port}")
        if local and request.headers.get("Origin", f"http://{host}") == f"http://{host}":
            given = token.encode(errors="replace")
            for known in (self._panel_token, self._view_token):
                if secrets.compare_digest(given, known.encode()):
                    return known == self._panel_token
        raise web.HTTPForbidden(text="Open the address that rtshadow live printed.", headers=_HEADERS)

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        token, slash, name = request.match_info["path"].partition("/")
        in_control = self._authorise(request, token)
        if not slash:
            raise web.HTTPFound(f"/{token}/", headers=_HEADERS)
        if name == "socket":
            return await self._serve_viewer(request, in_control)
        name = name or ("panel.html" if in_control else "view.html")
        if name not in self._files:
            raise web.HTTPNotFound(headers=_HEADERS)
        kind = _TYPES[PurePosixPath(name).suffix]
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8", headers=_HEADERS)

    async def _serve_viewer(self, request: web.Request, in_control: bool) -> web.WebSocketResponse:
        # The heartbeat ends a browser that has frozen, which would keep the camera on.
        websocket = web.WebSocketResponse(heartbeat=10, compress=False, max_msg_size=4096)
        await websocket.prepare(request)
        viewer = Viewer(websocket, self.meter, self._controls if in_control else None, self.view_url)
        self._viewers += (viewer,)
        try:
            await viewer.serve()
        finally:
            self._viewers = tuple(other for other in self._viewers if other is not viewer)
        return websocket
