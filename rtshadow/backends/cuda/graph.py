"""A whole frame's work as one CUDA graph."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rtshadow.backends.base import FramePlan
from rtshadow.backends.cuda.memory import StagingBuffer
from rtshadow.backends.cuda.network import Network
from rtshadow.backends.cuda.ops import Program
from rtshadow.backends.cuda.patches import Region
from rtshadow.face import mesh
from rtshadow.models import FACIAL_KNOBS, Model, face_model
from rtshadow.pipeline.frames import address
from rtshadow.pipeline.stages import Stages, StageSettings

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu


class GraphKey(NamedTuple):
    """All that a graph depends on. A frame's size, type and layout, the boxes and the knobs are data."""

    views: int
    heads: int
    foreign: bool
    facial: bool
    #: Whether the changes go onto the frame, or come back to the host.
    apply: bool

    @classmethod
    def of(cls, work: FramePlan, apply: bool) -> "GraphKey":
        stages = work.settings.foreign, work.settings.facial, apply
        return cls(len(work.views), len(work.heads), *(flag and bool(work.heads) for flag in stages))


class FrameGraph:
    """After `launch` and a wait, `results.host` holds each view's `landmarks` and `score`, and each head's
    `change` unless it was applied."""

    def __init__(self, gpu: "Gpu", model: Model, load: Callable[[Path], Network], key: GraphKey) -> None:
        views, heads, size, vertices = key.views, key.heads, model.size, len(mesh.PARTNERS)
        self._given = StagingBuffer(
            gpu,
            frame=(np.int64, (views + heads, 7)),
            box=(np.float32, (views + heads, 4)),
            remove=(np.float32, (heads, 1)),
            values=(np.float32, (heads, 1, len(FACIAL_KNOBS))),
            points=(np.float32, (heads, vertices, 2)),
            weight=(np.float32, (heads, size, size)),
            memory=(np.int64, (heads, 1)),
            rate=(np.float32, (heads, 1)),
        )
        self.results = StagingBuffer(
            gpu,
            landmarks=(np.float32, (views, vertices, 3)),
            score=(np.float32, (views, 1)),
            change=(np.float32, (0 if key.apply else heads, 6, size, size)),
        )
        self._program = self._record(gpu, model, load, key)
        self._launch = gpu.capture(self._program)

    def _record(self, gpu: "Gpu", model: Model, load: Callable[[Path], Network], key: GraphKey) -> Program:
        given, results = self._given.device, self.results.device
        whole, following, correcting = Program(gpu), Program(gpu), Program(gpu)
        whole.beside(following, correcting)
        for view in range(key.views):
            image = following.warp(given["frame"][view], given["box"][view], mesh.SIDE)
            landmarks, score = following.run(load(face_model("mesh")), image)
            following.copy(landmarks, results["landmarks"][view])
            following.copy(score, results["score"][view])
        stages = Stages(model, correcting, lambda path: partial(correcting.run, load(path)), correcting.put)
        for head in range(key.heads):
            settings = StageSettings(key.foreign, key.facial, given["remove"][head], given["values"][head])
            frame, box = given["frame"][key.views + head], given["box"][key.views + head]
            image, change = stages(frame, box, given["points"][head], settings)
            memory, rate, weight = (given[name][head] for name in ("memory", "rate", "weight"))
            change = correcting.steady(memory, change, image, rate, weight)
            # After both branches, so that every crop is of the unchanged frame.
            if key.apply:
                whole.composite(frame, change, box)
            else:
                whole.copy(change, results["change"][head])
        return whole

    def launch(self, work: FramePlan, places: list[Region]) -> None:
        """`places` are those of the views, then of the heads."""
        given = self._given.host
        for index, place in enumerate(places):
            given["frame"][index], given["box"][index] = place
        for index, head in enumerate(work.heads):
            _, _, given["remove"][index], given["values"][index] = work.settings.times(head.strength)
            given["points"][index], given["weight"][index] = head.points, head.weight
            given["memory"][index], given["rate"][index] = address(head.memory), head.rate
        self._given.upload()
        self._launch()
        self.results.download()
