"""`Enhancer.process` on a card: a 1080p host array, in place, with both stages on.

Each time is a whole call, so it includes both copies over the bus, the wait, and the detector's looks.
"""

import itertools
from typing import Any

import numpy as np
import pytest

from benchmarks.quality.streams import frames as read_frames
from rtshadow import Enhancer
from tests.backends.cuda.gpus import need_gpu
from tests.backends.cuda.support import device_through
from train.paths import DATA

_CLIP = DATA / "video" / "desk_1080p.mp4"
_FRAMES, _WARM_UP, _ROUNDS = 60, 60, 2000


def _device(runner: str) -> Any:
    if runner != "torch-eager":
        return device_through(runner.removesuffix("-captured"))
    device_through("torch")
    from benchmarks.torch_eager import EagerBackend

    return EagerBackend


def measure(benchmark: Any, device: Any, rounds: int = _ROUNDS) -> None:
    if not _CLIP.is_file():
        pytest.skip(f"needs {_CLIP}")
    frames = read_frames(_CLIP, _FRAMES)
    # There and back, so that the face never jumps.
    stream, frame = itertools.cycle(frames + frames[::-1]), np.empty_like(frames[0])
    with Enhancer(device=device, faces=1, remove=1, soften=0.5, fill=0.3) as enhancer:
        benchmark.pedantic(
            lambda: enhancer.process(frame, out=frame),
            setup=lambda: np.copyto(frame, next(stream)),
            warmup_rounds=_WARM_UP,
            rounds=rounds,
        )
        assert len(enhancer.last_faces) == 1
    median, p99 = np.percentile(benchmark.stats.stats.data, [50, 99]) * 1000
    benchmark.extra_info.update(median_ms=round(median, 3), p99_ms=round(p99, 3))


@pytest.mark.gpu
@pytest.mark.benchmark(group="1080p on the GPU")
@pytest.mark.parametrize("runner", ["tensorrt", "torch-captured", "torch-eager"])
def test_1080p_in_place(benchmark: Any, runner: str, capsys: pytest.CaptureFixture[str]) -> None:
    benchmark.extra_info.update(card=need_gpu().name, runner=runner)
    measure(benchmark, _device(runner))
    with capsys.disabled():
        print(f"\n{benchmark.extra_info}")
