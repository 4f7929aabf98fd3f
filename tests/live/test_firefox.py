"""The panel in Firefox. It is slow to start, so this runs only when RTSHADOW_FIREFOX names the program.

Playwright drives only its own build of Firefox, so the test speaks WebDriver BiDi itself.
"""

import asyncio
import itertools
import json
import os
import subprocess
from contextlib import ExitStack

import aiohttp
import pytest

from rtshadow.live.panel import launch
from rtshadow.live.settings import load_settings
from tests.live.support import LIFTED, PATIENCE, SCENE, eventually, free_port, near, one_run

pytestmark = pytest.mark.skipif(not os.environ.get("RTSHADOW_FIREFOX"), reason="set RTSHADOW_FIREFOX=firefox")

#: Sends whatever is not for this machine to a proxy that is not there.
OFFLINE = {"network.proxy.type": 1, "network.proxy.socks": "127.0.0.1", "network.proxy.socks_port": 1}


class Firefox:
    def __init__(self, port, stack):
        self._run = stack.enter_context(asyncio.Runner()).run
        self._ids = itertools.count()
        self._client, self._socket = self._run(self._connect(port))
        stack.callback(lambda: self._run(self._client.close()))
        self.call("session.new", capabilities={})
        self._tab = self.call("browsingContext.getTree")["contexts"][0]["context"]

    @staticmethod
    async def _connect(port):
        client = aiohttp.ClientSession()
        return client, await client.ws_connect(f"ws://127.0.0.1:{port}/session")

    def call(self, method, **params):
        """The result, which is empty if the page went away meanwhile."""
        self._run(self._socket.send_json({"id": next(self._ids), "method": method, "params": params}))
        return self._run(self._socket.receive_json(timeout=PATIENCE)).get("result", {})

    def goto(self, url):
        self.call("browsingContext.navigate", context=self._tab, url=url, wait="none")

    def value(self, expression):
        target, expression = {"context": self._tab}, f"JSON.stringify({expression})"
        answer = self.call("script.evaluate", expression=expression, target=target, awaitPromise=False)
        return json.loads(answer.get("result", {}).get("value", "null"))

    def click(self, name, across=0.5):
        """Clicks the element with this id, that share of the way from its left edge."""
        self.value(f"document.getElementById('{name}').scrollIntoView()")
        box = self.value(f"document.getElementById('{name}').getBoundingClientRect()")
        x, y = round(box["x"] + across * box["width"]), round(box["y"] + box["height"] / 2)
        steps = [{"type": "pointerMove", "x": x, "y": y}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.call("input.performActions", context=self._tab, actions=[mouse])

    def says(self, status):
        return self.value("document.getElementById('status').textContent") == status

    def shows(self, selector, colour):
        pixel = self.value(
            f"[...document.querySelector('{selector}').getContext('2d').getImageData(9, 9, 1, 1).data]"
        )
        return bool(pixel) and near(pixel[:3], colour)


@pytest.fixture
def firefox(tmp_path):
    port = free_port()
    (tmp_path / "user.js").write_text("".join(f"user_pref({k!r}, {v!r});\n" for k, v in OFFLINE.items()))
    command = [os.environ["RTSHADOW_FIREFOX"], "--headless", "--no-remote", "--profile", tmp_path]
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen([*command, "--remote-debugging-port", str(port)]))
        stack.callback(process.terminate)
        eventually((tmp_path / "WebDriverBiDiServer.json").exists)
        yield Firefox(port, stack)


def test_the_panel_works_and_comes_back_after_a_restart(firefox, config, monkeypatch):
    monkeypatch.setattr(launch, "DEFAULT_PORT", free_port())
    with one_run() as preview:
        firefox.goto(preview.home_url)
        eventually(lambda: firefox.shows("#before", SCENE) and firefox.shows("#after", LIFTED))
        assert firefox.value("location.href") == preview.home_url
        firefox.click("divider", 0.2)
        assert firefox.value("document.getElementById('divider').valueAsNumber") == pytest.approx(20, abs=1)
        firefox.click("remove")
        eventually(lambda: 0.4 < load_settings().get("remove", 1) < 0.6)
        firefox.click("pause")
        eventually(lambda: firefox.says("Paused"))
    eventually(lambda: firefox.says("Not connected"))
    with one_run():
        eventually(lambda: firefox.shows("#after", LIFTED))
    firefox.goto((config / "picture.html").as_uri())
    eventually(lambda: firefox.value("location.protocol") == "file:")
    with one_run():
        eventually(lambda: firefox.shows("canvas", LIFTED))
