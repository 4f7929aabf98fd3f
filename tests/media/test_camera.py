"""What can be checked of cameras with no device. tests/live/test_devices.py has the rest."""

import shutil
import subprocess
import sys
import threading
from ctypes import c_int
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtshadow.diagnostics import cameras
from rtshadow.errors import DeviceError
from rtshadow.media.camera import discovery, virtual
from rtshadow.media.camera import ioctl as v4l2
from rtshadow.media.camera.mjpeg import tidy_header
from rtshadow.media.camera.modes import choose_mode, lighter_modes
from rtshadow.media.camera.picture import to_i420
from rtshadow.media.camera.types import Mode
from rtshadow.media.camera.v4l2 import decoder_for, list_cameras
from rtshadow.media.camera.virtual import ObsCamera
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


def test_a_crowded_usb_leads_to_mjpeg_and_then_to_smaller_pictures():
    offered, wanted, tried = WEBCAM, Mode(1280, 720, 10), []
    while offered:
        tried.append(choose_mode(offered, wanted))
        offered = lighter_modes(offered, tried[-1])
    assert tried == [(1280, 720, 10, "YUYV"), (1280, 720, 15, "MJPG"), (640, 480, 15, "MJPG")]


def node(number, name, size, place="usb-0000:00:14.0-5"):
    return v4l2.Node(
        number,
        f"/dev/video{number}",
        name,
        place,
        False,
        v4l2.CAPTURE,
        (v4l2.fourcc("YUYV"),),
        size[0] * size[1],
    )


@pytest.mark.parametrize(
    ("webcam", "infrared"),
    [
        ("Integrated_Webcam_HD: Integrate", "Integrated_Webcam_HD: Integrate"),
        ("HP Wide Vision FHD Camera: HP W", "HP Wide Vision FHD Camera: HP I"),
        ("Integrated Camera: Integrated C", "Integrated IR Camera: Integrate"),
    ],
)
@pytest.mark.parametrize("number", [0, 2])
def test_an_infrared_sensor_does_not_replace_the_webcam(monkeypatch, webcam, infrared, number):
    nodes = sorted([node(number, webcam, (1280, 720)), node(2 - number, infrared, (340, 340))])
    monkeypatch.setattr(v4l2, "nodes", lambda: nodes)
    monkeypatch.setattr(discovery, "_list_cameras", list_cameras)
    for wanted in (None, webcam):
        assert discovery.find_camera(wanted, discovery.list_cameras()).number == number


def test_each_input_of_a_capture_card_is_listed(monkeypatch):
    monkeypatch.setattr(v4l2, "nodes", lambda: [node(n, "Card", (1920, 1080), "PCI:1") for n in (0, 1)])
    monkeypatch.setattr(discovery, "_list_cameras", list_cameras)
    assert list(discovery.list_cameras()) == ["Card (PCI:1)", "Card (PCI:1, input 2)"]


def test_a_device_that_hangs_hides_no_other_and_is_asked_once(monkeypatch, tmp_path):
    asked, freed = [], threading.Event()

    def describe(folder):
        asked.append(folder.name)
        if folder.name == "video0":
            freed.wait()
        return node(int(folder.name[5:]), "Cam", (640, 480))

    for name in ("video0", "video2"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(v4l2, "SYSFS", tmp_path)
    monkeypatch.setattr(v4l2, "DESCRIBE_TIMEOUT", 0.3)
    monkeypatch.setattr(v4l2, "_describe", describe)
    for _ in range(2):
        assert [found.number for found in eventually(v4l2.nodes)] == [2]
    freed.set()
    assert asked.count("video0") == 1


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


NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
JPEG = cv2.imencode(".jpg", NOISE)[1].tobytes()


def decode_mjpeg(data):
    return decoder_for(v4l2.PixelFormat(64, 64, v4l2.fourcc("MJPG")))(av.Packet(data))


@given(st.integers(700, len(JPEG) - 100), st.sampled_from([b"", b"\xff\xd9"]))
def test_mjpeg_that_has_lost_its_end_is_skipped(length, end):
    assert decode_mjpeg(JPEG[:length] + end) is None


def test_the_harmless_habits_of_cameras_pass():
    whole = decode_mjpeg(JPEG)
    assert np.array_equal(decode_mjpeg(JPEG[:2] + b"\xff\xe0\x00\x04\x00\x00" + JPEG[2:]), whole)
    assert np.array_equal(decode_mjpeg(JPEG[:-2]), whole)
    last = JPEG.index(b"\xff\xdb") + 68
    assert near(decode_mjpeg(JPEG[:last] + b"\0" + JPEG[last + 1 :]), whole, 60)


@given(st.lists(st.sampled_from([b"\xff\xdb", b"\xff\xe1", b"\0\2", b"\0\0"]) | st.binary(max_size=70)))
def test_tidying_any_header_adds_nothing_and_leaves_a_good_one_alone(pieces):
    data = b"\xff\xd8" + b"".join(pieces)
    assert len(tidy_header(data)) <= len(data)
    assert tidy_header(JPEG + data) == JPEG + data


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
        "G_CTRL": v4l2.Control,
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


def test_the_virtual_camera_gets_bt601_in_limited_range():
    for rgb, yuv in [
        ((0, 0, 0), (16, 128, 128)),
        ((255, 255, 255), (235, 128, 128)),
        ((255, 0, 0), (81, 90, 240)),
    ]:
        assert near(to_i420(np.full((2, 2, 3), rgb, np.uint8)).ravel()[3:], yuv, 1)


@pytest.mark.parametrize(("size", "sent"), [((720, 1280), (1920, 1080)), ((1000, 700), (1280, 720))])
def test_macos_gets_a_size_that_pyvirtualcam_can_copy(monkeypatch, size, sent):
    library = SimpleNamespace(
        Camera=lambda *mode, **_: SimpleNamespace(device=mode), PixelFormat=SimpleNamespace(I420=0)
    )
    monkeypatch.setitem(sys.modules, "pyvirtualcam", library)
    monkeypatch.setattr(virtual, "sys", SimpleNamespace(platform="darwin"))
    camera = ObsCamera(None, Mode(*size, 30))
    assert camera.name == camera.mode[:3] == (*sent, 30)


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
