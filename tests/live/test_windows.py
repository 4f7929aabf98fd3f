"""What only Windows, or Wine, can show. `python -m scripts.wine` runs these."""

import json
import sys

import pytest

from rtshadow.media.camera.ffmpeg_listings import logged
from tests.live.support import LIFTER, PATIENCE, live, played

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows; run python -m scripts.wine")

#: Once the recording has begun, does what Windows does for a console event: it runs the handlers on a new
#: thread, and for a closed window (2) kills the process as soon as they return.
CONSOLE_EVENT = """
import ctypes, os, threading
def send():
    s.eventually(lambda: os.path.exists("call.mp4") and os.path.getsize("call.mp4") > 5000)
    ctypes.windll.kernelbase.CtrlRoutine({event})
    if {event} == 2:
        os._exit(0)
threading.Thread(target=send, daemon=True).start()
"""


@pytest.mark.parametrize("event", [0, 2], ids=["Ctrl-C", "closed window"])
def test_a_console_event_leaves_a_whole_recording(tmp_path, event):
    path, stats = tmp_path / "call.mp4", tmp_path / "stats.json"
    flags = ("--source", "demo", "--fps", 5, "--to", path, "--stats", stats)
    with live(*flags, setup=LIFTER + CONSOLE_EVENT.format(event=event), cwd=tmp_path) as process:
        _, said = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0 and "Traceback" not in said, said
    assert len(played(path)) == json.loads(stats.read_text())["sinks"][f"recording to {path}"]["frames"]


def test_directshow_answers_a_listing():
    log = logged("dshow", "", {"list_devices": "1"})
    assert "Alternative name" in log or "Could not enumerate video devices" in log
