"""What a backend gives the pipeline: pixel operations, and a way to run networks.

`reference` defines what each operation computes. mypy holds every implementation to these signatures.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from rtshadow.pipeline.geometry import Array, Box
from rtshadow.pipeline.state import ForeignCache, MapCache


class Ops[T, FrameT, BoxT](Protocol):
    """Every operation but `composite` returns its result and changes none of its arguments.

    `T` is a backend's tensor. Scalars such as `strength` are tensors too, of shape (). `FrameT` and `BoxT`
    are how a backend refers to a frame's pixels, and to a `Box` in it.
    """

    def put(self, array: Array) -> T: ...

    def warp(self, frame: FrameT, box: BoxT, side: int) -> T: ...

    def crop(self, frame: FrameT, box: BoxT, side: int) -> T: ...

    def resize(self, image: T, side: int) -> T: ...

    def correct(self, image: T, scale: T, offset: T, strength: T) -> T: ...

    def mirror(self, image: T, points: T, partners: T) -> T: ...

    def count_reuses(self, cache: MapCache[T], image: T, knobs: T) -> T: ...

    def count_skips(self, cache: ForeignCache[T], image: T, weight: T) -> T: ...

    def is_known_nonzero(self, scalar: T) -> bool: ...

    def is_known_zero(self, scalar: T) -> bool: ...

    def fine_share(self, image: T, scale: T, offset: T) -> T: ...

    def choose(self, scalar: T, if_nonzero: T, if_zero: T) -> T: ...

    def join(self, scale1: T, offset1: T, strength: T, scale2: T, offset2: T) -> T: ...

    def steady(self, average: T, change: T, image: T, rate: T) -> T: ...

    def fade(self, average: T, weight: T) -> T: ...

    def fade_fine(self, average: T, fine_average: T, share: T, weight: T) -> T: ...

    def composite(self, frame: FrameT, change: T, box: BoxT) -> None: ...


class HostCrops(Protocol):
    """The two operations that finding faces needs. It always works on NumPy arrays."""

    def warp(self, frame: Array, box: Box, side: int) -> Array: ...

    def crop(self, frame: Array, box: Box, side: int) -> Array: ...


class Runner[T](Protocol):
    """A loaded network. It takes the model's inputs in order, and returns its outputs in order."""

    def __call__(self, *inputs: T) -> list[T]: ...


#: Loads an ONNX file.
type Loader[T] = Callable[[Path], Runner[T]]
