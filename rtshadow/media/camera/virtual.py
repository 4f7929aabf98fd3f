"""The virtual camera that calls and OBS read: v4l2loopback on Linux, OBS's own elsewhere."""

import sys
from typing import Protocol

import numpy as np

from rtshadow.errors import DeviceError, one_line
from rtshadow.media.camera.types import Mode

EXTRA_FIX = 'install the extra, in rtshadow\'s folder: pip install ".[virtualcam]"'
OBS_FIX = "install OBS Studio, start and stop its virtual camera once, and leave it stopped" + (
    "; approve its extension in System Settings > General > Login Items & Extensions"
    if sys.platform == "darwin"
    else ""
)


class VirtualCamera(Protocol):
    #: What the user picks in a call.
    name: str
    #: The device's path, where it has one.
    address: str
    #: The size is fixed while the camera is open.
    mode: Mode

    def send(self, i420: np.ndarray) -> None:
        """Takes what `to_i420` returns for a picture of the camera's size. Raises OSError."""

    def watched(self) -> bool:
        """Whether a program reads it. True where the system does not tell."""

    def close(self) -> None: ...


class ObsCamera:
    """OBS's virtual camera. It needs pyvirtualcam, which is under the GPL and therefore optional."""

    def __init__(self, device: str | None, mode: Mode) -> None:
        try:
            import pyvirtualcam
        except ImportError as error:
            raise DeviceError("the virtual camera needs pyvirtualcam", EXTRA_FIX) from error
        if sys.platform == "darwin":
            # pyvirtualcam sends nothing at a size whose rows the system pads. These two are known to work.
            mode = Mode(
                *((1280, 720) if mode.width <= 1280 and mode.height <= 720 else (1920, 1080)), mode.fps
            )
        try:
            self._camera = pyvirtualcam.Camera(*mode[:3], fmt=pyvirtualcam.PixelFormat.I420, device=device)
        except RuntimeError as error:
            cause = one_line(error)
            raise DeviceError(f"the virtual camera is missing or taken ({cause})", OBS_FIX) from error
        self.name = self.address = self._camera.device
        self.mode = mode

    def send(self, i420: np.ndarray) -> None:
        self._camera.send(i420)

    def watched(self) -> bool:
        return True

    def close(self) -> None:
        self._camera.close()


def open_virtual(device: str | None, mode: Mode) -> VirtualCamera:
    """Opens `device`, or the first that is free. Raises DeviceError with the fix."""
    mode = Mode(mode.width // 2 * 2, mode.height // 2 * 2, mode.fps)
    if sys.platform == "linux":
        from rtshadow.media.camera.loopback import LoopbackCamera

        return LoopbackCamera(device, mode)
    return ObsCamera(device, mode)
