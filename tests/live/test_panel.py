"""The pages, in headless Chromium."""

import io
import shutil
from contextlib import closing

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from rtshadow.knobs import DEFAULTS
from rtshadow.live.panel.server import Preview
from rtshadow.live.settings import load_settings, view_token
from tests.live.support import LIFTED, SCENE, eventually, near

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium)) as browser,
    ):
        yield browser


@pytest.fixture
def page(browser, served):
    """The open panel. Whatever a test does, the page must raise nothing and ask no other server."""
    with closing(browser.new_context(viewport={"width": 1100, "height": 700})) as context:
        page, faults, requests = context.new_page(), [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(served.preview.panel_url)
        expect(page.locator("#status")).to_have_text("Live")
        yield page
    assert not faults
    assert all(url.startswith(f"http://127.0.0.1:{served.preview.port}/") for url in requests)


def shows(page, selector, *colours):
    """Whether the screen has these colours at a quarter and three quarters of the element's width."""
    image = Image.open(io.BytesIO(page.locator(selector).screenshot())).convert("RGB")
    return near([image.getpixel((image.width * k // 4, image.height // 3)) for k in (1, 3)], colours, 6)


def test_the_divider_follows_the_mouse_and_the_keyboard(page):
    eventually(lambda: shows(page, "#picture", SCENE, LIFTED))
    box = page.locator("#picture").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.9, box["y"] + 100)
    page.mouse.up()
    eventually(lambda: shows(page, "#picture", SCENE, SCENE))
    page.keyboard.press("Home")
    eventually(lambda: shows(page, "#picture", LIFTED, LIFTED))


def test_every_control_works_by_keyboard_and_knobs_are_kept(page, served):
    def press(on, *keys):
        page.keyboard.press("Tab")
        expect(page.locator(on)).to_be_focused()
        for key in keys:
            page.keyboard.press(key)

    expect(page.locator("#divider")).to_be_visible()
    page.locator("#divider").focus()
    press("#enabled", "Space")
    eventually(lambda: shows(page, "#picture", SCENE, SCENE))
    press("#remove", "Home", *["ArrowRight"] * 3)
    press("#soften", "End")
    press("#fill", "Home")
    press("#brighten", "End")
    eventually(lambda: load_settings() == {"remove": 0.03, "soften": 1, "fill": 0, "brighten": 2})
    assert served.enhancer.knobs.remove == 0.03
    expect(page.locator("output[for=brighten]")).to_have_text("+2.00 stops")
    press("#defaults", "Enter")
    eventually(lambda: served.enhancer.knobs == DEFAULTS)
    expect(page.locator("#remove")).to_have_value("1")

    desk, marked_up = served.cameras
    press("#camera", "ArrowDown")
    eventually(lambda: marked_up.lit and not desk.lit and load_settings().get("camera") == marked_up.label)
    assert page.locator("#camera option").all_text_contents() == [desk.label, marked_up.label]
    press("#pause", "Enter")
    expect(page.locator("#status")).to_have_text("Paused")
    eventually(lambda: not marked_up.lit)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press("#copy", "Enter")
    expect(page.locator("#copied")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == served.preview.view_url


def test_figures_and_faults_are_shown_as_text(page, served):
    expect(page.locator("#fps")).to_contain_text("fps")
    expect(page.locator("#latency")).to_contain_text("ms")
    expect(page.locator("#device")).to_have_text("CPU")
    served.enhancer.last_faces = ()
    expect(page.get_by_text("No face found")).to_be_visible()
    served.enhancer.before_each = lambda: 1 / 0
    expect(page.get_by_role("alert")).to_contain_text("the effect failed")
    served.cameras[1].plugged = False
    page.locator("#camera").select_option(index=1)
    expect(page.get_by_role("alert")).to_contain_text('<img src=x id="hit">')
    assert page.locator("#hit").count() == 0
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_hidden_or_closed_panel_releases_the_camera(page, served):
    # A headless browser never hides a tab by itself.
    hide = """hidden => {
        Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    page.evaluate(hide, True)
    eventually(lambda: not served.cameras[0].lit)
    page.evaluate(hide, False)
    expect(page.locator("#status")).to_have_text("Live")
    page.close()
    eventually(lambda: not served.cameras[0].lit)


def test_the_picture_only_page_goes_blank_and_comes_back_after_a_restart(page, served):
    page.goto(served.preview.view_url)
    eventually(lambda: shows(page, "canvas", LIFTED, LIFTED))
    assert page.locator("input, button, select").count() == 0
    served.stream.sinks = [idle := Preview(served.controls, "unused", 0)]
    served.preview.close()
    eventually(lambda: shows(page, "canvas", (255,) * 3, (255,) * 3))
    again = Preview(served.controls, view_token(), served.preview.port)
    served.stream.sinks = [idle, again]
    eventually(lambda: shows(page, "canvas", LIFTED, LIFTED))
    assert again.panel_url != served.preview.panel_url
