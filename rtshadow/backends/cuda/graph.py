"""A whole frame's work as one CUDA graph."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rtshadow.backends.base import FramePlan
from rtshadow.backends.cuda.memory import Buffer, StagingBuffer
from rtshadow.backends.cuda.network import Network
from rtshadow.backends.cuda.ops import Program
from rtshadow.backends.cuda.patches import Region
from rtshadow.face import mesh
from rtshadow.face.mesh import Face
from rtshadow.models import FACIAL_KNOBS, Model, face_model
from rtshadow.pipeline import reference
from rtshadow.pipeline.geometry import Array, Box
from rtshadow.pipeline.stages import Changes, Enabled, Head, Stages
from rtshadow.pipeline.state import HeadState, blank_state, state_from

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu

#: The fields of a `Head` that are uploaded as they are. Its box comes with its `Region`.
_HEAD_FIELDS = Head._fields[1:]


class GraphKey(NamedTuple):
    """All that a graph depends on. A frame's size, type and layout, the boxes and the knobs are data."""

    views: int
    heads: int
    enabled: Enabled
    #: Whether the changes go onto the frame, or come back to the host.
    composite: bool

    @classmethod
    def of(cls, plan: FramePlan[Buffer], composite: bool) -> "GraphKey":
        if not plan.heads:
            return cls(len(plan.views), 0, Enabled(False, False), False)
        return cls(len(plan.views), len(plan.heads), plan.enabled, composite)


class FrameGraph:
    """A captured graph with its inputs and outputs. Call `launch`, wait, and then `faces` and `changes`."""

    def __init__(self, gpu: "Gpu", model: Model, load: Callable[[Path], Network], key: GraphKey) -> None:
        views, heads, size, vertices = key.views, key.heads, model.size, len(mesh.PARTNERS)
        self._state_shapes = [array.shape for array in blank_state(model, np.asarray).tensors()]
        returned = 0 if key.composite else heads
        fine_size = model.fine.size if model.fine and key.enabled.foreign else size
        self._inputs = StagingBuffer(
            gpu,
            frame=(np.int64, (views + heads, 7)),
            box=(np.float32, (views + heads, 4)),
            points=(np.float32, (heads, vertices, 2)),
            weight=(np.float32, (heads, size, size)),
            remove=(np.float32, (heads,)),
            knobs=(np.float32, (heads, 1, len(FACIAL_KNOBS))),
            rate=(np.float32, (heads,)),
            noise=(np.float32, (heads, 1, 1)),
            # A state stays on the GPU. The graph gets its addresses, so that it serves any head.
            state=(np.int64, (heads, len(self._state_shapes))),
        )
        self._outputs = StagingBuffer(
            gpu,
            landmarks=(np.float32, (views, vertices, 3)),
            score=(np.float32, (views, 1)),
            skips=(np.float32, (heads,)),
            fine_share=(np.float32, (returned,)),
            fine=(np.float32, (returned, 6, fine_size, fine_size)),
            coarse=(np.float32, (returned, 6, size, size)),
        )
        self._program = self._record(gpu, model, load, key)
        self._launch = gpu.capture(self._program)

    def _record(self, gpu: "Gpu", model: Model, load: Callable[[Path], Network], key: GraphKey) -> Program:
        inputs, outputs = self._inputs.device, self._outputs.device
        whole, tracking, correcting = Program(gpu), Program(gpu), Program(gpu)
        whole.in_parallel(tracking, correcting)
        for view in range(key.views):
            image = tracking.warp(inputs["frame"][view], inputs["box"][view], mesh.SIDE)
            landmarks, score = tracking.run(load(face_model("mesh")), image)
            tracking.copy(landmarks, outputs["landmarks"][view])
            tracking.copy(score, outputs["score"][view])
        stages = Stages[Buffer, Buffer, Buffer](
            model, correcting, lambda path: partial(correcting.run, load(path)), mesh.PARTNERS
        )
        for index in range(key.heads):
            frame, box = inputs["frame"][key.views + index], inputs["box"][key.views + index]
            head, addresses = (
                Head(box, *(inputs[name][index] for name in _HEAD_FIELDS)),
                inputs["state"][index],
            )
            before = [correcting.load(addresses[i], shape) for i, shape in enumerate(self._state_shapes)]
            changes, state = stages(frame, head, state_from(before), key.enabled)
            for i, tensor in enumerate(state.tensors()):
                correcting.store(tensor, addresses[i])
            correcting.copy(state.foreign.skips, outputs["skips"][index])
            # After both branches, so that every crop is of the unchanged frame.
            if key.composite:
                whole.composite_either(frame, changes, box)
            else:
                for name, tensor in changes._asdict().items():
                    whole.copy(tensor, outputs[name][index])
        return whole

    def launch(
        self, regions: list[Region], heads: list[Head[Array, Box]], states: list[HeadState[Buffer]]
    ) -> None:
        """Queue a frame. `regions` are those of the views, then of the heads. `states` change in place."""
        inputs = self._inputs.host
        for index, region in enumerate(regions):
            inputs["frame"][index], inputs["box"][index] = region
        for index, (head, state) in enumerate(zip(heads, states, strict=True)):
            for name in _HEAD_FIELDS:
                inputs[name][index] = getattr(head, name)
            inputs["state"][index] = [tensor.address for tensor in state.tensors()]
        self._inputs.upload()
        self._launch()
        self._outputs.download()

    def faces(self, plan: FramePlan[Buffer]) -> dict[int, Face | None]:
        """What the mesh saw in each view that is needed."""
        outputs = self._outputs.host
        views = plan.needed_views([skips != 0 for skips in outputs["skips"].tolist()])
        return {i: mesh.read(outputs["landmarks"][i], outputs["score"][i], view) for i, view in views.items()}

    def changes(self) -> list[Array]:
        """The change of each head, unless the graph composites."""
        fields = (self._outputs.host[name] for name in Changes._fields)
        return [reference.choose(*changes).copy() for changes in zip(*fields, strict=True)]
