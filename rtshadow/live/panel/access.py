"""Who may open the panel and the picture-only page.

Each page is served at /TOKEN/, with a token that is new for each run. Each also has a lasting address, for
bookmarks and OBS, which only redirects there. Whoever holds the port while rtshadow is stopped is sent the
lasting addresses and can leave a page in the browser. So the redirect is given only to the user who runs
rtshadow, and never to a page's script.
"""

import asyncio
import secrets

from aiohttp import web

from rtshadow.live.panel.owner import is_owner
from rtshadow.live.settings import new_token

HEADERS = {
    "Server": "rtshadow",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    # The token is in the address.
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # A page that opens ours in a new window gets no hold on it.
    "Cross-Origin-Opener-Policy": "noopener-allow-popups",
}
_REFUSAL = """<!doctype html><html lang="en"><title>rtshadow</title>
<p>This address is out of date, or belongs to another user. <a href="/">Open the panel</a>.
<p>If that leads back here, open the address that <code>rtshadow live</code> printed, or
<code>panel.html</code> in its config folder."""


class Access:
    def __init__(self, port: int, view_token: str) -> None:
        """`view_token` is the one in the picture-only page's lasting address. The panel's has none."""
        self._port = port
        self._lasting_view = view_token
        self.panel_token, self.view_token = new_token(), new_token()

    async def check(self, request: web.Request) -> tuple[bool, str]:
        """Whether the request may control the stream, and the name of the file that it asks for.

        Raises a redirect for a lasting address, and 403 for any request that is not allowed.
        """
        token, slash, name = request.match_info["path"].partition("/")
        if self._is_local(request):
            for known in (self.panel_token, self.view_token):
                if _same(token, known):
                    if not slash:
                        raise _redirect(known)
                    return known == self.panel_token, name
            if _same(token, self._lasting_view) and await _is_owners_visit(request):
                raise _redirect(self.view_token, "socket" if name == "socket" else "")
            # Any site knows the panel's lasting address, and a link to it would switch the camera on.
            linked = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
            if not token and not linked and await _is_owners_visit(request):
                raise _redirect(self.panel_token)
        raise web.HTTPForbidden(text=_REFUSAL, content_type="text/html", headers=HEADERS)

    def _is_local(self, request: web.Request) -> bool:
        """Checking Host and Origin stops DNS rebinding and requests from other sites."""
        host = request.headers.get("Host")
        local = host in (f"127.0.0.1:{self._port}", f"localhost:{self._port}")
        return local and request.headers.get("Origin", f"http://{host}") == f"http://{host}"


def _same(given: str, known: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), known.encode())


async def _is_owners_visit(request: web.Request) -> bool:
    """Whether the user who runs rtshadow is opening the address as a page of its own."""
    by_script = "Origin" in request.headers or request.headers.get("Sec-Fetch-Dest", "document") != "document"
    if by_script or request.transport is None:
        return False
    ends = [request.transport.get_extra_info(name) for name in ("peername", "sockname")]
    return all(ends) and await asyncio.to_thread(is_owner, *ends)


def _redirect(token: str, name: str = "") -> web.HTTPFound:
    # This removes a service worker that another program has left at our port, which would see the token.
    return web.HTTPFound(f"/{token}/{name}", headers=HEADERS | {"Clear-Site-Data": '"storage"'})
