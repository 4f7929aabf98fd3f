"""Real V4L2 devices, with ffmpeg at the far end. These load and unload kernel modules, so they run only in
the guest of scripts/v4l2_guest.py."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from rtshadow.diagnostics.cameras import checks
from rtshadow.errors import DeviceError
from rtshadow.live.pictures import PLACEHOLDER_COLOUR
from rtshadow.live.sinks import Frame, RecordingSink, VirtualSink
from rtshadow.live.sources import CameraSource
from rtshadow.media.camera import ioctl as v4l2
from rtshadow.media.camera.discovery import list_cameras
from rtshadow.media.camera.ffmpeg import FfmpegCamera
from rtshadow.media.camera.types import Mode
from rtshadow.media.camera.virtual import ObsCamera, open_virtual
from rtshadow.media.recording import Recording
from rtshadow.media.video.reader import VideoFile
from tests.live.support import ROOT, eventually, live, make_stream, near, panel_address, played, running

if not os.environ.get("RTSHADOW_GUEST"):
    pytest.skip("needs V4L2 devices; run python -m scripts.v4l2_guest", allow_module_level=True)

CAMERA, PHONE, VIRTUAL = "/dev/video0", "/dev/video10", "/dev/video11"
SMALL = Mode(320, 180, 15)
#: vivid's 100% colour bars.
BARS = 255 * np.array(
    [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 0)]
)
#: Emulated, the networks take many seconds a frame, which must not count as a hang.
PATIENT = "from rtshadow.live import stream; stream.HANG_TIMEOUT = 400"
FFMPEG = ("ffmpeg", "-nostdin", "-v", "fatal")


#: Opens the camera called rtshadow, and gives its size.
JOIN_CALL = """async () => {
    const devices = await navigator.mediaDevices.enumerateDevices();
    const {deviceId} = devices.find(({kind, label}) => kind === "videoinput" && label.includes("rtshadow"));
    const stream = await navigator.mediaDevices.getUserMedia({video: {deviceId: {exact: deviceId}}});
    [window.track] = stream.getTracks();
    window.pictures = new MediaStreamTrackProcessor({track}).readable.getReader();
    return [track.getSettings().width, track.getSettings().height];
}"""
READ_BARS = """async () => {
    const context = new OffscreenCanvas(320, 180).getContext("2d", {willReadFrequently: true});
    const {value: picture} = await pictures.read();
    context.drawImage(picture, 0, 0);
    picture.close();
    const colour = (_, bar) => [...context.getImageData(20 + 40 * bar, 90, 1, 1).data].slice(0, 3);
    return Array.from({length: 8}, colour);
}"""


def sh(command):
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout


def control(settings):
    sh(f"v4l2-ctl -d {CAMERA} -c {settings}")


def show_bars():
    # The text overlay would cover the bars.
    control("test_pattern=1,osd_text_mode=2")


@pytest.fixture(autouse=True)
def devices():
    sh("modprobe vivid node_types=1 num_inputs=1 input_types=0 vid_cap_nr=0")
    sh("modprobe v4l2loopback video_nr=10,11 exclusive_caps=1,1 card_label=phone,rtshadow")
    show_bars()
    yield
    # This fails if anything has been left open.
    for module in ("vivid", "v4l2loopback"):
        if Path("/sys/module", module).exists():
            sh(f"rmmod {module}")


def has_bars(rgb, tolerance=6):
    return rgb is not None and near(
        rgb[rgb.shape[0] // 2, rgb.shape[1] // 16 :: rgb.shape[1] // 8], BARS, tolerance
    )


def camera_is_open():
    for link in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):  # closed meanwhile
            if str(link.readlink()) == CAMERA:
                return True
    return False


class Reader:
    """ffmpeg on the virtual camera, as a call would be."""

    def __init__(self, size=SMALL[:2], device=VIRTUAL):
        self.picture = None
        self.count = 0
        #: The last picture that was no placeholder.
        self.scene = None
        output = ("-fps_mode", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
        command = [*FFMPEG, "-probesize", "32", "-f", "v4l2", "-i", device, *output]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self._thread = threading.Thread(target=self._read, args=size)
        self._thread.start()

    def _read(self, width, height):
        while len(data := self.process.stdout.read(width * height * 3)) == width * height * 3:
            self.picture = np.frombuffer(data, np.uint8).reshape(height, width, 3)
            self.count += 1
            if not self.sees_card():
                self.scene = self.picture

    def sees_bars(self):
        return has_bars(self.picture)

    def sees_card(self):
        return self.picture is not None and near(self.picture[10], PLACEHOLDER_COLOUR)

    def close(self):
        self.process.kill()
        self._thread.join()
        self.process.communicate()


@contextmanager
def feeding(device, *args):
    """ffmpeg as the writer of a loopback device."""
    with subprocess.Popen([*FFMPEG, "-re", *args, "-f", "v4l2", device]) as process:
        try:
            eventually(lambda: sh(f"cat /sys/class/video4linux/{Path(device).name}/format"))
            yield
        finally:
            process.kill()


def colour(size, *coding):
    return "-f", "lavfi", "-i", f"color=0xc08040:size={size}:rate=10", *coding


@contextmanager
def call(camera=None, size=SMALL, **options):
    """A stream from a camera to the virtual camera, with the effect off."""
    stream = make_stream(CameraSource(camera, SMALL), VirtualSink(open_virtual(None, size)), **options)
    stream.effect.enabled = False
    with running(stream):
        eventually(lambda: "rtshadow" in list_cameras())
        yield stream


def first_picture(camera):
    return eventually(lambda: camera.read(0.1)).rgb


def test_cameras_are_listed_by_name_and_report_what_was_granted():
    assert [(info.number, info.address) for info in list_cameras().values()] == [(0, CAMERA)]
    for name in (None, "0", CAMERA, next(iter(list_cameras()))):
        with closing(CameraSource(name, Mode(600, 340, 29)).open()) as camera:
            assert camera.mode == Mode(640, 360, 30, "YUYV")
            assert first_picture(camera).shape == (360, 640, 3)


@pytest.mark.parametrize(
    "setting", ["y_cbcr_encoding=1", "y_cbcr_encoding=2", "quantization=1", "colorspace=1"]
)
def test_the_cameras_matrix_and_range_are_obeyed(setting):
    control(setting)
    with closing(CameraSource(None, SMALL).open()) as camera:
        assert has_bars(first_picture(camera))


def test_a_late_reader_gets_the_newest_picture():
    with closing(CameraSource(None, SMALL).open()) as camera:
        first_picture(camera)
        time.sleep(1)
        assert camera.read(1).skipped == 3


def test_a_busy_camera_names_the_program():
    with closing(Reader(device=CAMERA)) as other:
        eventually(lambda: other.count)
        with pytest.raises(DeviceError, match="in use by ffmpeg"):
            CameraSource(None, SMALL).open()


def test_a_forbidden_camera_gives_one_line_with_the_fix():
    Path(CAMERA).chmod(0)
    with live(prefix=("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override")) as process:
        (line,) = process.stderr
        assert process.wait() == 1
    assert "may not be opened" in line and "usermod -aG video" in line


def test_the_camera_runs_only_while_the_virtual_camera_is_read():
    with call() as stream:
        time.sleep(1)
        assert not camera_is_open() and not stream.capture.frames
        for _ in range(2):
            with closing(Reader()) as reader:
                eventually(reader.sees_bars)
                assert camera_is_open()
            eventually(lambda: not camera_is_open())


def test_pause_releases_the_camera_in_mid_call():
    with call() as stream, closing(Reader()) as reader:
        eventually(reader.sees_bars)
        stream.paused = True
        eventually(lambda: reader.sees_card() and not camera_is_open())
        stream.paused = False
        eventually(reader.sees_bars)


DRIVER = Path("/sys/bus/platform/drivers/vivid")
FAULTS = {
    "unplugged": (
        lambda: (DRIVER / "unbind").write_text("vivid.0"),
        lambda: ((DRIVER / "bind").write_text("vivid.0"), show_bars()),
    ),
    "stalled": (
        lambda: control("percentage_of_dropped_buffers=100"),
        lambda: control("percentage_of_dropped_buffers=0"),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lost_camera_gives_a_placeholder_and_comes_back(fault, capsys):
    start, end = FAULTS[fault]
    with call() as stream, closing(Reader()) as reader:
        eventually(reader.sees_bars)
        start()
        eventually(lambda: reader.sees_card() and stream.notices)
        placeholders = reader.count
        eventually(lambda: reader.count > placeholders + 10)
        assert reader.sees_card()
        end()
        back = time.monotonic()
        eventually(reader.sees_bars)
        with capsys.disabled():
            print(f" [back after {time.monotonic() - back:.2f} s] ", end="")
        eventually(lambda: not stream.notices)


def test_the_picture_is_back_after_the_kernel_has_frozen_every_task():
    with call(), closing(Reader()) as reader:
        eventually(reader.sees_bars)
        # The kernel's own rehearsal of a suspend, for five seconds. A full one does not wake in this guest.
        sh("echo freezer > /sys/power/pm_test && echo freeze > /sys/power/state")
        count = reader.count
        eventually(lambda: reader.count > count + 15 and reader.sees_bars())


def test_mjpeg_in_portrait_and_a_camera_that_changes_size():
    # With exclusive_caps, 0.12 takes no second writer after ffmpeg.
    sh("rmmod v4l2loopback")
    sh("modprobe v4l2loopback video_nr=10,11 exclusive_caps=0,1 card_label=phone,rtshadow")
    with feeding(PHONE, *colour("180x320", "-c:v", "mjpeg", "-pix_fmt", "yuvj422p")):
        source = CameraSource("phone", SMALL)
    stream = make_stream(source, VirtualSink(open_virtual(None, Mode(180, 320, 10))))
    stream.effect.enabled = False
    with running(stream):
        eventually(lambda: "rtshadow" in list_cameras())
        with closing(Reader((180, 320))) as reader:
            with feeding(PHONE, *colour("180x320", "-c:v", "mjpeg", "-pix_fmt", "yuvj422p")):
                eventually(lambda: reader.count and near(reader.picture, (192, 128, 64)))
                assert stream.capture.mode[:2] == (180, 320) and stream.capture.mode.format in (
                    "MJPG",
                    "JPEG",
                )
            # A loopback device keeps its format for as long as it is open.
            stream.paused = True
            eventually(lambda: not stream.capture.open)
            with feeding(PHONE, *colour("320x180", "-pix_fmt", "yuv420p")):
                stream.paused = False
                eventually(lambda: near(reader.picture[160], (192, 128, 64)) and near(reader.picture[10], 0))


def test_a_call_outlives_a_restart():
    with call():
        reader = Reader()
        eventually(reader.sees_bars)
    with closing(reader):
        eventually(reader.sees_card)
        with call(size=Mode(640, 360, 15)):
            eventually(reader.sees_bars)


@pytest.mark.parametrize("exclusive", [0, 1])
def test_a_taken_virtual_camera_is_passed_over_or_named(exclusive):
    sh(f"rmmod v4l2loopback; modprobe v4l2loopback video_nr=10,11 exclusive_caps={exclusive},{exclusive}")
    assert checks()[-1].ok == exclusive
    with feeding(VIRTUAL, *colour("320x180", "-pix_fmt", "yuv420p")):
        with closing(Reader()) as reader:
            eventually(lambda: reader.count)
        with pytest.raises(DeviceError, match=r"in use by ffmpeg.*devices=2"):
            open_virtual(VIRTUAL, SMALL)
        with closing(open_virtual(None, SMALL)) as ours:
            assert ours.address == PHONE
            with pytest.raises(DeviceError, match="in use"):
                open_virtual(None, SMALL)
    with pytest.raises(DeviceError, match="not a virtual camera"):
        open_virtual(CAMERA, SMALL)


def test_a_virtual_camera_that_ffmpeg_has_left_works_or_gives_the_fix():
    with feeding(VIRTUAL, *colour("320x180", "-pix_fmt", "yuv420p")):
        pass
    if not Path("/sys/class/video4linux/video11/state").exists():  # Before 0.13.
        with pytest.raises(DeviceError, match=r"stuck.*modprobe -r"):
            open_virtual(VIRTUAL, SMALL)
    else:
        with closing(open_virtual(VIRTUAL, SMALL)) as camera:
            assert camera.mode == SMALL


@pytest.mark.parametrize("exclusive", [0, 1])
def test_a_virtual_camera_that_keeps_its_format_is_free_until_it_has_a_writer(exclusive):
    sh("rmmod v4l2loopback")
    sh(f"modprobe v4l2loopback video_nr=11 exclusive_caps={exclusive} card_label=rtshadow")
    with closing(VirtualSink(open_virtual(None, SMALL))):
        sh(f"v4l2-ctl -d {VIRTUAL} -c keep_format=1")
    assert checks()[2].ok
    with call(), closing(Reader()) as reader:
        eventually(reader.sees_bars)
        with pytest.raises(DeviceError, match="in use"):
            open_virtual(None, SMALL)


def test_a_virtual_camera_that_keeps_another_format_gives_the_fix():
    sh("rmmod v4l2loopback; modprobe v4l2loopback video_nr=11 exclusive_caps=0")
    with feeding(VIRTUAL, *colour("320x180", "-pix_fmt", "yuyv422")):
        sh(f"v4l2-ctl -d {VIRTUAL} -c keep_format=1")
    with pytest.raises(DeviceError, match=r"locked.*keep_format=0"):
        open_virtual(None, SMALL)


def test_a_crowded_usb_gives_a_lighter_mode_or_the_cause(monkeypatch):
    # vivid is on no USB, so the one refusal is put in here. All else is the driver's.
    def ioctl(fd, request, argument, real=v4l2.ioctl):
        if request == v4l2.STREAMON and next(refusals, False):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(fd, request, argument)

    monkeypatch.setattr(v4l2, "ioctl", ioctl)
    refusals = iter([True])
    with closing(CameraSource(None, Mode(640, 360, 30)).open()) as camera:
        assert camera.mode.width * camera.mode.height * camera.mode.fps < 640 * 360 * 30
        assert has_bars(first_picture(camera))
    refusals = iter(lambda: True, None)
    with pytest.raises(DeviceError, match="too little USB bandwidth; plug it into another port"):
        CameraSource(None, SMALL).open()


def test_ffmpegs_open_and_read_return_while_a_camera_is_silent():
    control("percentage_of_dropped_buffers=100")
    with closing(FfmpegCamera(next(iter(list_cameras().values())), SMALL, "v4l2")) as camera:
        assert camera.read(0.1) is None
        control("percentage_of_dropped_buffers=0")
        assert has_bars(first_picture(camera))


def test_chromium_reads_the_virtual_camera_as_a_call_would(tmp_path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    (tmp_path / "call.html").write_text("<title>call</title>")
    # Emulated, Chromium would take the one core from the camera's threads.
    (gentle := tmp_path / "chromium").write_text(f'#!/bin/sh\nexec nice -n 19 {chromium} "$@"\n')
    gentle.chmod(0o755)
    with call(), sync_playwright() as playwright:
        flags = ["--use-fake-ui-for-media-stream", "--disable-gpu"]
        options = {"executable_path": gentle, "args": flags, "timeout": 0}
        with closing(playwright.chromium.launch(**options)) as browser:
            page = browser.new_page()
            page.goto((tmp_path / "call.html").as_uri(), timeout=0)
            assert not camera_is_open()
            assert page.evaluate(JOIN_CALL) == list(SMALL[:2])
            eventually(lambda: near(page.evaluate(READ_BARS), BARS, 8))
            page.evaluate("track.stop()")
            eventually(lambda: not camera_is_open())


def test_doctor_passes_and_then_gives_the_fixes():
    assert [check.ok for check in checks()] == [True] * 4
    sh("rmmod vivid v4l2loopback")
    _, camera, virtual = checks()
    assert not camera.ok and "plug one in" in camera.fix
    assert not virtual.ok and "modprobe v4l2loopback exclusive_caps=1" in virtual.fix


def test_the_classes_for_other_systems_work_on_their_libraries_linux_backends():
    pytest.importorskip("pyvirtualcam")
    with closing(FfmpegCamera(next(iter(list_cameras().values())), SMALL, "v4l2")) as camera:
        assert camera.mode[:3] == SMALL[:3]
        picture = first_picture(camera)
    with closing(VirtualSink(ObsCamera(VIRTUAL, SMALL))) as sink:
        sink.offer(Frame(picture, picture, 0))
        eventually(lambda: sink.meter.frames)
        with closing(Reader()) as reader:
            eventually(lambda: sink.offer(Frame(picture, picture, 0)) or reader.sees_bars())


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_really_full_disk_leaves_a_recording_that_plays(tmp_path, suffix):
    sh(f"mount -t tmpfs -o size=300k none {tmp_path}")
    try:
        control("test_pattern=21")  # Noise.
        sink = RecordingSink(Recording(tmp_path / f"call{suffix}", Mode(96, 54, 15)))
        with running(make_stream(CameraSource(None, SMALL), sink)):
            eventually(lambda: "No space left" in sink.failure.text)
        assert len(played(tmp_path / f"call{suffix}")) > 10
    finally:
        sh(f"umount {tmp_path}")


def test_the_command_takes_a_face_from_camera_to_virtual_camera(tmp_path):
    with VideoFile(ROOT / "rtshadow/live/demo.mp4") as video:
        shadowed = next(video.pictures())[1][::2, ::2]
    (tmp_path / "face.rgb").write_bytes(shadowed.tobytes())
    still = ("-stream_loop", "-1", "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "320x240", "-r", "8")
    with (
        feeding(PHONE, *still, "-i", tmp_path / "face.rgb", "-pix_fmt", "yuyv422"),
        live("--source", "phone", "--brighten", "1", setup=PATIENT) as process,
    ):
        panel_address(process)
        threading.Thread(target=sys.stderr.writelines, args=(process.stderr,)).start()
        with closing(Reader((320, 240))) as reader:
            eventually(lambda: reader.scene is not None, 400)
            change = np.abs(reader.scene.astype(int) - shadowed).mean(axis=2)
            assert change[:30, :30].mean() < 4
            assert change[85:135, 140:180].mean() > 2 * change[:30, :30].mean()
            process.send_signal(signal.SIGTERM)
            assert process.wait() == 0
            eventually(reader.sees_card)
