"""The host's share of a GPU frame: `Enhancer.process` at 1080p in place, on a GPU that does nothing.

    pytest benchmarks/test_gpu_host.py

It needs no GPU. It leaves out the calls to CuPy, which are a graph's launch, four copies and a wait.
"""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pytest

from benchmarks.quality.streams import frames as read_frames
from benchmarks.verdicts import verdict
from rtshadow import Enhancer
from rtshadow.backends.base import FramePlan
from rtshadow.backends.cuda.backend import CudaBackend
from rtshadow.backends.cuda.graph import FrameGraph
from rtshadow.backends.cuda.memory import Buffer
from rtshadow.backends.cuda.tensorrt.builder import read_source
from rtshadow.face import mesh
from rtshadow.face.finder import Finder
from rtshadow.pipeline.geometry import Array
from train.paths import DATA

_CLIP = DATA / "video" / "desk_1080p.mp4"
_FRAMES, _WARM_UP, _ROUNDS = 50, 100, 2000
#: Half of what commit 652ec05 took on the machine of docs/performance.md.
_MOST_MS = 0.28


class _IdleGpu:
    """Stands for `cuda.runtime.Gpu`. It returns only −100, in which a detector sees no face."""

    xp = np

    def active(self, callers_stream: bool = False) -> AbstractContextManager[None]:
        return nullcontext()

    def pinned(self, nbytes: int) -> Array:
        return np.full(nbytes // 4, -100, np.float32).view(np.uint8)

    def capture(self, program: Callable[[], None]) -> Callable[[], None]:
        return self.wait

    def wait(self, *_: object) -> None:
        pass

    copy = in_parallel = release_memory = wait


class _IdleNetwork:
    def __init__(self, path: Path) -> None:
        source = read_source(path, "fp32")
        self.inputs, self.outputs = (
            [Buffer.of(np.empty(shape, np.float32)) for shape in side.values()]
            for side in (source.inputs, source.outputs)
        )

    def enqueue(self) -> None:
        pass


def _seeing(landmarks: Array) -> Callable[[FrameGraph, FramePlan[Buffer]], Any]:
    """`FrameGraph.faces` for a mesh that always sees these landmarks of the frame."""
    faces = FrameGraph.faces

    def seen(graph: FrameGraph, plan: FramePlan[Buffer]) -> Any:
        (x, y, size, angle), outputs = plan.views[0], graph._outputs.host
        turned = (landmarks - complex(x, y)) * (np.exp(-1j * angle) * mesh.SIDE / size) + mesh.SIDE * (
            0.5 + 0.5j
        )
        outputs["landmarks"][0, :, :2], outputs["score"][0] = turned.view(float).reshape(-1, 2), 10
        return faces(graph, plan)

    return seen


def test_host_work(capsys: pytest.CaptureFixture[str]) -> None:
    if not _CLIP.is_file():
        pytest.skip(f"needs {_CLIP}")
    frames, gpu = read_frames(_CLIP, _FRAMES), _IdleGpu()
    times: dict[bool, list[float]] = {False: [], True: []}
    with Enhancer(device="cpu", faces=1) as enhancer:
        buffer = enhancer.process(frames[0])
        enhancer._backend.close()
        enhancer._selector.backend = CudaBackend(enhancer._model, gpu, _IdleNetwork)  # type: ignore[arg-type]
        with (
            patch.object(FrameGraph, "faces", _seeing(enhancer.last_faces[0].landmarks[:, :2] @ (1, 1j))),
            patch.object(Finder, "detect", autospec=True, side_effect=Finder.detect) as detect,
        ):
            for index in range(_WARM_UP + _ROUNDS):
                np.copyto(buffer, (frames + frames[::-1])[index % (2 * _FRAMES)])
                detect.reset_mock()
                start = time.process_time()
                enhancer.process(buffer, out=buffer)
                if index >= _WARM_UP:
                    times[detect.called].append(1000 * (time.process_time() - start))
        assert enhancer.device == "cuda" and len(enhancer.last_faces) == 1
    with capsys.disabled():
        for searched, name in ((False, "a GPU frame"), (True, "a GPU frame with a detector pass")):
            figure, share = float(np.mean(times[searched])), len(times[searched]) / _ROUNDS
            print("\n" + verdict(f"Host CPU time for {name}, ms", figure, _MOST_MS, f"{share:.0%} of frames"))
