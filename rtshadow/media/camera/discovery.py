"""Find and open cameras."""

import sys
from pathlib import Path

from rtshadow.errors import DeviceError
from rtshadow.media.camera.types import Camera, CameraInfo, Mode

if sys.platform == "linux":
    from rtshadow.media.camera.v4l2 import V4l2Camera as _Camera
    from rtshadow.media.camera.v4l2 import list_cameras as _list_cameras
else:
    from rtshadow.media.camera.ffmpeg import FfmpegCamera as _Camera
    from rtshadow.media.camera.ffmpeg import list_cameras as _list_cameras

#: What a camera is asked for unless the user says otherwise.
DEFAULT_MODE = Mode(1280, 720, 30)


def list_cameras() -> dict[str, CameraInfo]:
    """The cameras by label: the name, with the port added where two have the same. Raises DeviceError."""
    cameras = _list_cameras()
    names = [camera.name for camera in cameras]
    return {_long_label(c) if names.count(c.name) > 1 else c.name: c for c in cameras}


def _long_label(camera: CameraInfo) -> str:
    return f"{camera.name} ({camera.place})"


def find_camera(wanted: str | None, cameras: dict[str, CameraInfo]) -> CameraInfo:
    """The camera with this number, device path, name or label; with None, the first real one."""
    for camera in cameras.values():
        if wanted is None:
            if not camera.virtual:
                return camera
        elif wanted in (str(camera.number), camera.name, _long_label(camera)) or (
            Path(wanted).is_char_device() and str(Path(wanted).resolve()) == camera.address
        ):
            return camera
    others = f"give --source one of {', '.join(map(repr, cameras))}" if cameras else "plug one in"
    missing = "no camera found" if wanted is None else f"camera {wanted!r} not found"
    raise DeviceError(missing, f"{others}, or try `--source demo`")


def open_camera(camera: CameraInfo, wanted: Mode) -> Camera:
    """Starts the camera in the mode nearest to `wanted`. Raises DeviceError with the cause."""
    return _Camera(camera, wanted)
