"""Memory on the GPU as the kernels see it, and the pinned host memory that feeds it."""

import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from rtshadow.pipeline.frames import address
from rtshadow.pipeline.geometry import Array

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu


@dataclass(frozen=True, eq=False)
class Buffer:
    """A contiguous array on the GPU."""

    address: int
    shape: tuple[int, ...]
    #: Keeps the memory alive.
    owner: Any
    itemsize: int = 4

    @classmethod
    def of(cls, array: Array) -> "Buffer":
        return cls(address(array), array.shape, array, array.itemsize)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def __getitem__(self, index: int) -> "Buffer":
        start = self.address + range(self.shape[0])[index] * (self.nbytes // self.shape[0])
        return Buffer(start, self.shape[1:], self.owner, self.itemsize)


def describe(frame: Array, shift: int = 0) -> tuple[int, ...]:
    """The kernels' `Frame` for an H×W×3 array, or for its copy `shift` bytes further on."""
    return (address(frame) + shift, *frame.strides, *frame.shape[:2], frame.itemsize)


class StagingBuffer:
    """Named arrays, in pinned memory and on the GPU, that are copied in one go. A field is (type, shape)."""

    def __init__(self, gpu: "Gpu", **fields: tuple[DTypeLike, tuple[int, ...]]) -> None:
        sizes = [np.dtype(dtype).itemsize * math.prod(shape) for dtype, shape in fields.values()]
        *starts, end = itertools.accumulate((aligned(size) for size in sizes), initial=0)
        self._gpu, self._pinned, self._block = gpu, gpu.pinned(end), gpu.xp.empty(end, np.uint8)
        self._addresses = address(self._pinned), address(self._block)
        self.host: dict[str, Array] = {}
        self.device: dict[str, Buffer] = {}
        for (name, (dtype, shape)), start, size in zip(fields.items(), starts, sizes, strict=True):
            host = self.host[name] = self._pinned[start : start + size].view(dtype).reshape(shape)
            self.device[name] = Buffer(self._addresses[1] + start, shape, self._block, host.itemsize)
        #: What to add to an address in `host` to get the matching one on the GPU.
        self.shift = self._addresses[1] - self._addresses[0]

    def upload(self, nbytes: int | None = None) -> None:
        """Queue the copy of everything, or of the first `nbytes`."""
        host, device = self._addresses
        self._gpu.copy(device, host, self._pinned.size if nbytes is None else nbytes)

    def download(self, nbytes: int | None = None) -> None:
        host, device = self._addresses
        self._gpu.copy(host, device, self._pinned.size if nbytes is None else nbytes)


def aligned(nbytes: int) -> int:
    """Rounded up, so that whatever follows can be of any type."""
    return -(-nbytes // 16) * 16
