"""A frame on the GPU: one upload of pixels, one graph, one download and one wait."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rtshadow.backends.base import FramePlan, FrameResult
from rtshadow.backends.cpu import ops as cpu
from rtshadow.backends.cuda.graph import FrameGraph, GraphKey
from rtshadow.backends.cuda.host_runner import HostRunner
from rtshadow.backends.cuda.memory import describe
from rtshadow.backends.cuda.network import Network
from rtshadow.backends.cuda.patches import GpuPicture, Patches, Region
from rtshadow.correction import Correction
from rtshadow.errors import InputError
from rtshadow.face import mesh
from rtshadow.face.finder import Finder
from rtshadow.models import Model
from rtshadow.pipeline import frames
from rtshadow.pipeline.geometry import Picture

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu

#: Graphs that are kept. Each holds about 3 MB for each of its heads.
_GRAPHS = 12


class CudaBackend:
    """Every call returns with the GPU's work done, so no two calls race, whatever their streams."""

    name = "cuda"

    def __init__(self, model: Model, gpu: "Gpu", load: Callable[[Path], Network]) -> None:
        self._gpu, self._size = gpu, model.size
        load = cache(load)
        #: The runner of NumPy arrays for each face model.
        self.host_runner = cache(lambda path: HostRunner(gpu, load(path)))
        with gpu.active():
            self.finder = Finder(self.host_runner, cpu)
            for stage in model.stages:
                load(stage.path)
            self._patches = Patches(gpu)
        self._graph = lru_cache(_GRAPHS)(partial(FrameGraph, gpu, model, load))

    def accept(self, rgb: Any, out: Any) -> tuple[Picture, Any]:
        if not frames.on_gpu(rgb):
            frames.check(rgb, out)
            return frames.separate(rgb, out)
        if out is not None and not frames.on_gpu(out):
            raise InputError("out must be on the GPU, as the picture is")
        gpu = self._gpu
        with gpu.active(callers_stream=True):
            rgb, out = gpu.adopt(rgb), None if out is None else gpu.adopt(out)
            frames.check(rgb, out, gpu.xp)
            rgb, out = frames.separate(rgb, out, gpu.xp)
            frames.copy(rgb, out, gpu.xp)
        return GpuPicture(gpu, out), out

    def memory(self) -> Any:
        with self._gpu.active():
            memory = self._gpu.xp.zeros((7, self._size, self._size), np.float32)
            self._gpu.wait()
        return memory

    def run(self, picture: Any, out: Any, work: FramePlan, meanwhile: Callable[[], None]) -> FrameResult:
        resident = isinstance(picture, GpuPicture)
        boxes = work.views + [head.box for head in work.heads]
        key = GraphKey.of(work, apply=out is not None)
        if resident:
            meanwhile()  # first, because the graph changes this picture itself
        with self._gpu.active(callers_stream=resident):
            try:
                graph = self._graph(key) if boxes else None
                if graph and resident:
                    graph.launch(work, [Region(describe(picture.array), box) for box in boxes])
                elif graph:
                    graph.launch(work, self._patches.upload(picture, boxes))
                    if key.apply:
                        self._patches.download()
                if not resident:
                    if out is not None:
                        frames.copy(picture, out)
                    meanwhile()
            finally:
                self._gpu.wait()
        if key.apply and not resident:
            self._patches.paste(out)
        return _answer(graph, work, picture.shape) if graph else FrameResult([], [])

    def close(self) -> None:
        self._graph.cache_clear()


def _answer(graph: FrameGraph, work: FramePlan, shape: tuple[int, ...]) -> FrameResult:
    results = graph.results.host
    return FrameResult(
        [mesh.read(*seen) for seen in zip(results["landmarks"], results["score"], work.views, strict=True)],
        [
            Correction(head.box, change.copy(), head.box.rect(shape))
            for head, change in zip(work.heads, results["change"], strict=False)
        ],
    )
