"""A frame on the CPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from rtshadow.backends.base import FramePlan, FrameResult, Head
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.backends.cpu.held import Held
from rtshadow.correction import Correction
from rtshadow.face.finder import Finder
from rtshadow.models import Model
from rtshadow.pipeline import frames
from rtshadow.pipeline.geometry import Array, Picture
from rtshadow.pipeline.stages import Stages, StageSettings

_T = TypeVar("_T")


class CpuBackend:
    """The calling thread starts on the shadow networks, and a second one on all the rest."""

    name = "cpu"

    def __init__(self, model: Model) -> None:
        self.finder = Finder(onnxruntime.load, cpu)
        self._model = model
        self._stages = Stages(model, cpu, onnxruntime.load, np.asarray)
        self._pool = ThreadPoolExecutor(1, "rtshadow")

    def accept(self, rgb: Any, out: Any) -> tuple[Picture, Array]:
        frames.check(rgb, out)
        return frames.separate(rgb, out)

    def memory(self) -> tuple[Array, Held]:
        return np.zeros((7, self._model.size, self._model.size), np.float32), Held()

    def run(
        self, picture: Any, out: Array | None, work: FramePlan, meanwhile: Callable[[], None]
    ) -> FrameResult:
        jobs: list[Callable[[], Any]] = [
            *(partial(self._correction, picture, head, work.settings) for head in work.heads),
            *(partial(self.finder.landmarks, picture, view) for view in work.views),
            meanwhile,
        ]
        if out is not None:
            jobs.append(partial(frames.copy, picture, out))
        results = self._share(jobs)
        corrections, faces = results[: len(work.heads)], results[len(work.heads) :][: len(work.views)]
        if out is None:
            return FrameResult(faces, corrections)
        for correction in corrections:
            _, top, _, bottom = correction.rect
            halves = pairwise([top, (top + bottom) // 2, bottom])
            self._share([partial(correction.apply, out[start:stop], (0, start)) for start, stop in halves])
        return FrameResult(faces, [])

    def _share(self, jobs: Sequence[Callable[[], _T]]) -> list[_T]:
        """The jobs' results. This thread works from the front, and the second, once free, from the back."""
        offered = [self._pool.submit(job) for job in jobs[:0:-1]][::-1]
        try:
            return [jobs[0]()] + [
                job() if f.cancel() else f.result() for job, f in zip(jobs[1:], offered, strict=True)
            ]
        except BaseException:
            # The caller's arrays must not be touched after the error reaches it.
            wait([future for future in offered if not future.cancel()])
            raise

    def _correction(self, picture: Picture, head: Head, settings: StageSettings) -> Correction:
        steadied, held = head.memory
        image, change = self._stages(picture, head.box, head.points, settings.times(head.strength), held)
        cpu.steady(steadied, change, image, head.rate)
        return Correction(head.box, steadied[:6] * head.weight, head.box.rect(picture.shape))

    def close(self) -> None:
        self._pool.shutdown()
