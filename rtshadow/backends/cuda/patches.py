"""The parts of a frame that the GPU needs, and how they get there and back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rtshadow.backends.cuda.context import using
from rtshadow.backends.cuda.memory import StagingBuffer, aligned, describe
from rtshadow.pipeline import frames
from rtshadow.pipeline.geometry import Array, Box, Picture, Rect, contains, merged, overlap, slices

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu

#: Bytes. Enough for any head in a 1080p frame, so that such a stream never allocates.
_FIRST_CAPACITY = 1920 * 1080 * 3


class Region(NamedTuple):
    """A box as the kernels take it: the pixels around it (see `describe`), and the box among them."""

    frame: tuple[int, ...]
    box: Box


class GpuPicture:
    """A picture that is on the GPU already. A slice of it comes to the host, as the detectors need."""

    def __init__(self, gpu: "Gpu", array: Array) -> None:
        self._gpu, self.array = gpu, array
        self.shape: tuple[int, ...] = array.shape

    def __getitem__(self, key: tuple[slice, slice], /) -> Array:
        with using(self._gpu, callers_stream=True):
            return self._gpu.fetch(self.array[key])


class Patches:
    """Carries the rectangles around a host frame's faces through pinned memory, in one copy each way."""

    def __init__(self, gpu: "Gpu") -> None:
        self._gpu = gpu
        self._staging = StagingBuffer(gpu, pixels=(np.uint8, (_FIRST_CAPACITY,)))
        self._patches: dict[Rect, Array] = {}
        self._used = 0

    def upload(self, picture: Picture, boxes: list[Box], lit: Sequence[Rect] = ()) -> list[Region]:
        """Boxes and `lit` rectangles that overlap share a patch, so that their corrections add up."""
        rects = [box.rect(picture.shape) for box in boxes]
        sources = {rect: picture[slices(rect)] for rect in merged([*rects, *lit])}
        self._used = sum(aligned(source.nbytes) for source in sources.values())
        if self._used > self._staging.host["pixels"].size:
            self._staging = StagingBuffer(self._gpu, pixels=(np.uint8, (2 * self._used,)))
        self._patches, free = {}, self._staging.host["pixels"]
        for rect, source in sources.items():
            patch = free[: source.nbytes].view(source.dtype).reshape(source.shape)
            self._patches[rect] = patch[..., ::-1] if frames.is_bgr(source) else patch
            frames.copy(source, self._patches[rect])
            free = free[aligned(source.nbytes) :]
        self._staging.upload(self._used)
        frames_of = {rect: describe(patch, self._staging.shift) for rect, patch in self._patches.items()}
        homes = [next(home for home in sources if overlap(rect, home)) for rect in rects]
        return [Region(frames_of[h], box.moved(-h[0], -h[1])) for box, h in zip(boxes, homes, strict=True)]

    def frame(self, rect: Rect) -> tuple[int, ...]:
        """The kernels' `Frame` for one of the `lit` rectangles of the last upload."""
        home = next(home for home in self._patches if contains(home, rect))
        return describe(self._patches[home][slices(rect, home)], self._staging.shift)

    def download(self) -> None:
        self._staging.download(self._used)

    def paste(self, out: Array) -> None:
        """Write the downloaded patches into `out`. Call it after the wait."""
        for (x0, y0, x1, y1), patch in self._patches.items():
            frames.copy(patch, out[y0:y1, x0:x1])
