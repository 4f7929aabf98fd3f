"""Frames of people who sign, each as a photo: a hand beside the face should not decide its brightness."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.quality.measures import SWINGS, lift, swing
from benchmarks.quality.pictures import Table, inside, still
from benchmarks.quality.run import REMOVE, Run
from benchmarks.quality.sheets import Case, every_sheet, head, worst_sheet
from benchmarks.quality.streams import timed_frames
from benchmarks.quality.targets import TARGETS, target
from rtshadow.enhancer import Enhancer
from rtshadow.errors import InputError

#: One frame in this many is measured.
_EVERY = 5
#: Where a hand leaves the chin, every frame is measured. Frames count from 0.
_CLOSE_CLIP, _CLOSE_FRAMES = "sign_thanks.mkv", range(13, 22)


def measure(run: Run) -> dict[str, Table]:
    """`remove=1` alone for the swing. The sheets show the head only."""
    rows: Table = []
    swings: list[Case] = []
    with run.enhancer(REMOVE) as enhancer:
        for path in sorted((run.data / "video").glob("sign_*.mkv")):
            cases = list(_swings(enhancer, path))
            over, largest = sum(c.figure > SWINGS for c in cases), max((c.figure for c in cases), default=0.0)
            rows.append({"clip": path.name, "frames": len(cases), "over 3 L*": over, "largest": largest})
            swings += cases
        removed = _lifts(enhancer, run.data / "video" / _CLOSE_CLIP)
    with run.enhancer() as enhancer:
        by_default = _lifts(enhancer, run.data / "video" / _CLOSE_CLIP)
    if not swings:
        raise InputError(f"no face in the sign clips of {run.data / 'video'}")
    worst_sheet(swings, "L* of swing", run.out / "signs-swing.png")
    every_sheet(by_default, "L*", run.out / "signs-frames.png")
    swinging = sum(case.figure > SWINGS for case in swings)
    return {
        "Swing in the sign clips": rows,
        f"Change of the face's L* in {_CLOSE_CLIP}, by frame": [
            {"knobs": knobs} | {case.name: case.figure for case in cases}
            for knobs, cases in (("remove", removed), ("defaults", by_default))
        ],
        TARGETS: [target(f"Swing over 3 L*, of {len(swings)} sign frames", swinging, most=0)],
    }


def _swings(enhancer: Enhancer, path: Path) -> Iterator[Case]:
    """Of the sampled frames in which a face is found."""
    for index, (_, source) in enumerate(timed_frames(path)):
        if index % _EVERY and not (path.name == _CLOSE_CLIP and index in _CLOSE_FRAMES):
            continue
        result = still(enhancer, source)
        for face in enhancer.last_faces[:1]:
            size, pictures = swing(source, result, inside(face, source.shape), partial(still, enhancer))
            yield Case(f"{path.name}, frame {index}", size, [head(picture, face) for picture in pictures])


def _lifts(enhancer: Enhancer, path: Path) -> list[Case]:
    """The face's change in L* in each of the close frames, by the frame's number."""
    cases = []
    for index, (_, source) in enumerate(timed_frames(path)):
        if index in _CLOSE_FRAMES:
            result = still(enhancer, source)
            for face in enhancer.last_faces[:1]:
                change = lift(source, result, inside(face, source.shape))
                cases.append(Case(str(index), change, [head(source, face), head(result, face)]))
    return cases
