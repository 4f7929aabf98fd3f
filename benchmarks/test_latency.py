"""`Enhancer.process` on the CPU, taking turns with its baselines.

    pytest benchmarks/test_latency.py [-k target]

"Networks" is the time for one run each of the mesh and the model's networks but the fine one, with nothing
skipped. A script's time is MediaPipe's for the frame plus that of the rest, since the two need different
environments.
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
from benchmarks.verdicts import verdict
from rtshadow import Enhancer
from rtshadow.backends.cpu import onnxruntime
from rtshadow.face import mesh
from rtshadow.models import face_model, open_model
from rtshadow.pipeline.geometry import Array
from rtshadow.pipeline.ops import Runner
from train.paths import DATA

#: A head that turns, and one that talks.
_DESK, _TALK = "desk_1080p.mp4", "single_face.mp4"
_TURNS, _TURN = 20, 50


class Case(NamedTuple):
    #: From a 1080p frame to the one that is timed.
    shape: Callable[[Array], Array] = lambda frame: frame
    faces: int = 1
    settings: dict[str, Any] | None = None
    in_place: bool = False
    #: Whether to time the script with the paper's GridNets too, which takes a second a frame.
    gridnets: bool = False
    clip: str = _DESK
    #: Whether a moving shadow is drawn over the face.
    shadow: bool = False
    #: The most time that a frame should take, as a multiple of MediaPipe's.
    target: float | None = None


def _small(frame: Array, width: int, height: int) -> Array:
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)


CASES = {
    "1080p, in place": Case(in_place=True, target=1.0),
    "1080p, in place, talking": Case(in_place=True, clip=_TALK, target=1.0),
    "1080p, in place, moving shadow": Case(in_place=True, shadow=True, target=2.5),
    "1080p, in place, brighten=1": Case(settings={"brighten": 1}, in_place=True, target=2.5),
    "1080p": Case(gridnets=True),
    "1080p, remove alone": Case(settings=REMOVE_ONLY),
    "4K, same face, in place": Case(lambda f: np.pad(f, ((540, 540), (960, 960), (0, 0))), in_place=True),
    "480p": Case(lambda f: _small(f, 854, 480)),
    "1080p, small face": Case(lambda f: np.pad(_small(f, 768, 432), ((324, 324), (576, 576), (0, 0)))),
    "1080p, face fills it": Case(lambda f: cv2.resize(f[200:740, 480:1440], (1920, 1080))),
    "1080p, four faces": Case(lambda f: np.tile(_small(f, 960, 540), (2, 2, 1)), faces=4),
    "1080p, no face": Case(lambda f: np.tile(f[:, :480], (1, 4, 1)), faces=0),
}


def _frames(case: Case) -> Array:
    if not (path := DATA / "video" / case.clip).is_file():
        pytest.skip(f"needs {path}")
    frames = [cv2.resize(frame, (1920, 1080)) for frame in read_frames(path, 100)]
    if case.shadow:
        with Enhancer(device="cpu", remove=0, soften=0, fill=0) as enhancer:
            for index, frame in enumerate(frames):
                enhancer.analyse(frame)
                frames[index] = band(frame, enhancer.last_faces[0].box, 0.4 * np.sin(index / 8))
    return np.stack([case.shape(frame) for frame in frames])


@pytest.fixture
def baseline() -> Iterator[MediaPipe]:
    with mediapipe() as process:
        yield process


def _networks() -> Callable[[], None]:
    model = open_model("live")
    runs: list[tuple[Runner[Array], list[Array]]] = [
        (onnxruntime.load(face_model("mesh")), [np.zeros((1, 3, mesh.SIDE, mesh.SIDE), np.float32)])
    ]
    for stage in model.stages:
        if stage is model.fine:  # it runs only under a cast shadow
            continue
        inputs = [np.full(shape, 0.5, np.float32) for shape in stage.input_shapes().values()]
        runs.append((onnxruntime.load(stage.path), inputs))

    def networks() -> None:
        for runner, inputs in runs:
            runner(*inputs)

    return networks


def _seconds(function: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


@pytest.mark.benchmark(group="a frame on the CPU")
@pytest.mark.parametrize("name", CASES, ids=lambda name: f"{name}, target" if CASES[name].target else name)
def test_process(
    name: str,
    baseline: MediaPipe,
    benchmark: Any,
    tmp_path: Path,
    capsys: pytest.CaptureFixture[str],
) -> None:
    case, networks, path = CASES[name], _networks(), tmp_path / "frames.npy"
    frames = _frames(case)
    np.save(path, frames)
    # There and back, so that the face never jumps.
    order, buffer = cycle([*range(len(frames)), *reversed(range(len(frames)))]), frames[0].copy()
    # Each script, and how many frames of a turn it is timed on.
    scripts = {} if case.target else {"script": (PlainScript("live-foreign", "live-facial"), 5)}
    if case.gridnets:
        scripts["gridnets"] = PlainScript("psm-foreign", "psm-facial"), 1
    theirs: dict[str, list[Any]] = {who: [] for who in ("mediapipe", *scripts, "networks")}
    cpu: dict[str, list[Any]] = {"ours": [], "mediapipe": []}

    def turns() -> Iterator[tuple[tuple[Array, None, Array | None], dict[str, Any]]]:
        while turn := list(islice(order, _TURN)):
            tracked = baseline.track(path, turn)
            theirs["mediapipe"].append(np.mean([seconds for seconds, _, _ in tracked]))
            cpu["mediapipe"].append(np.mean([seconds for _, seconds, _ in tracked]))
            for who, (script, count) in scripts.items():
                times = [
                    seconds + _seconds(script, frames[index], points and np.array(points))
                    for index, (seconds, _, points) in zip(turn[-count:], tracked[-count:], strict=True)
                ]
                theirs[who].append(np.mean(times))
            theirs["networks"].append(np.mean([_seconds(networks) for _ in range(10)]))
            for index in turn:
                if case.in_place:
                    np.copyto(buffer, frames[index])
                yield ((buffer, None, buffer) if case.in_place else (frames[index], None, None)), {}

    with Enhancer(device="cpu", **case.settings or {}) as enhancer:

        def process(*arguments: Any) -> None:
            start = time.process_time()
            enhancer.process(*arguments)
            cpu["ours"].append(time.process_time() - start)

        benchmark.pedantic(process, setup=turns().__next__, warmup_rounds=_TURN, rounds=_TURNS * _TURN)
        assert len(enhancer.last_faces) == case.faces
    path.unlink()
    ours = benchmark.stats.stats.data
    means = {"ours": np.mean(ours)} | {who: np.mean(turns[1:]) for who, turns in theirs.items()}
    figures = {f"{who} ms": 1000 * mean for who, mean in means.items()} | {
        "p99 ms": 1000 * np.percentile(ours, 99)
    }
    figures["our CPU ms"] = 1000 * np.mean(cpu["ours"][_TURN:])
    figures["mediapipe CPU ms"] = 1000 * np.mean(cpu["mediapipe"][1:])
    figures |= {f"× {who}": means["ours"] / means[who] for who in theirs}
    benchmark.extra_info.update(figures)
    with capsys.disabled():
        print(f"\n{name:<32}" + "  ".join(f"{label} {value:.3g}" for label, value in figures.items()))
        if case.target:
            details = "CPU time {our CPU ms:.3g} ms against {mediapipe CPU ms:.3g}".format(**figures)
            print(verdict(f"{name}, × MediaPipe", figures["× mediapipe"], case.target, details))
            print(verdict(f"{name}, p99 over the mean", figures["p99 ms"] / figures["ours ms"], 3))
