"""`Enhancer.process` on a 1080p host array, in place, with both stages on, through each runner.

Each time is a whole call, so it includes both copies over the bus, the wait, and the search for new faces.
The frames are the demo clip's, and nothing here needs more than the GPU check has.
"""

import itertools
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from benchmarks.runners import enhancer_on
from rtshadow import Enhancer
from rtshadow.pipeline.geometry import Array

_CLIP = Path(__file__).parents[1] / "rtshadow" / "live" / "demo.mp4"
_FRAMES, _WARM_UP = 30, 60
#: Timing stops at whichever of these comes first, so that a slow runner does not hold up the others.
_ROUNDS, _SECONDS = 2000, 5


def _frames() -> list[Array]:
    """The clip's first frames, as high as 1080p, between black bars."""
    clip, frames = cv2.VideoCapture(str(_CLIP)), []
    for _ in range(_FRAMES):
        read, bgr = clip.read()
        assert read, f"OpenCV cannot read {_CLIP}"
        zoom = 1080 / bgr.shape[0]
        place = np.array([[zoom, 0, (1920 - zoom * bgr.shape[1]) / 2], [0, zoom, 0]])
        frames.append(cv2.warpAffine(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), place, (1920, 1080)))
    return frames


def measure(enhancer: Enhancer) -> str:
    frames = _frames()
    seconds: list[float] = []
    # There and back, so that the face never jumps.
    stream, frame = itertools.cycle(frames + frames[::-1]), np.empty_like(frames[0])

    def timed_frame() -> float:
        np.copyto(frame, next(stream))
        start = time.perf_counter()
        enhancer.process(frame, out=frame)
        return time.perf_counter() - start

    for _ in range(_WARM_UP):
        timed_frame()
    deadline = time.perf_counter() + _SECONDS
    while len(seconds) < _ROUNDS and time.perf_counter() < deadline:
        seconds.append(timed_frame())
    assert len(enhancer.last_faces) == 1
    median, p99 = np.percentile(seconds, [50, 99]) * 1000
    return f"median {median:.3f} ms, p99 {p99:.3f} ms, over {len(seconds)} frames"


@pytest.mark.gpu
@pytest.mark.parametrize("runner", ["tensorrt", "torch-captured", "torch-eager", "cpu"])
def test_1080p_in_place(runner: str, capsys: pytest.CaptureFixture[str]) -> None:
    with enhancer_on(runner, faces=1, remove=1, soften=0.5, fill=0.3) as enhancer:
        figures = measure(enhancer)
    with capsys.disabled():
        print(f"\n{figures} through {runner}")
