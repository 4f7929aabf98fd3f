"""What `doctor` finds out about cameras, the virtual camera and the settings of `live`."""

import sys
import time
from contextlib import closing

from rtshadow.diagnostics.check import Check
from rtshadow.errors import DeviceError, Error
from rtshadow.live.settings import load_settings, settings_file
from rtshadow.media.camera.discovery import DEFAULT_MODE, find_camera, list_cameras, open_camera
from rtshadow.media.camera.types import FIRST_FRAME_TIMEOUT
from rtshadow.media.camera.virtual import open_virtual


def checks() -> list[Check]:
    """Switches the camera that `live` would take on for one picture, which is thrown away."""
    try:
        camera = load_settings().get("camera")
        settings = Check("settings", True, str(settings_file()))
    except Error as error:
        camera, settings = None, Check.failed("settings", error)
    return [settings, _camera(camera), *(_loopback() if sys.platform == "linux" else [_obs()])]


def _camera(wanted: str | None) -> Check:
    try:
        cameras = list_cameras()
        info = find_camera(wanted, cameras)
        with closing(open_camera(info, DEFAULT_MODE)) as camera:
            deadline = time.perf_counter() + FIRST_FRAME_TIMEOUT
            while camera.read(0.1) is None:
                if time.perf_counter() > deadline:
                    raise DeviceError(f"camera {info.name!r} sends no pictures", "plug it in again")
    except DeviceError as error:
        return Check.failed("camera", error)
    others = [label for label, other in cameras.items() if other != info]
    return Check(
        "camera", True, f"{info.name}: {camera.mode}" + (f"; also {', '.join(others)}" if others else "")
    )


def _obs() -> Check:
    try:
        with closing(open_virtual(None, DEFAULT_MODE)) as camera:
            return Check("virtual camera", True, camera.name)
    except DeviceError as error:
        return Check.failed("virtual camera", error)


def _loopback() -> list[Check]:
    from rtshadow.media.camera.loopback import RELOAD_FIX, free_loopback, lacks_exclusive_caps

    try:
        node = free_loopback(None)
    except DeviceError as error:
        return [Check.failed("virtual camera", error)]
    name = "virtual camera in browsers"
    if lacks_exclusive_caps(node):
        browsers = Check(name, False, "Chrome, Meet and Teams list it only with exclusive_caps=1", RELOAD_FIX)
    else:
        browsers = Check(name, True, "exclusive_caps is set")
    return [Check("virtual camera", True, f"{node.name} ({node.path})"), browsers]
