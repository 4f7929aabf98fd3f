"""The pixel operations on the GPU. `reference` defines what each one computes.

They do not run when they are called. Each allocates its result and adds launches to a program, which can
then run, or be captured as a graph, any number of times. So a frame (7 int64, see `describe`), a box
(4 float32) and a strength (a float32) are buffers here, whose values can change between runs.
"""

from collections.abc import Callable
from functools import partial
from importlib import resources
from typing import TYPE_CHECKING

import numpy as np

from rtshadow.backends.cuda.memory import Buffer
from rtshadow.backends.cuda.network import Network
from rtshadow.errors import ModelError
from rtshadow.pipeline import light, reference, state
from rtshadow.pipeline.geometry import Array, Box
from rtshadow.pipeline.stages import Changes
from rtshadow.pipeline.state import ForeignCache, MapCache

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu

#: The head's size is not known when the composite is captured. This many threads fill the largest GPUs.
_COMPOSITE_THREADS = 1 << 18
#: The constants that the kernels get as macros, by the module that defines them.
_CONSTANTS = {
    reference: ["NEIGHBOUR", "LEAST_SIGMA", "OWN_WEIGHT", "LEAST_LIFT", "FAINT_SHADOW", "CLEAR_SHADOW"],
    light: ["CEILING", "PALING", "GARISH", "GARISH_RANGE", "GARISH_PALING"],
    state: [
        *("STILL", "MOVED", "MAX_REUSES", "REUSE_TOLERANCE", "IDLE_WEIGHT"),
        *("MAX_SKIPS", "IDLE_CHANGE", "LIGHT_NOISE", "NEW_LIGHT"),
    ],
}


def source() -> str:
    """All kernels as one text, since CuPy's cache would not notice a change in an included file."""
    folder = resources.files("rtshadow.kernels")
    names = ["common.cuh", *sorted(file.name for file in folder.iterdir() if file.name.endswith(".cu"))]
    lines = [
        f"#define {name} {getattr(module, name)!r}" for module in _CONSTANTS for name in _CONSTANTS[module]
    ]
    return "\n".join(lines + [f'#line 1 "{name}"\n{(folder / name).read_text()}' for name in names])


def _launch(gpu: "Gpu", kernel: str, threads: int, arguments: tuple[Buffer | int, ...]) -> None:
    gpu.launch(
        kernel, threads, *(np.uint64(a.address) if isinstance(a, Buffer) else np.int32(a) for a in arguments)
    )


def _copy(gpu: "Gpu", source: Buffer, target: Buffer) -> None:
    gpu.copy(target.address, source.address, source.nbytes)


class Program:
    """A recorded list of kernel launches, copies and network runs. It is the GPU's `Ops`."""

    def __init__(self, gpu: "Gpu") -> None:
        self._gpu = gpu
        self._steps: list[Callable[[], None]] = []

    def __call__(self) -> None:
        """Queue every step on the current stream. Nothing is allocated, and nothing waits."""
        for step in self._steps:
            step()

    def _launch(self, kernel: str, threads: int, *arguments: Buffer | int) -> None:
        # No step refers to the program. With no cycle, its memory is freed as soon as it is dropped.
        self._steps.append(partial(_launch, self._gpu, kernel, threads, arguments))

    def _empty(self, *shape: int) -> Buffer:
        return Buffer.of(self._gpu.xp.empty(shape, np.float32))

    def put(self, array: Array) -> Buffer:
        """Upload a constant now."""
        return Buffer.of(self._gpu.xp.array(array, order="C"))

    def copy(self, source: Buffer, target: Buffer) -> None:
        if source.nbytes != target.nbytes:
            raise ModelError(f"a network has a tensor of shape {target.shape} where {source.shape} is needed")
        self._steps.append(partial(_copy, self._gpu, source, target))

    def run(self, network: Network, *inputs: Buffer) -> list[Buffer]:
        """The network's own output buffers, which its next run overwrites."""
        for source, target in zip(inputs, network.inputs, strict=True):
            self.copy(source, target)
        self._steps.append(network.enqueue)
        return network.outputs

    def in_parallel(self, one: "Program", other: "Program") -> None:
        """Run two programs at once. Neither may write what the other uses."""
        self._steps.append(partial(self._gpu.in_parallel, one, other))

    def load(self, address: Buffer, shape: tuple[int, ...]) -> Buffer:
        """A copy of the float32 tensor whose address is in `address` when the program runs."""
        out = self._empty(*shape)
        self._launch("load_state", out.size, address, out.size, out)
        return out

    def store(self, source: Buffer, address: Buffer) -> None:
        """Copy `source` to the tensor whose address is in `address` when the program runs."""
        self._launch("store_state", source.size, source, source.size, address)

    def warp(self, frame: Buffer, box: Buffer, side: int) -> Buffer:
        out = self._empty(1, 3, side, side)
        self._launch("warp", side * side, frame, box, side, out)
        return out

    def crop(self, frame: Buffer, box: Buffer, side: int) -> Buffer:
        out = self._empty(1, 3, side, side)
        self._launch("crop", side * side, frame, box, side, out)
        return out

    def resize(self, image: Buffer, side: int) -> Buffer:
        was = image.shape[-1]
        frame = self.put(np.array([image.address, 4 * was, 4, 4 * was * was, was, was, 4], np.int64))
        # The description holds only the image's address, so it has to keep the image alive too.
        frame = Buffer(frame.address, frame.shape, (frame, image), frame.itemsize)
        return self.crop(frame, self.put(np.array(Box(was / 2, was / 2, was), np.float32)), side)

    def correct(self, image: Buffer, scale: Buffer, offset: Buffer, strength: Buffer) -> Buffer:
        out = self._empty(*image.shape)
        self._launch("correct", image.size, image, scale, offset, strength, image.size, out)
        return out

    def mirror(self, image: Buffer, points: Buffer, partners: Buffer) -> Buffer:
        count, side = points.shape[0], image.shape[-1]
        vertices, out = self._empty(count, 5), self._empty(*image.shape)
        self._launch("mirror_vertices", count, points, partners, count, vertices)
        self._launch("mirror", side * side, image, vertices, count, side, out)
        return out

    def count_reuses(self, cache: MapCache[Buffer], image: Buffer, knobs: Buffer) -> Buffer:
        side = image.shape[-1]
        sums, out = self._empty(side), self._empty()
        self._launch("reuse_columns", side, image, cache.crop, cache.scale, side, sums)
        self._launch("count_reuses", 1, sums, side, knobs, cache.knobs, knobs.size, cache.reuses, out)
        return out

    def count_skips(self, cache: ForeignCache[Buffer], image: Buffer, weight: Buffer) -> Buffer:
        side = image.shape[-1]
        cell = reference.cell_side(side)
        count = side // cell
        cells, sums, out = self._empty(2, count, count), self._empty(2, count), self._empty()
        maps = cache.scale, cache.offset
        self._launch("skip_cells", count * count, image, cache.crop, *maps, weight, side, cell, cells)
        self._launch("skip_columns", 2 * count, cells, count, sums)
        self._launch("count_skips", 1, sums, count, cache.skips, out)
        return out

    def is_known_nonzero(self, scalar: Buffer) -> bool:
        return False  # It has no value until the program runs.

    def is_known_zero(self, scalar: Buffer) -> bool:
        return False

    def fine_share(self, image: Buffer, scale: Buffer, offset: Buffer) -> Buffer:
        side = image.shape[-1]
        sums, out = self._empty(side), self._empty()
        self._launch("lift_columns", side, image, scale, offset, side, sums)
        self._launch("fine_share", 1, sums, side, out)
        return out

    def choose(self, scalar: Buffer, if_nonzero: Buffer, if_zero: Buffer) -> Buffer:
        if if_nonzero is if_zero:
            return if_zero
        out = self._empty(*if_zero.shape)
        self._launch("choose", out.size, scalar, if_nonzero, if_zero, out.size, out)
        return out

    def join(
        self, scale1: Buffer, offset1: Buffer, strength: Buffer, scale2: Buffer, offset2: Buffer
    ) -> Buffer:
        out = self._empty(6, *scale1.shape[2:])
        self._launch("join", scale1.size, scale1, offset1, strength, scale2, offset2, scale1.size, out)
        return out

    def steady(self, average: Buffer, change: Buffer, image: Buffer, rate: Buffer) -> Buffer:
        side, out = image.shape[-1], self._empty(*average.shape)
        self._launch("steady", side * side, average, change, image, rate, side, out)
        return out

    def fade(self, average: Buffer, weight: Buffer) -> Buffer:
        out = self._empty(6, *weight.shape)
        self._launch("fade", out.size, average, weight, weight.size, out)
        return out

    def fade_fine(self, average: Buffer, fine_average: Buffer, share: Buffer, weight: Buffer) -> Buffer:
        side = fine_average.shape[-1]
        out = self._empty(6, side, side)
        self._launch(
            "fade_fine", side * side, average, weight, weight.shape[0], fine_average, share, side, out
        )
        return out

    def composite(self, frame: Buffer, change: Buffer, box: Buffer) -> None:
        self.composite_either(frame, Changes(self.put(np.zeros((), np.float32)), change, change), box)

    def composite_either(self, frame: Buffer, changes: Changes[Buffer], box: Buffer) -> None:
        """Composite the one of the two changes that applies when the program runs."""
        share, fine, coarse = changes
        sides = fine.shape[-1], coarse.shape[-1]
        self._launch("composite", _COMPOSITE_THREADS, frame, share, fine, coarse, *sides, box)

    def relight(self, frame: Buffer, given: Buffer, maps: Buffer, history: Buffer, x: int, y: int) -> None:
        """`given` is from `describe_light`. The frame's corner is at (x, y) in `history`, 3×H×W uint16."""
        _, height, width = history.shape
        corner = Buffer(history.address + 2 * (y * width + x), (), history)
        self._launch(
            "relight", _COMPOSITE_THREADS, frame, given, maps, *maps.shape[1:], corner, height * width, width
        )
