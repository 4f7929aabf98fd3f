"""A frame on the GPU: one upload of pixels, one graph, one download and one wait."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from rtshadow.backends.base import FramePlan, FrameResult
from rtshadow.backends.cpu import ops as cpu
from rtshadow.backends.cuda.context import as_device_error, using
from rtshadow.backends.cuda.graph import FrameGraph, GraphKey
from rtshadow.backends.cuda.host_runner import HostRunner, compare_with_cpu
from rtshadow.backends.cuda.lights import Lights
from rtshadow.backends.cuda.memory import Buffer, describe
from rtshadow.backends.cuda.network import Network
from rtshadow.backends.cuda.ops import Program
from rtshadow.backends.cuda.patches import GpuPicture, Patches, Region
from rtshadow.errors import DeviceError, InputError
from rtshadow.face.finder import Finder
from rtshadow.models import Model
from rtshadow.person import segmenter
from rtshadow.person.lighting import LampState, light_people
from rtshadow.pipeline import frames
from rtshadow.pipeline.geometry import Array, Box, Picture, slices
from rtshadow.pipeline.state import HeadState, blank_state

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu

#: Graphs that are kept. Each holds about 20 MB for each of its heads.
_GRAPHS = 12


class CudaBackend:
    """A `Backend`. Every call returns with the GPU's work done, so calls on any streams never race."""

    name = "cuda"

    def __init__(self, model: Model, gpu: "Gpu", load: Callable[[Path], Network]) -> None:
        """`load` gives the network of an ONNX file, and is called once for each."""
        self._gpu, self._model = gpu, model
        load = cache(load)
        #: Gives the runner of NumPy arrays for a face model.
        self.host_runner = cache(lambda path: HostRunner(gpu, load(path)))
        with using(gpu):
            self.finder = Finder(self.host_runner, cpu)
            for stage in model.stages:
                load(stage.path)
            self._patches = Patches(gpu)
        self._segmenter, self._lights = (
            segmenter.Segmenter(partial(_load_later, gpu, self.host_runner)),
            Lights(gpu),
        )
        self._graph = lru_cache(_GRAPHS)(partial(FrameGraph, gpu, model, load))

    def analyse(self, picture: Picture, plan: FramePlan[Buffer]) -> tuple[list[Array], FrameResult[Buffer]]:
        lamps = self._lamps(picture, plan)
        if not (boxes := _boxes(plan)):
            return [], self._search_only(picture, plan)._replace(lamps=lamps)
        with using(self._gpu, wait=True):
            graph, states = self._launch(plan, self._patches.upload(picture, boxes), composite=False)
            new_faces = self.finder.search(picture, plan.search)
        return graph.changes(), FrameResult(graph.faces(plan), new_faces, states, lamps)

    def accept(self, rgb: object, out: object) -> tuple[Picture, Array]:
        if not frames.on_gpu(rgb):
            return frames.input_and_output(rgb, out)
        if out is not None and not frames.on_gpu(out):
            raise InputError("out must be on the GPU, as the picture is")
        gpu = self._gpu
        with using(gpu, callers_stream=True):
            source, target = frames.input_and_output(
                gpu.adopt(rgb), None if out is None else gpu.adopt(out), gpu.xp
            )
            frames.copy(source, target, gpu.xp)
        return GpuPicture(gpu, target), target

    def enhance(self, picture: Picture, out: Array, plan: FramePlan[Buffer]) -> FrameResult[Buffer]:
        if isinstance(picture, GpuPicture):
            return self._enhance_on_gpu(picture, plan)
        if not (boxes := _boxes(plan)):
            frames.copy(picture[:, :], out)
            return self._search_only(picture, plan)
        lamps = self._lamps(picture, plan)
        lit = [lamp.light.rect for lamp in lamps]
        with using(self._gpu, wait=True):
            graph, states = self._launch(plan, self._patches.upload(picture, boxes, lit), composite=True)
            lamps = self._lights.queue(lamps, [self._patches.frame(rect) for rect in lit])
            if plan.heads or lamps:
                self._patches.download()
            # The CPU does these two while the GPU runs the graph.
            frames.copy(picture[:, :], out)
            new_faces = self.finder.search(picture, plan.search)
        if plan.heads or lamps:
            self._patches.paste(out)
        return FrameResult(graph.faces(plan), new_faces, states, lamps)

    def close(self) -> None:
        # These hold every graph, engine and pinned buffer.
        del self._graph, self._patches, self._lights, self._segmenter, self.finder, self.host_runner
        with suppress(DeviceError), using(self._gpu):  # a GPU that has failed can fail here too
            self._gpu.release_memory()

    def _enhance_on_gpu(self, picture: GpuPicture, plan: FramePlan[Buffer]) -> FrameResult[Buffer]:
        """For a picture in GPU memory. `accept` has copied it to the output, which changes in place."""
        # These two come first, because the graph changes the picture.
        searched, lamps = self._search_only(picture, plan), self._lamps(picture, plan)
        with using(self._gpu, callers_stream=True, wait=True):
            if not (boxes := _boxes(plan)):
                return searched
            regions = [Region(describe(picture.array), box) for box in boxes]
            graph, states = self._launch(plan, regions, composite=True)
            lit = [describe(picture.array[slices(lamp.light.rect)]) for lamp in lamps]
            lamps = self._lights.queue(lamps, lit)
        return FrameResult(graph.faces(plan), searched.new_faces, states, lamps)

    def _lamps(self, picture: Picture, plan: FramePlan[Buffer]) -> list[LampState]:
        return [light_people(self._segmenter, picture, *lamp) for lamp in plan.lamps]

    def _search_only(self, picture: Picture, plan: FramePlan[Buffer]) -> FrameResult[Buffer]:
        return FrameResult({}, self.finder.search(picture, plan.search), [])

    def _launch(
        self, plan: FramePlan[Buffer], regions: list[Region], composite: bool
    ) -> tuple[FrameGraph, list[HeadState[Buffer]]]:
        """Queue the plan's graph. It overwrites the returned states with the next ones."""
        graph = self._graph(GraphKey.of(plan, composite))
        states = [state or blank_state(self._model, Program(self._gpu).put) for state in plan.states]
        graph.launch(regions, plan.heads, states)
        return graph, states


def _load_later(gpu: "Gpu", host_runner: Callable[[Path], HostRunner], path: Path) -> HostRunner:
    """The segmenter, which the check at the start leaves out. Every failure is a DeviceError."""
    try:
        with using(gpu):
            runner = host_runner(path)
    except Exception as error:
        raise as_device_error(error) from error
    compare_with_cpu(runner, path, segmenter.SIDE)
    return runner


def _boxes(plan: FramePlan[Buffer]) -> list[Box]:
    """Every crop of the frame: the views, then the heads."""
    return plan.views + [head.box for head in plan.heads]
