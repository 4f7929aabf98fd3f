"""Bookmarks, open tabs and OBS's page, while rtshadow stops, starts and is suspended."""

import http.server
import os
import re
import signal
import threading

import pytest

from rtshadow.live.panel import launch
from tests.live.support import (
    LIFTED,
    LIFTER,
    eventually,
    free_port,
    live,
    one_run,
    panel_address,
    shows,
    taken_port,
)

expect = pytest.importorskip("playwright.sync_api").expect

WHITE, BLACK = (255, 255, 255), (0, 0, 0)


@pytest.fixture(autouse=True)
def port(monkeypatch):
    """The default port of this test."""
    monkeypatch.setattr(launch, "DEFAULT_PORT", free_port())
    return launch.DEFAULT_PORT


def test_a_bookmark_and_an_open_tab_survive_a_restart(tab):
    with one_run() as first:
        tab.goto(first.panel_url)
        expect(tab.locator("#status")).to_have_text("Live")
        bookmark = tab.url
    expect(tab.get_by_role("alert")).to_contain_text("This page comes back when rtshadow runs")
    with one_run() as second:
        expect(tab.locator("#status")).to_have_text("Live")
        tab.goto("about:blank")
        tab.goto(bookmark)
        expect(tab.locator("#status")).to_have_text("Live")
        tab.goto(first.panel_url)
        tab.get_by_role("link", name="Open the panel").click()
        expect(tab.locator("#status")).to_have_text("Live")
    assert second.panel_url != first.panel_url


def test_the_picture_only_page_goes_blank_and_comes_back_after_a_restart(tab):
    with one_run() as first:
        tab.goto(first.view_url)
        eventually(lambda: shows(tab, "canvas", LIFTED, LIFTED))
        assert tab.locator("input, button, select").count() == 0
    eventually(lambda: shows(tab, "canvas", WHITE, WHITE))
    with one_run():
        tab.wait_for_event("load")
        eventually(lambda: shows(tab, "canvas", LIFTED, LIFTED))


def test_the_shortcuts_wait_for_rtshadow_and_find_it_on_any_port(tab, config, monkeypatch):
    with one_run():
        pass
    obs = tab.context.new_page()
    obs.goto((config / "picture.html").as_uri())
    assert obs.locator("body").inner_text() == ""
    tab.goto((config / "panel.html").as_uri())
    expect(tab.get_by_text("rtshadow is not running")).to_be_visible()
    with taken_port() as taken:
        monkeypatch.setattr(launch, "DEFAULT_PORT", taken)
        with one_run():
            expect(obs.locator("canvas")).to_have_attribute("width", "640")
            eventually(lambda: shows(obs, "canvas", LIFTED, LIFTED))
            expect(tab.locator("#view-file")).to_contain_text(str(config / "picture.html"))
            tab.locator("#copy").click()
            expect(tab.locator("#copied")).to_contain_text(f"for this run only: port {taken} is taken")


def test_a_second_copy_leaves_the_firsts_shortcuts_alone(config):
    with one_run() as first:
        with one_run() as second:
            assert second.temporary and not second.view_file
        assert first.panel_url in (config / "panel.html").read_text()
        assert first.picture_url in (config / "picture.html").read_text()


class Stranger(http.server.BaseHTTPRequestHandler):
    """Another program at our port. It serves an empty page and a service worker that notes each address."""

    WORKER = "onfetch = (event) => new BroadcastChannel('seen').postMessage(event.request.url);"

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/javascript" if self.path == "/worker.js" else "text/html")
        self.end_headers()
        self.wfile.write(self.WORKER.encode() if self.path == "/worker.js" else b"<body>")

    def log_message(self, *_):
        pass


def test_a_page_that_another_program_left_at_our_port_learns_no_token(tab, port):
    with http.server.ThreadingHTTPServer(("127.0.0.1", port), Stranger) as stranger:
        threading.Thread(target=stranger.serve_forever, args=(0.05,)).start()
        try:
            tab.goto(f"http://127.0.0.1:{port}/")
            tab.evaluate("""async () => {
                window.seen = [];
                window.channel = new BroadcastChannel("seen");
                channel.onmessage = ({data}) => seen.push(data);
                await navigator.serviceWorker.register("/worker.js");
                await navigator.serviceWorker.ready;
            }""")
        finally:
            stranger.shutdown()
    with one_run() as preview:
        for url in (preview.home_url, preview.view_url):
            assert tab.evaluate("async (url) => (await fetch(url)).status", url) == 403
        with tab.context.expect_page() as opened:
            tab.evaluate("void (window.panel = open('/'))")
        expect(opened.value.locator("#status")).to_have_text("Live")
        assert tab.evaluate("panel.closed")
        assert set(tab.evaluate("seen")) == {preview.home_url}


@pytest.mark.skipif(os.name != "posix", reason="SIGSTOP")
def test_a_suspended_process_shows_no_face_and_a_pause_outlives_a_kill(tab, port, config):
    command = ("--source", "demo", "--fps", 5, "--port", port)
    with live(*command, setup=LIFTER) as process:
        tab.goto(panel_address(process))
        obs = tab.context.new_page()
        obs.goto((config / "picture.html").as_uri())
        expect(obs.locator("canvas")).to_have_attribute("width", "640")
        expect(tab.locator("#divider")).to_be_visible()
        process.send_signal(signal.SIGSTOP)
        expect(tab.locator("#status")).to_have_text("Not answering")
        expect(tab.locator("#pause")).to_be_disabled()
        eventually(lambda: shows(tab, "#picture", BLACK, BLACK) and shows(obs, "canvas", WHITE, WHITE))
        obs.close()
        process.send_signal(signal.SIGCONT)
        tab.locator("#pause").click()
        eventually(lambda: any(config.glob("paused*")))
    expect(tab.locator("#status")).to_have_text("Not connected")
    with live(*command, setup=LIFTER):
        expect(tab.locator("#status")).to_have_text("Paused")
        tab.locator("#pause").click()
        expect(tab.locator("#status")).to_have_text("Live")
        eventually(lambda: not any(config.glob("paused*")))


#: A `setup` with one scripted camera, on a system that has no virtual camera.
CAMERA_ONLY = f"""{LIFTER}
import pathlib, sys
from rtshadow.live import run
from rtshadow.media.camera import ioctl
run._default_camera = lambda *_: s.ScriptedCamera(period=0.1)
ioctl.SYSFS = pathlib.Path("nowhere")
sys.modules["pyvirtualcam"] = None
"""


def test_the_panel_says_that_calls_get_nothing_without_a_virtual_camera(tab, port):
    with live("--port", port, setup=CAMERA_ONLY) as process:
        tab.goto(panel_address(process))
        expect(tab.locator("#status")).to_have_text("Preview only")
        expect(tab.get_by_role("alert")).to_contain_text(re.compile("calls get no picture: .*; install"))
