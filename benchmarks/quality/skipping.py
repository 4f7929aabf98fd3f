"""Whether skipped work shows: each clip beside a run that skips nothing, and a shadow that arrives."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.quality.pictures import Table
from benchmarks.quality.run import Run
from benchmarks.quality.shadows import band
from benchmarks.quality.streams import timed_frames
from benchmarks.quality.targets import TARGETS, target
from rtshadow.enhancer import Enhancer
from rtshadow.face.changes import ChangeWatch
from rtshadow.pipeline import state
from rtshadow.pipeline.geometry import Array

#: The least PSNR, in dB, of the changed pixels beside a run that skips nothing.
UNSEEN = 42
#: The frames in which a shadow is drawn. No two are at the same point of the cycle of skipped frames.
_ARRIVALS = (20, 41, 62)


@contextmanager
def skipping_nothing() -> Iterator[None]:
    """Within this, an enhancer on the CPU runs every network whenever it is due."""
    with (
        patch.multiple(state, MAX_SKIPS=0, MAX_REUSES=0),
        patch.object(ChangeWatch, "is_needed", lambda *_: True),
    ):
        yield


def compare(
    enhancer: Enhancer, thorough: Enhancer, clip: Iterable[tuple[float, Array]]
) -> Iterator[tuple[float, int]]:
    """For each frame: the squared error of skipping, and the count of the values that it is summed over.

    Those are the values of the pixels that either enhancer changes. `thorough` skips nothing.
    """
    for seconds, frame in clip:
        result = enhancer.process(frame, seconds)
        with skipping_nothing():
            expected = thorough.process(frame, seconds)
        changes = (result != frame) | (expected != frame)
        changed = np.count_nonzero(changes[..., 0] | changes[..., 1] | changes[..., 2])
        yield cv2.norm(result, expected, cv2.NORM_L2SQR), 3 * int(changed)


def decibels(error: float, count: float) -> float:
    """The PSNR for a result of `compare`, or for a sum of them. It is at most 99."""
    return min(float(10 * np.log10(255**2 * count / error)), 99.0) if error else 99.0


def with_shadows(
    enhancer: Enhancer, clip: Iterable[tuple[float, Array]], arrivals: Iterable[int]
) -> Iterator[tuple[float, Array]]:
    """The clip, with a shadow in some single frames on the face that `enhancer` last saw."""
    for index, (seconds, frame) in enumerate(clip):
        due = index in arrivals and enhancer.last_faces
        yield seconds, band(frame, enhancer.last_faces[0].box, 0.1) if due else frame


def measure(run: Run) -> dict[str, Table]:
    rows: Table = []
    wholes, arrivals = [], []
    for path in sorted((run.data / "video").iterdir()):
        with Enhancer(model=run.model, device="cpu") as one, Enhancer(model=run.model, device="cpu") as other:
            errors = list(compare(one, other, timed_frames(path)))
            one.reset()
            other.reset()
            clip = with_shadows(one, islice(timed_frames(path), max(_ARRIVALS) + 1), _ARRIVALS)
            shadowed = [error for index, error in enumerate(compare(one, other, clip)) if index in _ARRIVALS]
        wholes.append(decibels(*np.sum(errors, 0)))
        arrivals.append(min(decibels(*error) for error in shadowed))
        rows.append(
            {
                "clip": path.name,
                "whole clip, dB": wholes[-1],
                "worst frame": min(decibels(*error) for error in errors),
                "frame in which a shadow arrives": arrivals[-1],
            }
        )
    return {
        "Changed pixels beside a run that skips nothing": rows,
        TARGETS: [
            target("Skipped work in the worst clip, dB", min(wholes), least=UNSEEN),
            target("The same in the frame in which a shadow arrives, dB", min(arrivals), least=UNSEEN),
        ],
    }
