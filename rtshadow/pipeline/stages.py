"""The order of the stages for one head, written once for the pixel operations of any device."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rtshadow.errors import ModelError
from rtshadow.face import mesh
from rtshadow.knobs import Knobs
from rtshadow.models import FACIAL_KNOBS, PARTS_SHAPE, Model, Stage
from rtshadow.pipeline.geometry import Array
from rtshadow.pipeline.runner import Loader

#: Given the corrected crop, the knobs and a way to run the facial stage: its maps, or earlier ones that fit.
Recall = Callable[[Any, Any, Callable[[], list[Any]]], list[Any]]


class StageSettings(NamedTuple):
    """The knobs as the stages take them. Only the two flags decide what runs."""

    foreign: bool
    facial: bool
    #: The share of the foreign stage's correction that applies.
    remove: Any
    #: 1×3: the facial network's input `knobs`.
    values: Any

    @classmethod
    def of(cls, knobs: Knobs, model: Model) -> "StageSettings":
        values = [min(getattr(knobs, name), model.facial.knobs.get(name, 0.0)) for name in FACIAL_KNOBS]
        return cls(knobs.foreign, knobs.facial, knobs.remove, np.array([values], np.float32))

    def times(self, strength: float) -> "StageSettings":
        return self._replace(remove=strength * self.remove, values=strength * self.values)


class Stages:
    """`ops` has the functions of `ops.reference`, and `put` turns a constant into what they take.

    Nothing here looks at a value, so on a GPU the arguments can be places that are filled in later.
    """

    def __init__(self, model: Model, ops: Any, load: Loader, put: Callable[[Array], Any]) -> None:
        self._model, self._ops = model, ops
        self._runners = {stage.path: load(stage.path) for stage in model.stages}
        self._partners = put(mesh.PARTNERS)
        self._no_change = [
            put(np.full((1, 3, model.size, model.size), value, np.float32)) for value in (1, 0)
        ]

    def __call__(
        self,
        frame: Any,
        box: Any,
        points: Any,
        settings: StageSettings,
        recall: Recall = lambda _, __, run: run(),
    ) -> tuple[Any, Any]:
        """A head's crop, and the change that both stages make to it. `points` are in the facial crop."""
        ops, foreign = self._ops, self._model.foreign
        image = ops.crop(frame, box, self._model.size)
        parts = cache(lambda: self._parts(image))
        first = second = self._no_change
        if settings.foreign:
            first = self._run(foreign, {"image": self._resized(image, foreign.size)}, parts)
        if settings.facial:
            corrected = ops.correct(image, *first, settings.remove)
            second = recall(
                corrected, settings.values, lambda: self._facial(corrected, points, settings.values, parts)
            )
        return image, ops.join(*first, settings.remove, *second)

    def _parts(self, image: Any) -> Any:
        stage = self._model.parts
        assert stage, "open_model refuses a model that lacks a stage that it needs"
        outputs = self._runners[stage.path](self._resized(image, stage.size))
        if [one.shape for one in outputs] != [PARTS_SHAPE]:
            raise ModelError(f"{stage.path} must return one output of {'×'.join(map(str, PARTS_SHAPE))}")
        return outputs[0]

    def _facial(self, image: Any, points: Any, knobs: Any, parts: Callable[[], Any]) -> list[Any]:
        stage = self._model.facial
        inputs = {"image": self._resized(image, stage.size), "knobs": knobs}
        if "mirror" in stage.inputs:
            inputs["mirror"] = self._ops.mirror(inputs["image"], points, self._partners)
        return self._run(stage, inputs, parts)

    def _run(self, stage: Stage, inputs: dict[str, Any], parts: Callable[[], Any]) -> list[Any]:
        if "parts" in stage.inputs:
            inputs["parts"] = parts()
        maps = self._runners[stage.path](*(inputs[name] for name in stage.inputs))
        # The kernels check no bounds.
        if [one.shape for one in maps] != [(1, 3, stage.size, stage.size)] * 2:
            raise ModelError(f"{stage.path} must return A and B, each 1×3×{stage.size}×{stage.size}")
        return [self._resized(one, self._model.size) for one in maps]

    def _resized(self, image: Any, side: int) -> Any:
        return image if image.shape[-1] == side else self._ops.resize(image, side)
