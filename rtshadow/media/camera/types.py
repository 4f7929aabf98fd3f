"""The types that the cameras of all systems share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from rtshadow.media.camera.picture import Pixels

#: Seconds that a camera may take from opening to its first picture. Capture cards need several.
FIRST_FRAME_TIMEOUT = 5.0


@dataclass(frozen=True)
class CameraInfo:
    """A camera that is plugged in. Its number and address can change when it is plugged in again."""

    number: int
    name: str
    address: str
    #: The port that it is plugged into, which tells two cameras of the same model apart.
    place: str
    #: Fed by a program, such as OBS or rtshadow itself.
    virtual: bool = False


class Mode(NamedTuple):
    """A size in pixels, a rate in frames a second, and the name of a pixel format or codec."""

    width: int
    height: int
    fps: float
    format: str = ""

    def __str__(self) -> str:
        return f"{self.width}x{self.height} at {self.fps:.4g} fps" + (
            f", {self.format}" if self.format else ""
        )


class CapturedFrame(NamedTuple):
    """One frame from a camera, H×W×3 uint8 RGB. The receiver owns it."""

    rgb: "Pixels"
    #: When it was taken, on the clock of `time.perf_counter`.
    captured: float
    #: How many older pictures were passed over to reach this one.
    skipped: int = 0


class Camera(Protocol):
    """An open camera. Its light is on until `close`."""

    #: What was granted, which need not be what was asked for.
    mode: Mode

    def read(self, timeout: float) -> CapturedFrame | None:
        """The newest picture, or None after `timeout` seconds. Raises DeviceError if the camera is gone."""

    def close(self) -> None: ...


def printable(name: str) -> str:
    """The name without control characters, which a device could put in it."""
    return "".join(c if c.isprintable() else " " for c in name).strip()
