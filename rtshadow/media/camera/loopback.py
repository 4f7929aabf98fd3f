"""The virtual camera on Linux: a v4l2loopback device."""

import errno
import fcntl
import os
from contextlib import ExitStack, suppress
from ctypes import c_int
from pathlib import Path

import numpy as np

from rtshadow.errors import DeviceError
from rtshadow.media.camera import ioctl as v4l2
from rtshadow.media.camera.loopback_readers import watch_readers
from rtshadow.media.camera.types import Mode

_LOAD = "sudo modprobe v4l2loopback exclusive_caps=1 card_label=rtshadow"
MISSING_FIX = f"install v4l2loopback (Debian, Ubuntu: `sudo apt install v4l2loopback-dkms`) and run `{_LOAD}`"
RELOAD_FIX = f"run `sudo modprobe -r v4l2loopback && {_LOAD}`"
TAKEN_FIX = (
    "stop that, or make a second device: `sudo modprobe -r v4l2loopback && "
    "sudo modprobe v4l2loopback devices=2 exclusive_caps=1,1 card_label=OBS,rtshadow`"
)
_I420 = v4l2.fourcc("YU12")
_SRGB = 8
#: v4l2loopback's control `keep_format`.
_KEEP_FORMAT = 0x0098F900


def loopbacks() -> list[v4l2.Node]:
    """In the order in which we take them: our own label, then from the last, since OBS takes the first."""
    nodes = (node for node in v4l2.nodes() if node.loopback)
    return sorted(nodes, key=lambda node: ("rtshadow" not in node.name.lower(), -node.number))


def obstacle(node: v4l2.Node) -> tuple[str, str] | None:
    """Why we cannot write to `node`, and the fix."""
    if node.capabilities is None:
        return f"virtual camera {node.path} may not be opened by this user", v4l2.PERMISSION_FIX
    if not node.capabilities & (v4l2.CAPTURE | v4l2.OUTPUT):
        return f"virtual camera {node.path} is stuck since its last writer left (a fault of 0.12)", RELOAD_FIX
    if _keeps_format(node) and _state_file(node).exists():
        # From 0.13 on it then always claims to have a writer. If it really has one, setting the format fails.
        return None
    if not node.capabilities & v4l2.OUTPUT or _has_writer(node):
        return f"virtual camera {node.path} {v4l2.busy(node.path)}", TAKEN_FIX
    return None


def _keeps_format(node: v4l2.Node) -> bool:
    with suppress(OSError), ExitStack() as stack:
        fd = v4l2.open_device(node.path)
        stack.callback(os.close, fd)
        return bool(v4l2.ioctl(fd, v4l2.G_CTRL, v4l2.Control(_KEEP_FORMAT)).value)
    return False


def _state_file(node: v4l2.Node) -> Path:
    return v4l2.SYSFS / Path(node.path).name / "state"


def _has_writer(node: v4l2.Node) -> bool:
    with suppress(OSError):
        return _state_file(node).read_text().strip() == "capture"
    # Before 0.13 there is no such file, and a second writer is let in to mix its pictures with the first's.
    # Without exclusive_caps a writer cannot be told from a reader left over, so either counts.
    return bool(node.formats and lacks_exclusive_caps(node) and v4l2.holders(node.path))


def lacks_exclusive_caps(node: v4l2.Node) -> bool:
    """Browsers do not list such a device. In 0.12, one that has lost its writer looks the same."""
    with suppress(OSError, IndexError, ValueError):
        flags = Path("/sys/module/v4l2loopback/parameters/exclusive_caps").read_text().strip().split(",")
        order = sorted(other.number for other in loopbacks())
        return node.capabilities is not None and (
            node.capabilities & 3 == 3 and flags[order.index(node.number)] != "Y"
        )
    return False


def free_loopback(device: str | None) -> v4l2.Node:
    nodes = loopbacks()
    if not nodes:
        raise DeviceError("no virtual camera found", MISSING_FIX)
    if device is not None:
        known = ", ".join(node.path for node in nodes)
        nodes = [
            n for n in nodes if device in (n.name, str(n.number)) or str(Path(device).resolve()) == n.path
        ]
        if not nodes:
            raise DeviceError(f"{device!r} is not a virtual camera", f"choose from {known}")
    obstacles = []
    for node in nodes:
        if (found := obstacle(node)) is None:
            return node
        obstacles.append(found)
    raise DeviceError(*obstacles[0])


class LoopbackCamera:
    def __init__(self, device: str | None, mode: Mode) -> None:
        node = free_loopback(device)
        self.name, self.address = node.name, node.path
        try:
            with ExitStack() as stack:
                self._fd = v4l2.open_device(node.path)
                stack.callback(os.close, self._fd)
                # Two of us that start at once would both find the device free.
                fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._negotiate(node, mode)
                self._readers = watch_readers(self._fd, node.path)
                stack.callback(self._readers.close)
                self._stack = stack.pop_all()
        except OSError as error:
            if error.errno in (errno.EBUSY, errno.EAGAIN):
                raise DeviceError(f"virtual camera {node.path} {v4l2.busy(node.path)}", TAKEN_FIX) from error
            raise DeviceError(f"virtual camera {node.path} failed: {error.strerror}") from error

    def _negotiate(self, node: v4l2.Node, mode: Mode) -> None:
        pix = v4l2.set_format(
            self._fd, v4l2.OUTPUT, width=mode.width, height=mode.height, pixelformat=_I420, colorspace=_SRGB
        )
        # A call that still reads from an earlier run pins the format. Its size will do; another layout won't.
        if pix.pixelformat != _I420 or pix.width % 2 or pix.height % 2:
            if _keeps_format(node):
                fix = f"run `v4l2-ctl -d {node.path} -c keep_format=0`"
                raise DeviceError(f"virtual camera {node.path} is locked to another program's format", fix)
            raise OSError(errno.EBUSY, "the format is pinned")
        self.mode = Mode(pix.width, pix.height, v4l2.set_rate(self._fd, v4l2.OUTPUT, mode.fps))
        # Without this, 0.12 never frees the device for the next writer. Later versions refuse it unharmed.
        with suppress(OSError):
            v4l2.ioctl(self._fd, v4l2.STREAMON, c_int(v4l2.OUTPUT))

    def send(self, i420: np.ndarray) -> None:
        os.write(self._fd, i420.data)

    def watched(self) -> bool:
        return self._readers.present()

    def close(self) -> None:
        self._stack.close()
