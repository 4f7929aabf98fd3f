"""The public class and function. They check what the caller gives, and join the planner to a backend."""

import dataclasses
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import wraps
from numbers import Integral
from typing import Any, Concatenate, Never, Self

from rtshadow.backends.base import Backend, FramePlan
from rtshadow.backends.selector import BackendSelector, announce, on_cpu
from rtshadow.backends.self_test import EVERY_STAGE, run_test_frame
from rtshadow.cores import cores
from rtshadow.correction import BaseCorrection, Correction, LightCorrection
from rtshadow.errors import DeviceError, InputError
from rtshadow.face.finder import still_passes
from rtshadow.face.mesh import Face
from rtshadow.knobs import DEFAULTS, LIMITS, Knobs
from rtshadow.models import open_model
from rtshadow.person.lighting import with_history
from rtshadow.pipeline import frames
from rtshadow.pipeline.geometry import Array, Picture
from rtshadow.planner import Planner

log = logging.getLogger(__name__)


_KEYWORDS = [*LIMITS, "faces", "device", "model", "wait"]


def _knob(name: str) -> Any:
    def put(self: "Enhancer", value: float) -> None:
        with self._knob_lock:
            self.knobs = dataclasses.replace(self.knobs, **{name: value})

    return property(lambda self: getattr(self.knobs, name), put, doc="Can be set from any thread.")


def _survives_gpu_failure[**P, R](
    method: "Callable[Concatenate[Enhancer, P], R]",
) -> "Callable[Concatenate[Enhancer, P], R]":
    """With "auto", a call that fails on the GPU is repeated. If it fails again, the CPU takes over for good.

    A host frame is written only after the GPU's work has succeeded, so a repeat is safe. An array in GPU
    memory may be half changed, and the CPU cannot take it, so there the error goes to the caller.
    """

    @wraps(method)
    def call(self: "Enhancer", /, *args: P.args, **kwargs: P.kwargs) -> R:
        for _ in range(2):
            try:
                return method(self, *args, **kwargs)
            except DeviceError as error:
                self._planner.drop_states()  # the failed frame may have written a part of them
                if not self._selector.can_fall_back or any(map(frames.on_gpu, [*args, *kwargs.values()])):
                    raise
                reason = error.cause
        self._selector.fall_back(reason)
        return method(self, *args, **kwargs)

    return call


class Enhancer:
    """Corrects the frames of one stream, following its faces from frame to frame.

    `remove`, `soften` and `fill` run from 0 to 1, `brighten` from 0 to 2 stops, and `warmth` from −1 to 1.
    `faces` is the most faces to treat, largest first. `device` is "auto", "cpu" or "cuda". `model` is "live"
    or a model folder.
    With `wait` False, "auto" starts on the CPU at once and moves to the GPU when that is ready.
    """

    remove, soften, fill = _knob("remove"), _knob("soften"), _knob("fill")
    brighten, warmth = _knob("brighten"), _knob("warmth")

    def __init__(
        self,
        *,
        remove: float = DEFAULTS.remove,
        soften: float = DEFAULTS.soften,
        fill: float = DEFAULTS.fill,
        brighten: float = DEFAULTS.brighten,
        warmth: float = DEFAULTS.warmth,
        faces: int | None = None,
        device: str = "auto",
        model: str | os.PathLike[str] = "live",
        wait: bool = True,
        **unknown: Never,
    ) -> None:
        if unknown:
            raise InputError(f"unknown keyword {min(unknown)!r}", f"use {', '.join(_KEYWORDS)}")
        if faces is not None and (not isinstance(faces, Integral) or faces < 1):
            raise InputError(f"faces must be a whole number from 1 up, or None for all, not {faces!r}")
        self.knobs = Knobs(remove, soften, fill, brighten, warmth)
        self._knob_lock = threading.Lock()
        self._max_faces = faces
        self._model = open_model(model)
        self._selector = BackendSelector(device, self._model, wait)
        self._backend = self._selector.backend
        #: The facial knobs that the model lacks, until a warning has said so.
        self._lacking = [name for name in ("soften", "fill") if not self._model.facial.knobs.get(name)]
        self._planner = Planner[Any](self._model, faces)
        #: The faces of the last frame, largest first.
        self.last_faces: tuple[Face, ...] = ()

    @property
    def device(self) -> str:
        """Where the next frame runs: "cpu" or "cuda"."""
        return self._selector.backend.name

    @property
    def glare(self) -> float:
        """The haze on the last frame's person, on 0 to 1, which `brighten` does not lift."""
        return self._planner.glare

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the threads and the GPU's memory. The enhancer cannot be used afterwards."""
        self._planner.reset()
        self._selector.close()

    def reset(self) -> None:
        """Forget the faces, as at a cut. The next frame gets the whole effect at once."""
        self.last_faces = ()
        self._planner.reset()

    @_survives_gpu_failure
    def warm_up(self) -> None:
        """Compile and load now what the first frame with a face would have to wait for."""
        knobs = dataclasses.replace(EVERY_STAGE, brighten=float(self.knobs.light))
        run_test_frame(self._current_backend(), self._model, knobs)

    @_survives_gpu_failure
    def process(self, rgb: Any, timestamp: float | None = None, out: Any = None) -> Any:
        """The next frame, corrected: H×W×3, uint8 or uint16. `rgb` changes only if it is also `out`.

        `timestamp` is in seconds; without it, frames are taken to come 30 a second.
        On the GPU, `rgb` and `out` can both be there too (DLPack); a new result is then a CuPy array.
        """
        backend = self._current_backend()
        picture, target = backend.accept(rgb, out)
        plan = self._planner.plan(picture, _seconds(timestamp), self._current_knobs(), backend.finder)
        self.last_faces = self._planner.update(backend.enhance(picture, target, plan))
        return target if out is None else out

    @_survives_gpu_failure
    def analyse(self, picture: Picture, timestamp: float | None = None) -> list[BaseCorrection]:
        """What `process` would do to the next frame, for the caller to apply in this order."""
        frames.check_picture(picture)
        backend = self._current_backend()
        plan = self._planner.plan(picture, _seconds(timestamp), self._current_knobs(), backend.finder)
        changes, result = backend.analyse(picture, plan)
        heads, lamps = _head_corrections(picture, plan, changes), [*map(with_history, result.lamps)]
        self.last_faces = self._planner.update(result._replace(lamps=lamps))
        return [*heads, *(LightCorrection.in_stream(picture, heads, lamp) for lamp in lamps)]

    @_survives_gpu_failure
    def analyse_still(self, picture: Picture) -> list[BaseCorrection]:
        """The corrections of a photo, which is searched for every face of 40 pixels or more."""
        frames.check_picture(picture)
        backend = self._current_backend()
        with ThreadPoolExecutor(min(cores(), 8)) as pool:
            faces = backend.finder.find(picture, still_passes(picture.shape), pool.map)
        self.last_faces = tuple(faces[: self._max_faces])
        plan = self._planner.plan_still(faces, picture, self._current_knobs())
        changes, result = backend.analyse(picture, plan)
        lights = [LightCorrection(lamp.light) for lamp in result.lamps]
        return [*_head_corrections(picture, plan, changes), *lights]

    def _current_knobs(self) -> Knobs:
        """The knobs for this frame. Warns once about each that is set and that the model lacks."""
        knobs = self.knobs
        for name in [name for name in self._lacking if getattr(knobs, name)]:
            self._lacking.remove(name)
            log.warning("%s has no effect: %s lacks that knob", name, self._model.facial.path)
        return knobs

    def _current_backend(self) -> Backend[Any]:
        """The backend for this frame. When it changes, the tracks carry on but the heads' states do not."""
        if self._selector.closed:
            raise InputError("this enhancer is closed")
        if self._backend is not self._selector.backend:
            self._backend = self._selector.backend
            self._planner.drop_states()
        return self._backend


def _seconds(timestamp: float | None) -> float | None:
    if timestamp is None:
        return None
    if not isinstance(timestamp, str | bytes):
        with suppress(TypeError, ValueError, OverflowError):
            return float(timestamp)
    raise InputError(f"timestamp must be a number of seconds or None, not {type(timestamp).__name__}")


def _head_corrections(picture: Picture, plan: FramePlan[Any], changes: list[Array]) -> list[Correction]:
    boxes = [head.box for head in plan.heads]
    return [
        Correction(box, change, box.rect(picture.shape)) for box, change in zip(boxes, changes, strict=True)
    ]


def enhance(rgb: Array, *, out: Array | None = None, **settings: Any) -> Array:
    """One picture with every face corrected: H×W×3, uint8 or uint16. Takes `Enhancer`'s keywords."""
    rgb, out = frames.input_and_output(rgb, out)
    if str(settings.get("device", "auto")) == "auto":
        announce(on_cpu("one picture is done before a GPU would have started"))
        settings["device"] = "cpu"
    with Enhancer(**settings) as enhancer:
        corrections = enhancer.analyse_still(rgb)
        if not enhancer.last_faces:
            log.warning("no face found; the picture is unchanged")
    frames.copy(rgb, out)
    for correction in corrections:
        correction.apply(out)
    return out
