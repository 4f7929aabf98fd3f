"""What `doctor` finds out about cameras, the virtual camera and the settings of `live`."""

import sys
from contextlib import closing

from rtshadow.diagnostics.check import Check
from rtshadow.errors import DeviceError, Error
from rtshadow.live.session import try_camera
from rtshadow.live.settings import load_settings, settings_file
from rtshadow.live.sources import CameraSource
from rtshadow.media.camera.discovery import DEFAULT_MODE, list_cameras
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
        source = CameraSource(wanted, DEFAULT_MODE)
        mode = try_camera(source, picture=True)
        others = [label for label in list_cameras() if label != source.label]
    except DeviceError as error:
        return Check.failed("camera", error)
    return Check(
        "camera", True, f"{source.info.name}: {mode}" + (f"; also {', '.join(others)}" if others else "")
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
