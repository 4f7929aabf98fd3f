"""`Enhancer.process` on the CPU, taking turns with its baselines.

    pytest benchmarks/test_latency.py

The floor is our networks' own run time, one after another, plus one copy of the frame. A script's
time is MediaPipe's for the frame plus that of the rest, since the two need different environments.
"""

import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import pytest

from benchmarks.baseline import MediaPipe, mediapipe
from benchmarks.plain_script import PlainScript
from benchmarks.quality.pictures import REMOVE_ONLY
from benchmarks.quality.shadows import band
from benchmarks.quality.streams import frames as read_frames
from rtshadow import Enhancer
from rtshadow.backends.cpu import onnxruntime
from rtshadow.face import mesh
from rtshadow.models import face_model, open_model
from rtshadow.pipeline.geometry import Array
from rtshadow.pipeline.ops import Runner
from train.paths import DATA

_CLIP = DATA / "video" / "desk_1080p.mp4"
_TURNS, _TURN = 20, 50


class Case(NamedTuple):
    #: From a 1080p frame to the one that is timed.
    shape: Callable[[Array], Array] = lambda frame: frame
    faces: int = 1
    settings: dict[str, Any] | None = None
    in_place: bool = False
    #: Whether to time the script with the paper's GridNets too, which takes a second a frame.
    gridnets: bool = False


def _small(frame: Array, width: int, height: int) -> Array:
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)


CASES = {
    "1080p": Case(gridnets=True),
    "1080p, remove alone": Case(settings=REMOVE_ONLY),
    "1080p, brighten=1": Case(settings={"brighten": 1}),
    "1080p, in place": Case(in_place=True),
    "4K, same face, in place": Case(lambda f: np.pad(f, ((540, 540), (960, 960), (0, 0))), in_place=True),
    "480p": Case(lambda f: _small(f, 854, 480)),
    "1080p, small face": Case(lambda f: np.pad(_small(f, 768, 432), ((324, 324), (576, 576), (0, 0)))),
    "1080p, face fills it": Case(lambda f: cv2.resize(f[200:740, 480:1440], (1920, 1080))),
    "1080p, four faces": Case(lambda f: np.tile(_small(f, 960, 540), (2, 2, 1)), faces=4),
    "1080p, no face": Case(lambda f: np.tile(f[:, :480], (1, 4, 1)), faces=0),
}


@pytest.fixture(scope="module")
def clip() -> list[Array]:
    """A turning head under a moving shadow."""
    if not _CLIP.is_file():
        pytest.skip(f"needs {_CLIP}")
    shadowed = []
    with Enhancer(device="cpu") as enhancer:
        for index, frame in enumerate(read_frames(_CLIP, 100)):
            enhancer.analyse(frame)
            shadowed.append(band(frame, enhancer.last_faces[0].box, 0.4 * np.sin(index / 8)))
    return shadowed


@pytest.fixture
def baseline() -> Iterator[MediaPipe]:
    with mediapipe() as process:
        yield process


def _floor() -> Callable[[Array], None]:
    model = open_model("live")
    runs: list[tuple[Runner[Array], list[Array]]] = [
        (onnxruntime.load(face_model("mesh")), [np.zeros((1, 3, mesh.SIDE, mesh.SIDE), np.float32)])
    ]
    for stage in model.stages:
        if stage is model.fine:  # it runs only under a cast shadow
            continue
        inputs = [np.full(shape, 0.5, np.float32) for shape in stage.input_shapes().values()]
        runs.append((onnxruntime.load(stage.path), inputs))

    def floor(frame: Array) -> None:
        frame.copy()
        for runner, inputs in runs:
            runner(*inputs)

    return floor


def _seconds(function: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


@pytest.mark.benchmark(group="a frame on the CPU")
@pytest.mark.parametrize("name", CASES)
def test_process(
    name: str,
    clip: list[Array],
    baseline: MediaPipe,
    benchmark: Any,
    tmp_path: Path,
    capsys: pytest.CaptureFixture[str],
) -> None:
    case, floor, path = CASES[name], _floor(), tmp_path / "frames.npy"
    frames = np.stack([case.shape(frame) for frame in clip])
    np.save(path, frames)
    # There and back, so that the face never jumps.
    order, buffer = cycle([*range(len(frames)), *reversed(range(len(frames)))]), frames[0].copy()
    # Each script, and how many frames of a turn it is timed on.
    scripts = {"script": (PlainScript("live-foreign", "live-facial"), 5)}
    if case.gridnets:
        scripts["gridnets"] = PlainScript("psm-foreign", "psm-facial"), 1
    theirs: dict[str, list[Any]] = {who: [] for who in ("mediapipe", *scripts, "floor")}

    def turns() -> Iterator[tuple[tuple[Array, None, Array | None], dict[str, Any]]]:
        while turn := list(islice(order, _TURN)):
            tracked = baseline.track(path, turn)
            theirs["mediapipe"].append(np.mean([seconds for seconds, _ in tracked]))
            for who, (script, count) in scripts.items():
                times = [
                    seconds + _seconds(script, frames[index], points and np.array(points))
                    for index, (seconds, points) in zip(turn[-count:], tracked[-count:], strict=True)
                ]
                theirs[who].append(np.mean(times))
            theirs["floor"].append(np.mean([_seconds(floor, frames[index]) for index in turn]))
            for index in turn:
                if case.in_place:
                    np.copyto(buffer, frames[index])
                yield ((buffer, None, buffer) if case.in_place else (frames[index], None, None)), {}

    with Enhancer(device="cpu", **case.settings or {}) as enhancer:
        benchmark.pedantic(
            enhancer.process, setup=turns().__next__, warmup_rounds=_TURN, rounds=_TURNS * _TURN
        )
        assert len(enhancer.last_faces) == case.faces
    path.unlink()
    ours = benchmark.stats.stats.data
    means = {"ours": np.mean(ours)} | {who: np.mean(turns[1:]) for who, turns in theirs.items()}
    figures = {f"{who} ms": 1000 * mean for who, mean in means.items()} | {
        "p99 ms": 1000 * np.percentile(ours, 99)
    }
    figures |= {f"× {who}": means["ours"] / means[who] for who in theirs}
    benchmark.extra_info.update(figures)
    with capsys.disabled():
        print(f"\n{name:<26}" + "  ".join(f"{label} {value:.3g}" for label, value in figures.items()))
