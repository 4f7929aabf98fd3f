"""What can be checked of cameras with no device. tests/live/test_devices.py has the rest."""

import shutil
import subprocess
import sys
from contextlib import closing
from ctypes import c_int

import av
import cv2
import numpy as np
import pytest

from rtshadow.diagnostics import cameras
from rtshadow.errors import DeviceError
from rtshadow.media.camera import discovery, ffmpeg
from rtshadow.media.camera import ioctl as v4l2
from rtshadow.media.camera.ffmpeg import FfmpegCamera
from rtshadow.media.camera.types import CameraInfo, Mode
from rtshadow.media.camera.v4l2 import choose_mode, decoder_for
from rtshadow.media.camera.virtual import ObsCamera, to_i420
from tests.live.support import eventually, near

linux = pytest.mark.skipif(sys.platform != "linux", reason="V4L2")

#: A USB 2 webcam, whose raw pictures fit the bus at full rate only when small.
WEBCAM = [
    *(Mode(*mode, "YUYV") for mode in [(640, 480, 30), (640, 480, 15), (1280, 720, 10), (1920, 1080, 5)]),
    *(Mode(*size, fps, "MJPG") for size in [(640, 480), (1280, 720), (1920, 1080)] for fps in (30, 15)),
]


@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [
        ((1280, 720, 30), (1280, 720, 30, "MJPG")),
        ((640, 480, 30), (640, 480, 30, "YUYV")),
        ((1280, 720, 10), (1280, 720, 10, "YUYV")),
        ((1280, 720, 60), (1280, 720, 30, "MJPG")),
        ((800, 600, 24), (1280, 720, 30, "MJPG")),
        ((720, 1280, 30), (1920, 1080, 30, "MJPG")),
    ],
)
def test_mjpeg_is_chosen_where_raw_is_slow(wanted, chosen):
    assert choose_mode(WEBCAM, Mode(*wanted)) == chosen


def test_a_smooth_small_picture_beats_a_slow_large_one():
    assert choose_mode(WEBCAM[:4], Mode(1280, 720, 30)) == (640, 480, 30, "YUYV")


@pytest.mark.parametrize(
    ("red", "tags"),
    [
        ((81, 90, 240), {}),
        ((63, 102, 240), {"ycbcr_enc": 2}),
        ((63, 102, 240), {"colorspace": 3}),
        ((76, 85, 255), {"quantization": 1}),
    ],
)
def test_raw_pictures_are_decoded_by_their_tags_and_padding_is_cut(red, tags):
    y, u, v = red
    row = bytes([y, u, y, v] * 16 + [y, u, y, v] + [0] * 60)
    decode = decoder_for(v4l2.PixelFormat(32, 16, v4l2.fourcc("YUYV"), bytesperline=128, **tags))
    rgb = decode(av.Packet(row * 16))
    assert rgb.shape == (16, 32, 3) and near(rgb, (255, 0, 0), 1)
    assert decode(av.Packet(row)) is None


def test_damaged_mjpeg_is_skipped_and_the_size_may_change():
    decode = decoder_for(v4l2.PixelFormat(32, 16, v4l2.fourcc("MJPG")))
    for shape in ((16, 32, 3), (48, 16, 3)):
        assert decode(av.Packet(b"")) is None and decode(av.Packet(b"\xff\xd8 broken")) is None
        rgb = decode(av.Packet(cv2.imencode(".jpg", np.full(shape, (5, 100, 250), np.uint8))[1].tobytes()))
        assert rgb.shape == shape and near(rgb, (250, 100, 5))


@linux
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_requests_and_fields_match_the_kernels_header():
    requests = {
        "QUERYCAP": v4l2.Capability,
        "ENUM_FMT": v4l2.FormatDescription,
        "S_FMT": v4l2.Format,
        "REQBUFS": v4l2.BufferRequest,
        "STREAMON": c_int,
        "ENUM_FRAMESIZES": v4l2.FrameSize,
        "ENUM_FRAMEINTERVALS": v4l2.FrameInterval,
        "DQEVENT": v4l2.Event,
        "SUBSCRIBE_EVENT": v4l2.Subscription,
        **dict.fromkeys(("QUERYBUF", "QBUF", "DQBUF"), v4l2.Buffer),
        **dict.fromkeys(("G_PARM", "S_PARM"), v4l2.Parameters),
    }
    ours = {
        f"VIDIOC_{name}": v4l2.request_code(getattr(v4l2, name), kind) for name, kind in requests.items()
    } | {
        "offsetof(struct v4l2_buffer, timestamp)": v4l2.Buffer.seconds.offset,
        "offsetof(struct v4l2_buffer, m)": v4l2.Buffer.location.offset,
        "offsetof(struct v4l2_format, fmt)": v4l2.Format.body.offset,
        "offsetof(struct v4l2_pix_format, quantization)": v4l2.PixelFormat.quantization.offset,
        "offsetof(struct v4l2_streamparm, parm.output.timeperframe)": v4l2.Parameters.numerator.offset,
        "offsetof(struct v4l2_event, u)": v4l2.Event.payload.offset,
    }
    lines = ["#include <stddef.h>", "#include <linux/videodev2.h>"]
    lines += [f'_Static_assert({name} == {value}u, "{name}");' for name, value in ours.items()]
    result = subprocess.run(
        ["cc", "-fsyntax-only", "-xc", "-"], input="\n".join(lines), text=True, capture_output=True
    )
    assert result.returncode == 0, result.stderr


def test_screens_and_microphones_are_not_cameras(monkeypatch):
    devices = [
        ("0", "FaceTime\x1b[2J HD", "video"),
        ("1", "Capture screen 0", "video"),
        ("0", "Mic", "audio"),
    ]
    listed = [av.DeviceInfo(name, text, False, [kind]) for name, text, kind in devices]
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: listed)
    assert ffmpeg.list_cameras("avfoundation") == [CameraInfo(0, "FaceTime [2J HD", "0:none", "0")]


def test_an_ffmpeg_device_reports_its_mode_its_end_and_a_refusal():
    def device(graph):
        return FfmpegCamera(CameraInfo(0, "Cam", graph, ""), discovery.DEFAULT_MODE, "lavfi")

    with closing(device("color=red:size=48x64:rate=10:duration=0.1")) as opened:
        assert opened.mode[:3] == (48, 64, 10)
        assert near(eventually(lambda: opened.read(1)).rgb, (255, 0, 0))
        with pytest.raises(DeviceError, match="unplugged"):
            opened.read(1)
    with pytest.raises(DeviceError, match="'Cam' is busy or not permitted"):
        device("nothing")


def test_the_virtual_camera_gets_bt601_in_limited_range():
    for rgb, yuv in [
        ((0, 0, 0), (16, 128, 128)),
        ((255, 255, 255), (235, 128, 128)),
        ((255, 0, 0), (81, 90, 240)),
    ]:
        assert near(to_i420(np.full((2, 2, 3), rgb, np.uint8)).ravel()[3:], yuv, 1)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvirtualcam", None)
    with pytest.raises(DeviceError, match=r'pip install "\.\[virtualcam\]"'):
        ObsCamera(None, discovery.DEFAULT_MODE)


@linux
def test_doctor_gives_a_fix_for_each_thing_that_is_missing(tmp_path, monkeypatch):
    monkeypatch.setattr(v4l2, "SYSFS", tmp_path)
    monkeypatch.setenv("RTSHADOW_CONFIG", str(tmp_path))
    (tmp_path / "settings.json").write_text("{")
    found = cameras.checks()
    assert [(check.name, check.ok) for check in found] == [
        ("settings", False),
        ("camera", False),
        ("virtual camera", False),
    ]
    assert all(check.fix for check in found) and "modprobe v4l2loopback exclusive_caps=1" in found[2].fix
