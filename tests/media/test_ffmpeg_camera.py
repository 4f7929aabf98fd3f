"""The cameras of Windows and macOS. The listings have the format strings of FFmpeg 9's devices, but no such
device runs here."""

import threading
from contextlib import closing

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtshadow.errors import DeviceError
from rtshadow.media.camera import discovery, ffmpeg
from rtshadow.media.camera.discovery import DEFAULT_MODE
from rtshadow.media.camera.ffmpeg import FfmpegCamera
from rtshadow.media.camera.ffmpeg_listings import avfoundation_cameras, dshow_cameras
from rtshadow.media.camera.types import CameraInfo, printable
from tests.live.support import eventually, near

WEBCAM = r"@device_pnp_\\?\usb#vid_046d&pid_082d&mi_00#7&1c#{65e8773d-8f56-11d0-a3b9-00a0c9223196}\global"
OBS = r"@device_sw_{860BB310-5D01-11D0-BD3B-00A0C911CE86}\{A3FCE0F5-3493-419F-958A-ABA1250EC20B}"
#: One entry for each call of av_log.
WINDOWS_WITH_NO_MICROPHONE = [
    *('"HD Pro Webcam C920"', " (video", ")", "\n", f'  Alternative name "{WEBCAM}"\n'),
    *('"Broken"', " (none)", "\n", '  Alternative name "@device_sw_broken"\n'),
    *('"OBS Virtual Camera"', " (audio", ", video", ")", "\n", f'  Alternative name "{OBS}"\n'),
    "Could not enumerate audio only devices (or none found).\n",
]
MAC = [
    "AVFoundation video devices:\n",
    "[0] OBS Virtual Camera  [uid:7626645E-4425-469E-9D8B-97E0FA59AC75]\n",
    "[1] FaceTime\x1b[2J HD  [uid:3F45E80A-0176-46F7-B185-BB9E2C0E82E3]\n",
    "[2] Cam Link 4K  [uid:0x2100000fd90066] [serial:00054D3C7B000]\n",
    "[3] Capture screen 0\n",
    "AVFoundation audio devices:\n",
    "[0] MacBook Pro Microphone  [uid:BuiltInMicrophoneDevice]\n",
]
CAMERA = CameraInfo(0, "Cam", "0:none", "")


def refuse(lines):
    """What a device does with options that it does not open with."""
    for line in lines:
        av.logging.log(av.logging.INFO, "device", line)
    raise av.error.OSError(5, "Input/output error")


def test_windows_lists_its_cameras_with_no_microphone(monkeypatch):
    monkeypatch.setattr(av, "open", lambda *_, **__: refuse(WINDOWS_WITH_NO_MICROPHONE))
    assert ffmpeg.list_cameras("dshow") == [
        CameraInfo(0, "HD Pro Webcam C920", f"video={WEBCAM}", WEBCAM),
        CameraInfo(1, "OBS Virtual Camera", f"video={OBS}", OBS, virtual=True),
    ]


def test_macos_names_lose_their_ids_and_no_screen_or_virtual_camera_is_taken(monkeypatch):
    monkeypatch.setattr(av, "open", lambda *_, **__: refuse(MAC))
    monkeypatch.setattr(discovery, "_list_cameras", lambda: ffmpeg.list_cameras("avfoundation"))
    cameras = discovery.list_cameras()
    assert list(cameras) == ["OBS Virtual Camera", "FaceTime [2J HD", "Cam Link 4K"]
    assert discovery.find_camera(None, cameras).address == "1:none"
    assert discovery.find_camera("Cam Link 4K", cameras).place == "0x2100000fd90066"


@given(st.text(st.characters(exclude_characters="\n", exclude_categories=["Cs"]), min_size=1))
def test_any_name_comes_through_either_listing(name):
    (windows,) = dshow_cameras(f'"{name}" (video)\n  Alternative name "{WEBCAM}"\n')
    (mac,) = avfoundation_cameras(f"[4] {name}  [uid:0x14] [serial:A1]\n")
    assert (windows.name, windows.place, mac.name, mac.place) == (
        printable(name),
        WEBCAM,
        printable(name),
        "0x14",
    )


def test_a_listing_that_hangs_is_given_up(monkeypatch):
    freed = threading.Event()
    monkeypatch.setattr(ffmpeg, "LIST_TIMEOUT", 0.05)
    monkeypatch.setattr(ffmpeg, "_list_cameras", lambda device: freed.wait())
    with pytest.raises(DeviceError, match="not answering"):
        ffmpeg.list_cameras()
    freed.set()


@pytest.mark.parametrize("fps", [29.97, 50, 60.00024])
def test_macos_is_asked_for_a_rate_that_the_camera_has(monkeypatch, fps):
    def device(*_, container_options, real=av.open, **__):
        size, rate = container_options.get("video_size"), float(container_options.get("framerate", 29.97))
        if size != "1920x1080" or abs(rate - fps) >= 0.01:
            refuse(["Supported modes:\n", f"  1920x1080@[{15:f} {fps:f}]fps\n"])
        return real(f"color=size={size}:rate={rate}", "r", "lavfi")

    monkeypatch.setattr(av, "open", device)
    with closing(FfmpegCamera(CAMERA, DEFAULT_MODE, "avfoundation")) as camera:
        assert camera.mode[:3] == pytest.approx((1920, 1080, fps), abs=0.01)


def test_windows_gets_the_newest_picture_in_its_queue(monkeypatch):
    graph = "color=black:size=16x16:rate=10,format=gray,geq=lum=N*50"
    monkeypatch.setattr(av, "open", lambda *_, real=av.open, **__: real(graph, "r", "lavfi"))
    with closing(FfmpegCamera(CAMERA, DEFAULT_MODE, "dshow")) as camera:
        queue = iter([camera._packet() for _ in range(5)])
        monkeypatch.setattr(camera, "_packet", lambda: next(queue, None))
        frame = camera.read(1)
    assert frame.skipped == 4 and np.min(frame.rgb) > 190


@pytest.mark.filterwarnings("ignore:The demuxer did not use")
def test_a_device_is_opened_without_blocking_and_reports_its_mode_its_end_and_a_refusal(monkeypatch):
    def device(graph):
        return FfmpegCamera(CameraInfo(0, "Cam", graph, ""), DEFAULT_MODE, "lavfi")

    def noting_flags(*args, real=av.open, **options):
        container = real(*args, **options)
        flags.append(container.flags)
        return container

    flags = []
    monkeypatch.setattr(av, "open", noting_flags)
    with closing(device("color=red:size=48x64:rate=10:duration=0.1")) as opened:
        assert flags[0] & av.container.Flags.non_block.value
        assert opened.mode[:3] == (48, 64, 10)
        assert near(eventually(lambda: opened.read(1)).rgb, (255, 0, 0))
        with pytest.raises(DeviceError, match="unplugged"):
            opened.read(1)
    with pytest.raises(DeviceError, match="'Cam' is busy or not permitted"):
        device("nothing")
