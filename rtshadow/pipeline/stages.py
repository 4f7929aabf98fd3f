"""The order of the stages for one head, written once for every backend."""

from collections.abc import Callable, Sequence
from functools import cache as once
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from rtshadow.errors import ModelError
from rtshadow.knobs import Knobs
from rtshadow.models import FACIAL_KNOBS, PARTS_SHAPE, Model, Stage
from rtshadow.pipeline.geometry import Array, Box
from rtshadow.pipeline.ops import Loader, Ops
from rtshadow.pipeline.state import ForeignCache, HeadState, MapCache, blank_state


class _Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


class Head[T: _Shaped, BoxT](NamedTuple):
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
    #: 1×1: the fine network's input `noise`.
    noise: T


def make_head(
    model: Model, box: Box, points: Array, weight: Array, knobs: Knobs, rate: float = 1.0, noise: float = 0.0
) -> Head[Array, Box]:
    """`points` are the landmarks from the box's centre, in the frame's pixels.

    Each facial knob is capped at the highest value that the model knows, which is 0 if the model lacks it.
    The network's `brighten` is always 0, since that knob lights the whole person.
    """
    highest = model.facial.knobs | {"brighten": 0.0}
    capped = [min(getattr(knobs, name), highest.get(name, 0.0)) for name in FACIAL_KNOBS]
    return Head(
        box,
        Box(0, 0, box.size).to_crop(points, model.facial.size),
        weight,
        remove=np.array(knobs.remove, np.float32),
        knobs=np.array([capped], np.float32),
        rate=np.array(rate, np.float32),
        noise=np.array([[noise]], np.float32),
    )


class Enabled(NamedTuple):
    """Which stages run in a frame."""

    foreign: bool
    facial: bool


class Changes[T: _Shaped](NamedTuple):
    """A head's change without the fine stage (6×S×S) and with it (6×F×F). Only one of them is applied."""

    #: A scalar: `fine` applies unless this is 0.
    fine_share: T
    fine: T
    coarse: T


class Comparison[T: _Shaped](NamedTuple):
    """A head's crop, compared with the one that the foreign network last saw."""

    crop: T
    #: A scalar: the next `ForeignCache.skips`. Unless it is 0, the head is calm: it has no cast shadow, and
    #: neither the light nor the pose has changed much.
    skips: T


def in_turn(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """The results of the jobs, run one after another."""
    return [job() for job in jobs]


class Stages[T: _Shaped, FrameT, BoxT]:
    """Runs a model on heads, with one backend's operations and networks.

    It never branches on a tensor's contents, except through `ops.is_known_nonzero` and `is_known_zero`, so it
    can be captured as a CUDA graph. `partners` holds the mirror vertex of each landmark. `run` can take
    the place of `in_turn`, to run the fine and the facial network side by side.
    """

    def __init__(
        self,
        model: Model,
        ops: Ops[T, FrameT, BoxT],
        load: Loader[T],
        partners: Array,
        run: Callable[[Sequence[Callable[[], Any]]], list[Any]] = in_turn,
    ) -> None:
        self._model, self._ops, self._run = model, ops, run
        self._runners = {stage.path: load(stage.path) for stage in model.stages}
        self._partners = ops.put(partners)
        ones = np.ones((1, 3, model.size, model.size), np.float32)
        self._identity = ops.put(ones), ops.put(0 * ones)
        self._zero = ops.put(np.zeros((), np.float32))
        #: The state before a head's first frame. Nothing here writes to a state.
        self.blank = blank_state(model, ops.put)

    def compare(self, frame: FrameT, head: Head[T, BoxT], state: HeadState[T]) -> Comparison[T]:
        """The first step of `__call__`, for a backend that needs to know early whether a head is calm."""
        crop = self._ops.crop(frame, head.box, self._model.size)
        return Comparison(crop, self._ops.count_skips(state.foreign, crop, head.weight))

    def __call__(
        self,
        frame: FrameT,
        head: Head[T, BoxT],
        state: HeadState[T],
        enabled: Enabled,
        compared: Comparison[T] | None = None,
    ) -> tuple[Changes[T], HeadState[T]]:
        """One frame of one head. Returns what to composite, and the head's next state."""
        ops, model, cache = self._ops, self._model, state.facial
        crop, skips = compared or self.compare(frame, head, state)
        kept = self._foreign(crop, skips, state.foreign) if enabled.foreign else self.blank.foreign
        foreign = (kept.scale, kept.offset) if enabled.foreign else self._identity
        has_parts = enabled.foreign and "parts" in model.foreign.inputs
        parts = once(lambda: kept.parts if has_parts else self._parts(crop))
        share = ops.fine_share(crop, *foreign) if model.fine and enabled.foreign else self._zero
        jobs: list[Callable[[], Any]] = []
        if model.fine and share is not self._zero and not ops.is_known_zero(share):
            jobs.append(partial(self._fine, model.fine, frame, head, foreign, parts))
        if enabled.facial:
            jobs.append(partial(self._facial, ops.correct(crop, *foreign, head.remove), head, cache, parts))
        results = self._run(jobs)
        cache = results.pop() if enabled.facial else cache
        facial = (cache.scale, cache.offset) if enabled.facial else self._identity
        average = ops.steady(state.average, ops.join(*foreign, head.remove, *facial), crop, head.rate)
        coarse = ops.fade(average, head.weight)
        if not results:
            return Changes(share, coarse, coarse), HeadState(average, self.blank.fine_average, kept, cache)

        crop, scale, offset = results.pop()
        facial_scale, facial_offset = (self._resized(one, crop.shape[-1]) for one in facial)
        change = ops.join(scale, offset, head.remove, facial_scale, facial_offset)
        fine_average = ops.steady(state.fine_average, change, crop, head.rate)
        fine = ops.fade_fine(average, fine_average, share, head.weight)
        # A GPU gets here in every frame. Choosing afterwards leaves it the same state as the CPU.
        fine_average = ops.choose(share, fine_average, self.blank.fine_average)
        return Changes(share, fine, coarse), HeadState(average, fine_average, kept, cache)

    def _fine(
        self, stage: Stage, frame: FrameT, head: Head[T, BoxT], foreign: tuple[T, T], parts: Callable[[], T]
    ) -> tuple[T, T, T]:
        """The fine stage's crop, and its A and B."""
        crop = self._ops.crop(frame, head.box, stage.size)
        given = {"image": crop, "scale": foreign[0], "offset": foreign[1], "noise": head.noise}
        return crop, *self._maps(stage, given, parts)

    def _foreign(self, crop: T, skips: T, cache: ForeignCache[T]) -> ForeignCache[T]:
        """The foreign maps for a crop: new ones if `skips` is 0, and else those in `cache`."""
        cache = cache._replace(skips=skips)
        if self._ops.is_known_nonzero(skips):
            return cache
        stage = self._model.foreign
        parts = self._parts(crop) if "parts" in stage.inputs else cache.parts
        fresh = ForeignCache(*self._maps(stage, {"image": crop}, lambda: parts), crop, parts, skips)
        return ForeignCache(*self._either(skips, cache, fresh))

    def _facial(
        self, crop: T, head: Head[T, BoxT], cache: MapCache[T], parts: Callable[[], T]
    ) -> MapCache[T]:
        """The facial maps for a corrected crop: those in `cache` if they still fit it, or new ones."""
        ops, stage = self._ops, self._model.facial
        reuses = ops.count_reuses(cache, crop, head.knobs)
        cache = cache._replace(reuses=reuses)
        if ops.is_known_nonzero(reuses):
            return cache
        given = {"image": self._resized(crop, stage.size), "knobs": head.knobs}
        if "mirror" in stage.inputs:
            given["mirror"] = ops.mirror(given["image"], head.points, self._partners)
        fresh = MapCache(*self._maps(stage, given, parts), crop, head.knobs, reuses)
        return MapCache(*self._either(reuses, cache, fresh))

    def _either(self, scalar: T, cached: Sequence[T], fresh: Sequence[T]) -> list[T]:
        """A GPU runs every network in every frame. Choosing afterwards gives it the same maps as the CPU."""
        return [self._ops.choose(scalar, *pair) for pair in zip(cached, fresh, strict=True)]

    def _parts(self, crop: T) -> T:
        """The output of the parts network."""
        stage = self._model.parts
        assert stage, "open_model refuses a model that lacks a stage that it needs"
        outputs = self._runners[stage.path](self._resized(crop, stage.size))
        if [one.shape for one in outputs] != [PARTS_SHAPE]:
            raise ModelError(f"{stage.path} must return one output of {'×'.join(map(str, PARTS_SHAPE))}")
        return outputs[0]

    def _maps(self, stage: Stage, given: dict[str, T], parts: Callable[[], T]) -> tuple[T, T]:
        """A and B from one network. Those of `foreign` and `facial` come at the model's size."""
        inputs = [
            parts() if name == "parts" else self._resized(given[name], shape[-1])
            for name, shape in stage.input_shapes().items()
        ]
        maps = self._runners[stage.path](*inputs)
        # The kernels check no bounds.
        if [one.shape for one in maps] != [(1, 3, stage.size, stage.size)] * 2:
            raise ModelError(f"{stage.path} must return A and B, each 1×3×{stage.size}×{stage.size}")
        side = stage.size if stage is self._model.fine else self._model.size
        return self._resized(maps[0], side), self._resized(maps[1], side)

    def _resized(self, image: T, side: int) -> T:
        return image if image.shape[-1] == side else self._ops.resize(image, side)
