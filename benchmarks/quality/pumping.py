"""A dim face under passing lights, as a stream: the lift of the face should hold still."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.quality.measures import lift
from benchmarks.quality.pictures import Table, inside
from benchmarks.quality.run import REMOVE, Run
from benchmarks.quality.sheets import Case, head, worst_sheet
from benchmarks.quality.streams import timed_frames
from rtshadow.enhancer import Enhancer
from rtshadow.errors import InputError
from rtshadow.knobs import DEFAULTS

_CLIP = "dim_room.mp4"


def measure(run: Run) -> dict[str, Table]:
    """Frames with no face are left out. The sheets show the most lifted frame of each second."""
    rows: Table = []
    for name, knobs in (("remove", REMOVE), ("defaults", DEFAULTS)):
        with run.enhancer(knobs) as enhancer:
            frames = list(_frames(enhancer, run.data / "video" / _CLIP))
        steps = [abs(b.figure - a.figure) for (_, a), (_, b) in pairwise(frames) if a and b]
        if not steps:
            raise InputError(f"no face is followed in {_CLIP}")
        seen = sorted(((int(time), case) for time, case in frames if case), key=lambda one: one[1].figure)
        worst_sheet(dict(seen).values(), "L*", run.out / f"pumping-{name}.png")
        lifts = [case.figure for _, case in seen]
        rows.append(
            {
                "knobs": name,
                "frames with a face": len(lifts),
                "mean": float(np.mean(lifts)),
                "range": float(np.ptp(lifts)),
                "step, 95th percentile": float(np.percentile(steps, 95)),
            }
        )
    return {f"Pumping: the face's change of L* in {_CLIP}": rows}


def _frames(enhancer: Enhancer, path: Path) -> Iterator[tuple[float, Case | None]]:
    """Each frame's time in seconds, and its face's change in L*, if it has a face."""
    for time, source in timed_frames(path):
        result, case = enhancer.process(source, time), None
        for face in enhancer.last_faces[:1]:
            change = lift(source, result, inside(face, source.shape))
            case = Case(f"{time:.2f} s", change, [head(source, face), head(result, face)])
        yield time, case
