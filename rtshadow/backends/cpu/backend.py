"""A frame on the CPU."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from itertools import islice, pairwise
from typing import Any

from rtshadow.backends.base import FramePlan, FrameResult
from rtshadow.backends.cpu import onnxruntime, ops
from rtshadow.face import mesh
from rtshadow.face.finder import Finder
from rtshadow.models import Model
from rtshadow.person.lighting import LampState, light_people, with_history
from rtshadow.person.segmenter import Segmenter
from rtshadow.pipeline import frames
from rtshadow.pipeline.geometry import Array, Box, Picture, slices
from rtshadow.pipeline.stages import Stages, in_turn

#: The light goes on in this many strips. A person is wider below, so two halves would not take equally long.
_STRIPS = 4
#: A head of more rows than this is composited on both threads. Less work does not pay for the hand-over.
_LARGE_HEAD = 800


class CpuBackend:
    """A `Backend` on two threads. The caller's starts on the heads, and the second on all the rest."""

    name = "cpu"

    def __init__(self, model: Model) -> None:
        self.finder = Finder(onnxruntime.load, ops)
        self._pool = ThreadPoolExecutor(1, "rtshadow")
        self._run = partial(_share, self._pool)
        self._stages = Stages[Array, Picture, Box](model, ops, onnxruntime.load, mesh.PARTNERS, self._run)
        self._segmenter = Segmenter(onnxruntime.load)

    def analyse(self, picture: Picture, plan: FramePlan[Array]) -> tuple[list[Array], FrameResult[Array]]:
        return self._analyse(picture, plan, [])

    def accept(self, rgb: object, out: object) -> tuple[Picture, Array]:
        return frames.input_and_output(rgb, out)

    def enhance(self, picture: Picture, out: Array, plan: FramePlan[Array]) -> FrameResult[Array]:
        copies = [] if picture is out else [partial(frames.copy, picture[:, :], out)]
        changes, result = self._analyse(picture, plan, copies)
        for head, change in zip(plan.heads, changes, strict=True):
            _, top, _, bottom = head.box.rect(out.shape)
            edges = [top, (top + bottom) // 2, bottom] if bottom - top > _LARGE_HEAD else [top, bottom]
            self._run(
                [
                    partial(ops.composite, out[y0:y1], change, head.box.moved(0, -y0))
                    for y0, y1 in pairwise(edges)
                ]
            )
        return result._replace(lamps=[self._relight(out, with_history(lamp)) for lamp in result.lamps])

    def close(self) -> None:
        self._pool.shutdown()

    def _relight(self, out: Array, lamp: LampState) -> LampState:
        x0, top, x1, bottom = lamp.light.rect
        edges = [top + (bottom - top) * index // _STRIPS for index in range(_STRIPS + 1)]
        jobs = []
        for y0, y1 in pairwise(edges):
            history = lamp.history[:, *slices((x0, y0, x1, y1), lamp.grid.region)]
            jobs.append(partial(ops.relight, out[y0:y1, x0:x1], lamp.light.moved(-x0, -y0), history))
        self._run(jobs)
        return lamp

    def _analyse(
        self, picture: Picture, plan: FramePlan[Array], copies: Sequence[Callable[[], None]]
    ) -> tuple[list[Array], FrameResult[Array]]:
        """`analyse`, with `copies` run among its jobs."""
        stages, optional = self._stages, plan.optional_views.values()
        states = [state or stages.blank for state in plan.states]
        compared = {i: stages.compare(picture, plan.heads[i], states[i]) for i in optional}
        views = plan.needed_views({index: bool(one.skips) for index, one in compared.items()})
        groups: list[Sequence[Callable[[], Any]]] = [
            [
                partial(stages, picture, head, state, plan.enabled, compared.get(index))
                for index, (head, state) in enumerate(zip(plan.heads, states, strict=True))
            ],
            [partial(self.finder.landmarks, picture, view) for view in views.values()],
            [partial(self.finder.search, picture, plan.search)] if plan.search else [],
            copies,
            [partial(light_people, self._segmenter, picture, *lamp) for lamp in plan.lamps],
        ]
        returned = iter(self._run([job for group in groups for job in group]))
        heads, seen, searches, _, lamps = (list(islice(returned, len(group))) for group in groups)
        faces, new_faces = dict(zip(views, seen, strict=True)), searches[0] if searches else []
        result = FrameResult(faces, new_faces, [state for _, state in heads], lamps)
        return [ops.choose(*both) for both, _ in heads], result


def _share(pool: ThreadPoolExecutor, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """The jobs' results. This thread works from the front of the list, and the pool's from the back."""
    if len(jobs) < 2:
        return in_turn(jobs)
    futures = [pool.submit(job) for job in jobs[:0:-1]][::-1]
    try:
        # A future can be cancelled only if the second thread has not started on it.
        return [jobs[0]()] + [
            job() if future.cancel() else future.result()
            for job, future in zip(jobs[1:], futures, strict=True)
        ]
    except BaseException:
        # The caller's arrays must not be touched after the error reaches it.
        wait([future for future in futures if not future.cancel()])
        raise
