import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest

from rtshadow.live import stream
from rtshadow.live.panel import controls
from rtshadow.live.panel.server import Preview
from rtshadow.live.settings import view_token
from rtshadow.media.camera.discovery import DEFAULT_MODE
from rtshadow.media.camera.types import CameraInfo
from tests.live.support import ScriptedCamera, make_stream, running


@pytest.fixture(autouse=True)
def config(tmp_path, monkeypatch):
    """A config folder of the test's own, which does not exist yet."""
    monkeypatch.setenv("RTSHADOW_CONFIG", str(tmp_path / "config"))
    return tmp_path / "config"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium)) as browser,
    ):
        yield browser


@pytest.fixture
def tab(browser):
    """An empty tab. Whatever a test does, the page must raise nothing and ask no other machine."""
    with closing(browser.new_context(viewport={"width": 1100, "height": 700})) as context:
        tab, faults, requests = context.new_page(), [], []
        tab.set_default_timeout(60_000)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        tab.on("request", lambda request: requests.append(request.url))
        yield tab
    assert not faults
    assert all(url.startswith(("http://127.0.0.1:", "file:")) for url in requests)


@pytest.fixture
def served(monkeypatch):
    """A running stream with its preview, and two scripted cameras of which one has markup for a name."""
    # Slow ones: Playwright is told of every picture, and on a busy core would fall ever further behind.
    cameras = {
        name: ScriptedCamera(name, (640, 360), 0.1) for name in ("Desk camera", '<img src=x id="hit">  cam')
    }
    listed = {name: CameraInfo(0, name, name, name) for name in (*cameras, "our own output")}
    monkeypatch.setattr(controls, "list_cameras", lambda: listed)
    monkeypatch.setattr(controls, "CameraSource", lambda name, wanted: cameras[name])
    monkeypatch.setattr(stream, "LINGER", 0.1)
    started = make_stream(cameras["Desk camera"])
    panel = controls.Controls(started, DEFAULT_MODE, {"our own output"})
    preview = Preview(panel, view_token(), 0)
    started.sinks.append(preview)
    with running(started, panel.saver.save_if_due):
        yield SimpleNamespace(
            stream=started,
            preview=preview,
            controls=panel,
            cameras=list(cameras.values()),
            enhancer=started.effect.enhancer,
        )
