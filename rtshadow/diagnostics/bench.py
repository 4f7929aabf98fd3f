"""How long a frame takes on this machine, measured on the demo clip."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from importlib import resources
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.enhancer import Enhancer
from rtshadow.face import mesh
from rtshadow.face.finder import Finder, stream_passes
from rtshadow.face.mesh import Face
from rtshadow.face.tracker import Track
from rtshadow.knobs import Knobs
from rtshadow.media.video.reader import VideoFile
from rtshadow.models import Model, open_model
from rtshadow.person.lamps import place_lamps
from rtshadow.person.lighting import light_people
from rtshadow.person.segmenter import Segmenter
from rtshadow.pipeline.blending import weight
from rtshadow.pipeline.geometry import Array, Box, slices
from rtshadow.pipeline.ops import Runner
from rtshadow.pipeline.stages import Enabled, Stages, make_head

_WARM_UP = 10
_FRAME = "whole frame"


@dataclass(frozen=True)
class Report:
    device: str
    width: int
    height: int
    frames: int
    fps: float
    #: `mean`, `p50` and `p99` of the whole frame and, on the CPU, of each stage run alone.
    milliseconds: dict[str, dict[str, float]]

    def json(self) -> str:
        return json.dumps(asdict(self), indent=2)

    def text(self) -> str:
        lines = [f"{self.width}x{self.height} on {self.device}: {self.fps:.0f} frames a second", ""]
        lines.append(f"{'ms':<22}{'mean':>8}{'p50':>8}{'p99':>8}")
        for name, figures in self.milliseconds.items():
            lines.append(f"{name:<22}" + "".join(f"{value:8.2f}" for value in figures.values()))
        return "\n".join(lines)


class _Clock:
    def __init__(self) -> None:
        self.seconds: dict[str, list[float]] = defaultdict(list)

    def timed[**P, R](self, name: str, function: Callable[P, R]) -> Callable[P, R]:
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            start = time.perf_counter()
            result = function(*arguments, **keywords)
            self.seconds[name].append(time.perf_counter() - start)
            return result

        return call


class _EachStage:
    """Runs a frame's stages one after another. In the enhancer some of them run side by side."""

    def __init__(self, model: Model, clock: _Clock) -> None:
        self._model, self._clock, self._finder = model, clock, Finder(onnxruntime.load, cpu)
        ops = vars(cpu) | {name: clock.timed(name, getattr(cpu, name)) for name in ("crop", "mirror")}

        def load(path: Path) -> Runner[Array]:
            return clock.timed(f"{path.stem} network", onnxruntime.load(path))

        self._stages = Stages[Array, Array, Box](model, SimpleNamespace(**ops), load, mesh.PARTNERS)
        self._segmenter = Segmenter(load)

    def __call__(self, frame: Array, index: int, face: Face, knobs: Knobs) -> None:
        model, timed, passes = self._model, self._clock.timed, stream_passes(frame.shape)
        timed("detector (3 a second)", self._finder.detect)(frame, passes[index % len(passes)])
        timed("landmarks", self._finder.landmarks)(frame, face.view)
        box = face.head(model.margin)
        head = make_head(model, box, face.landmarks[:, :2] - box[:2], weight(box, [], model.size), knobs)
        # With no earlier maps to reuse, the facial stage runs in every frame.
        changes, _ = self._stages(frame, head, self._stages.blank, Enabled(knobs.foreign, knobs.facial))
        out = timed("copy", frame.copy)()
        timed("composite", cpu.composite)(out, cpu.choose(*changes), box)
        # Likewise the segmenter, which in a stream runs only after a movement.
        for lamp in place_lamps([Track(face, 1.0)], [], knobs, frame.shape):
            light = light_people(self._segmenter, frame, lamp, None).light
            x, y, _, _ = light.rect
            timed("relight", cpu.relight)(out[slices(light.rect)], light.moved(-x, -y), None)


def _demo(width: int, height: int) -> Iterator[Array]:
    """The demo clip for ever, as large as fits the frame."""
    with resources.as_file(resources.files("rtshadow.live") / "demo.mp4") as path, VideoFile(path) as clip:
        pictures = [picture for _, picture in islice(clip.pictures(), 60)]
    rows, columns = pictures[0].shape[:2]
    zoom = min(width / columns, height / rows)
    place = np.array([[zoom, 0, (width - zoom * columns) / 2], [0, zoom, (height - zoom * rows) / 2]])
    for picture in cycle(pictures + pictures[::-1]):
        yield cv2.warpAffine(picture, place, (width, height))


def measure(width: int, height: int, frames: int, **settings: Any) -> Report:
    """`settings` are `Enhancer`'s keywords."""
    clock = _Clock()
    with Enhancer(**settings) as enhancer:
        process, faces = clock.timed(_FRAME, enhancer.process), []
        for frame in islice(_demo(width, height), _WARM_UP + frames):
            process(frame)
            faces.append(enhancer.last_faces)
    if enhancer.device == "cpu":
        model = open_model(settings.get("model", "live"))
        each_stage = _EachStage(model, clock)
        for index, (seen, frame) in enumerate(zip(faces, _demo(width, height), strict=False)):
            for face in seen:
                each_stage(frame, index, face, enhancer.knobs)
    figures = {name: _figures(seconds[-frames:]) for name, seconds in clock.seconds.items()}
    return Report(enhancer.device, width, height, frames, round(1000 / figures[_FRAME]["mean"], 1), figures)


def _figures(seconds: list[float]) -> dict[str, float]:
    values = np.mean(seconds), *np.percentile(seconds, [50, 99])
    return {
        name: round(1000 * float(value), 3)
        for name, value in zip(("mean", "p50", "p99"), values, strict=True)
    }
