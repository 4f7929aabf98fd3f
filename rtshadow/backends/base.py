"""Where a frame's pixels are worked on. A device holds no tracks and makes no decisions."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from rtshadow.correction import Correction
from rtshadow.face.finder import Finder
from rtshadow.face.mesh import Face
from rtshadow.pipeline.geometry import Array, Box, Picture
from rtshadow.pipeline.stages import StageSettings


class Head(NamedTuple):
    """One head to correct."""

    box: Box
    #: 468×2 landmarks, in the pixels of the facial network's crop.
    points: Array
    #: S×S: how much of the correction applies across the crop.
    weight: Array
    #: From `Backend.memory`, and how fast it follows this frame; see `ops.reference.steady`.
    memory: Any
    rate: float
    #: The share of the knobs that it gets.
    strength: float = 1.0


class FramePlan(NamedTuple):
    """All that is asked about a frame. It comes from earlier frames, so no part waits for another."""

    #: Where the mesh should look.
    views: list[Box]
    heads: list[Head]
    settings: StageSettings


class FrameResult(NamedTuple):
    #: What the mesh saw in each view.
    faces: list[Face | None]
    #: For each head, unless the device has applied them.
    corrections: list[Correction]


class Backend(Protocol):
    #: "cpu" or "cuda".
    name: str
    finder: Finder

    def accept(self, rgb: Any, out: Any) -> tuple[Picture, Any]:
        """A caller's arrays, checked, as `run` takes them. An `out` of None becomes a new array."""

    def memory(self) -> Any:
        """A blank memory for one head."""

    def run(self, picture: Picture, out: Any, work: FramePlan, meanwhile: Callable[[], None]) -> FrameResult:
        """Do the work, and write the corrected picture to `out` unless that is None.

        `meanwhile` is called once, while the picture is still unchanged.
        """

    def close(self) -> None: ...
