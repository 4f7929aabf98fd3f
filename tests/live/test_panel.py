"""The pages, in headless Chromium."""

import threading
from dataclasses import asdict

import pytest

from rtshadow.errors import InputError
from rtshadow.knobs import DEFAULTS, LIMITS, LOOKS
from rtshadow.live import capture, stream
from rtshadow.live.panel import controls
from rtshadow.live.pictures import PLACEHOLDER_COLOUR
from rtshadow.live.settings import load_settings, save_settings
from tests.live.support import LIFTED, SCENE, eventually, shows

expect = pytest.importorskip("playwright.sync_api").expect

# A headless browser never hides a tab by itself.
HIDE = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def page(tab, served):
    """The open panel."""
    tab.goto(served.preview.panel_url)
    expect(tab.locator("#status")).to_have_text("Live")
    return tab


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
    press("#pause")
    press("#enabled", "Space")
    eventually(lambda: shows(page, "#picture", SCENE, SCENE))
    for name in LOOKS:
        press(f"#looks :text-is('{name}')")
    press("#remove", "Home", *["ArrowRight"] * 3)
    press("#soften", "End")
    press("#fill", "Home")
    press("#brighten", "End")
    press("#warmth", "Home")
    knobs = {"remove": 0.03, "soften": 1, "fill": 0, "brighten": 2, "warmth": -1}
    press("#hold", "Space")
    eventually(lambda: load_settings() == knobs | {"hold_brightness": True})
    assert asdict(served.enhancer.knobs) == knobs and served.controls.holder.on
    expect(page.locator("output[for=warmth]")).to_have_text("100% cooler")
    expect(page.locator("output[for=brighten]")).to_have_text("+2.00 stops")

    desk, marked_up = served.cameras
    expect(page.locator("#camera option")).to_have_count(2)
    press("#camera", "ArrowDown")
    press("#use", "Enter")
    eventually(lambda: marked_up.lit and not desk.lit and load_settings().get("camera") == marked_up.label)
    assert page.locator("#camera option").all_text_contents() == [desk.label, marked_up.label]
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press("#copy", "Enter")
    expect(page.locator("#copied")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == served.preview.view_url
    page.locator("#pause").press("Enter")
    expect(page.locator("#status")).to_have_text("Paused")
    eventually(lambda: not marked_up.lit)


def test_one_click_sets_a_look_which_is_marked_until_a_slider_moves(page, served):
    marked = page.locator("#looks [aria-pressed=true]")
    for name, knobs in reversed(LOOKS.items()):
        page.get_by_role("button", name=name).click()
        expect(marked).to_have_text(name)
        expect(page.locator("#brighten")).to_have_value(f"{knobs.brighten:g}")
        assert served.enhancer.knobs == knobs
    eventually(lambda: load_settings() == asdict(DEFAULTS))
    page.locator("#warmth").press("End")
    expect(marked).to_have_count(0)


def test_figures_and_faults_are_shown_as_text(page, served):
    expect(page.locator("#fps")).to_contain_text("fps")
    expect(page.locator("#latency")).to_contain_text("ms")
    expect(page.locator("#size")).to_have_text("Size: 640x360")
    assert page.locator(".knob input").evaluate_all("all => all.map(slider => slider.id)") == list(LIMITS)
    expect(page.locator("#device")).to_have_text("CPU")
    served.enhancer.last_faces = ()
    expect(page.get_by_text("No face found")).to_be_visible()
    served.enhancer.before_each = lambda: 1 / 0
    expect(page.get_by_role("alert")).to_contain_text("the effect failed")
    served.cameras[1].plugged = False
    page.locator("#camera").select_option(index=1)
    page.locator("#use").click()
    expect(page.get_by_role("alert")).to_contain_text('<img src=x id="hit">')
    expect(page.get_by_role("alert")).to_contain_text("is unplugged. rtshadow keeps trying")
    assert page.locator("#hit").count() == 0
    page.set_viewport_size({"width": 320, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_hidden_or_closed_panel_releases_the_camera_and_the_focus_is_kept(page, served):
    for control in ("#soften", "#divider"):
        page.locator(control).focus()
        page.evaluate(HIDE, True)
        eventually(lambda: not served.cameras[0].lit)
        page.evaluate(HIDE, False)
        expect(page.locator("#status")).to_have_text("Live")
        expect(page.locator(control)).to_be_focused()
    page.close()
    eventually(lambda: not served.cameras[0].lit)


def test_no_face_gives_advice_clear_of_the_handle_on_a_phone(page, served):
    page.set_viewport_size({"width": 360, "height": 640})
    served.enhancer.last_faces = ()
    expect(page.locator("#no-face")).to_be_visible()
    expect(page.locator("#divider")).to_be_visible()
    tag, picture = (page.locator(name).bounding_box() for name in ("#no-face", "#picture"))
    centre, height = page.evaluate("""() => {
        const {top, height} = getComputedStyle(document.getElementById("handle"), "::after");
        return [parseFloat(top), parseFloat(height)];
    }""")
    assert tag["y"] + tag["height"] < picture["y"] + centre - height / 2
    expect(page.locator("#no-face")).to_contain_text("Face the camera")


def test_nothing_goes_on_air_by_accident(page, served):
    other = served.cameras[1]
    expect(page.locator("#camera option")).to_have_count(2)
    page.locator("#camera").press("ArrowDown")
    page.locator("#pause").dblclick(delay=100)
    expect(page.locator("#status")).to_have_text("Paused")
    # A key that is held down repeats.
    expect(page.locator("#pause")).to_be_enabled()
    page.locator("#pause").click()
    expect(page.locator("#status")).to_have_text("Live")
    page.keyboard.down("Enter")
    expect(page.locator("#status")).to_have_text("Paused")
    expect(page.locator("#pause")).to_be_enabled()
    page.keyboard.down("Enter")
    # Changes arrive in order, so after this one nothing is still on its way.
    page.locator("#fill").press("End")
    eventually(lambda: served.enhancer.knobs.fill == 1)
    assert served.stream.paused and not other.opened
    expect(page.locator("#camera")).to_have_value(other.label.replace("  ", " "))


def test_the_camera_in_use_can_be_stored_in_place_of_one_that_is_gone(page, served):
    save_settings({"camera": "Gone"})
    page.locator("#use").click()
    eventually(lambda: load_settings() == {"camera": "Desk camera"})
    assert served.cameras[0].opened == 1


@pytest.mark.parametrize("part", ["clip", "effect"])
def test_a_part_that_hangs_is_not_called_live(page, served, monkeypatch, part):
    monkeypatch.setattr(stream, "HANG_TIMEOUT", 0.4)
    monkeypatch.setattr(capture, "CLIP_TIMEOUT", 0.4)
    served.cameras[0].is_camera = part != "clip"
    freed = threading.Event()
    (served.enhancer if part == "effect" else served.cameras[0]).before_each = freed.wait
    try:
        expect(page.locator("#status")).to_have_text("Not answering")
        expect(page.get_by_role("alert")).to_contain_text("is not answering")
        eventually(lambda: shows(page, "#picture", PLACEHOLDER_COLOUR, PLACEHOLDER_COLOUR))
    finally:
        freed.set()
    expect(page.locator("#status")).to_have_text("Live")


@pytest.mark.parametrize(
    ("end", "words"),
    [
        (EOFError(), "the clip has ended; start rtshadow with --loop"),
        (InputError("talk.mp4: the video is damaged"), "talk.mp4: the video is damaged; start rtshadow with"),
    ],
)
def test_the_end_of_a_clip_is_explained(page, served, end, words):
    def read():
        raise end

    served.cameras[0].before_each = read
    expect(page.get_by_role("alert")).to_contain_text(words)
    assert served.stream.end is end


def test_a_listing_that_hangs_does_not_hold_up_pause(page, served, monkeypatch):
    asked, freed = threading.Event(), threading.Event()
    monkeypatch.setattr(controls, "list_cameras", lambda: (asked.set(), freed.wait(), {})[-1])
    try:
        page.locator("#camera").focus()
        eventually(asked.is_set)
        page.locator("#pause").click()
        expect(page.locator("#status")).to_have_text("Paused")
    finally:
        freed.set()
