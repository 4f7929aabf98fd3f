"""The order of the stages for one head, written once for every backend."""

from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from rtshadow.errors import ModelError
from rtshadow.knobs import Knobs
from rtshadow.models import FACIAL_KNOBS, PARTS_SHAPE, Model, Stage
from rtshadow.pipeline.geometry import Array, Box
from rtshadow.pipeline.ops import Loader, Ops
from rtshadow.pipeline.state import HeadState, MapCache


class _Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


T = TypeVar("T", bound=_Shaped)
FrameT = TypeVar("FrameT")
BoxT = TypeVar("BoxT")


class Head(NamedTuple, Generic[T, BoxT]):
    """All that the stages need to know about one head in one frame, besides its pixels and its state."""

    #: The upright square to crop.
    box: BoxT
    #: 468×2 landmarks, in the pixels of the facial network's crop.
    points: T
    #: S×S on 0 to 1: how much of the correction applies across the crop.
    weight: T
    #: A scalar on 0 to 1: the share of the foreign stage's correction that applies.
    remove: T
    #: 1×3: the facial network's input `knobs`.
    knobs: T
    #: A scalar on 0 to 1: this frame's share of the running average, where the picture is still.
    rate: T


def make_head(
    model: Model, box: Box, points: Array, weight: Array, knobs: Knobs, rate: float = 1.0
) -> Head[Array, Box]:
    """`points` are the landmarks from the box's centre, in the frame's pixels.

    Each facial knob is capped at the highest value that the model knows, which is 0 if the model lacks it.
    """
    capped = [min(getattr(knobs, name), model.facial.knobs.get(name, 0.0)) for name in FACIAL_KNOBS]
    return Head(
        box,
        Box(0, 0, box.size).to_crop(points, model.facial.size),
        weight,
        remove=np.array(knobs.remove, np.float32),
        knobs=np.array([capped], np.float32),
        rate=np.array(rate, np.float32),
    )


class Enabled(NamedTuple):
    """Which stages run in a frame."""

    foreign: bool
    facial: bool


class Stages(Generic[T, FrameT, BoxT]):
    """Runs a model on heads, with one backend's operations and networks.

    It never branches on a tensor's contents, except through `ops.is_known_nonzero`, so it can be captured
    as a CUDA graph. `partners` holds the mirror vertex of each landmark.
    """

    def __init__(self, model: Model, ops: Ops[T, FrameT, BoxT], load: Loader[T], partners: Array) -> None:
        self._model, self._ops = model, ops
        self._runners = {stage.path: load(stage.path) for stage in model.stages}
        self._partners = ops.put(partners)
        ones = np.ones((1, 3, model.size, model.size), np.float32)
        self._identity = ops.put(ones), ops.put(0 * ones)

    def __call__(
        self, frame: FrameT, head: Head[T, BoxT], state: HeadState[T], enabled: Enabled
    ) -> tuple[T, HeadState[T]]:
        """One frame of one head. Returns the change to composite (6×S×S) and the head's next state."""
        ops, model, cache = self._ops, self._model, state.facial
        crop, parts = ops.crop(frame, head.box, model.size), None
        foreign = facial = self._identity
        if enabled.foreign:
            parts = self._parts(model.foreign, crop)
            foreign = self._maps(model.foreign, crop, head, parts)
        if enabled.facial:
            corrected = ops.correct(crop, *foreign, head.remove)
            reuses = ops.count_reuses(cache, corrected, head.knobs)
            cache = cache._replace(reuses=reuses)
            if not ops.is_known_nonzero(reuses):
                parts = self._parts(model.facial, crop) if parts is None else parts
                fresh = MapCache(
                    *self._maps(model.facial, corrected, head, parts), corrected, head.knobs, reuses
                )
                # A GPU gets here in every frame. Choosing afterwards gives it the same maps as the CPU.
                cache = MapCache(*(ops.choose(reuses, *pair) for pair in zip(cache, fresh, strict=True)))
            facial = cache.scale, cache.offset
        average = ops.steady(state.average, ops.join(*foreign, head.remove, *facial), crop, head.rate)
        return ops.fade(average, head.weight), HeadState(average, cache)

    def _parts(self, user: Stage, crop: T) -> T | None:
        """The output of the parts network, or None if the stage `user` does not take it."""
        if "parts" not in user.inputs:
            return None
        stage = self._model.parts
        assert stage, "open_model refuses a model that lacks a stage that it needs"
        outputs = self._runners[stage.path](self._resized(crop, stage.size))
        if [one.shape for one in outputs] != [PARTS_SHAPE]:
            raise ModelError(f"{stage.path} must return one output of {'×'.join(map(str, PARTS_SHAPE))}")
        return outputs[0]

    def _maps(self, stage: Stage, crop: T, head: Head[T, BoxT], parts: T | None) -> tuple[T, T]:
        """A and B from the foreign or the facial network, at the model's size."""
        inputs = {"image": self._resized(crop, stage.size), "knobs": head.knobs}
        if parts is not None:
            inputs["parts"] = parts
        if "mirror" in stage.inputs:
            inputs["mirror"] = self._ops.mirror(inputs["image"], head.points, self._partners)
        maps = self._runners[stage.path](*(inputs[name] for name in stage.inputs))
        # The kernels check no bounds.
        if [one.shape for one in maps] != [(1, 3, stage.size, stage.size)] * 2:
            raise ModelError(f"{stage.path} must return A and B, each 1×3×{stage.size}×{stage.size}")
        return self._resized(maps[0], self._model.size), self._resized(maps[1], self._model.size)

    def _resized(self, image: T, side: int) -> T:
        return image if image.shape[-1] == side else self._ops.resize(image, side)
