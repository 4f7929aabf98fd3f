"""Black-and-white pictures stored as RGB: no value of the knobs should give them colour."""

from collections.abc import Iterator
from dataclasses import asdict, astuple

import cv2
import numpy as np

from benchmarks.quality.measures import colour, lift
from benchmarks.quality.photos import Photo
from benchmarks.quality.pictures import Table, inside, still
from benchmarks.quality.run import Run
from benchmarks.quality.shadows import band
from benchmarks.quality.sheets import Case, worst_sheet
from benchmarks.quality.targets import TARGETS, target
from rtshadow.enhancer import Enhancer
from rtshadow.knobs import DEFAULTS, Knobs
from rtshadow.pipeline.geometry import Array

_KNOBS = [
    DEFAULTS,
    Knobs(1, 0, 0, 0),
    Knobs(0, 1, 0, 0),
    Knobs(0, 0, 1, 0),
    Knobs(0, 0, 0, 2),
    Knobs(0.5, 0.5, 0.35, 0.5),
    Knobs(1, 1, 1, 2),
]
#: The photo in `large` that was taken in black and white.
_REAL = "002.jpg"
#: Frames of a stream, over which a band of shade crosses the face.
_FRAMES = 8


def measure(run: Run) -> dict[str, Table]:
    """Portraits turned grey, with and without a drawn shadow, as photos and as streams."""
    photos = [*run.evenly_lit[::16], *run.brims[:3]]
    real = [] if run.set_aside else run.photos("large", lambda path: path.name == _REAL)
    plain, shadowed, streams = {}, {}, {}
    for photo in photos + real:
        plain[photo.name] = _grey(photo.source)
        if photo.face:
            offsets = np.linspace(-0.4, 0.4, _FRAMES)
            shadowed[photo.name] = _grey(band(photo.source, photo.face.box, 0.1))
            if photo in photos[:2] + real:
                streams[photo.name] = [_grey(band(photo.source, photo.face.box, at)) for at in offsets]
    rows: Table = []
    worst = []
    with run.enhancer() as enhancer:
        for enhancer.knobs in _KNOBS:
            kinds = {
                "as they are": _as_photos(enhancer, plain),
                "shadowed": _as_photos(enhancer, shadowed),
                "as a stream": _as_streams(enhancer, streams),
            }
            most = {kind: max(cases, key=lambda case: case.figure) for kind, cases in kinds.items()}
            rows.append(asdict(enhancer.knobs) | {kind: case.figure for kind, case in most.items()})
            worst += [c._replace(name=f"{c.name}, knobs {astuple(enhancer.knobs)}") for c in most.values()]
        enhancer.knobs = DEFAULTS
        paled = [row for photo in real for row in _paleness(enhancer, photo)]
    worst_sheet(worst, "levels", run.out / "grey.png")
    return {
        f"The most colour added to {len(plain)} grey pictures, in levels": rows,
        **({"A photo taken in black and white, at the defaults": paled} if paled else {}),
        TARGETS: [target("Colour added to a grey picture, levels", max(c.figure for c in worst), most=1)],
    }


def _grey(rgb: Array) -> Array:
    return cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def _as_photos(enhancer: Enhancer, pictures: dict[str, Array]) -> Iterator[Case]:
    for name, source in pictures.items():
        result = still(enhancer, source)
        yield Case(name, colour(result), [source, result])


def _as_streams(enhancer: Enhancer, streams: dict[str, list[Array]]) -> Iterator[Case]:
    for name, frames in streams.items():
        enhancer.reset()
        for index, source in enumerate(frames):
            result = enhancer.process(source)
            yield Case(f"{name}, frame {index}", colour(result), [source, result])


def _paleness(enhancer: Enhancer, photo: Photo) -> Table:
    """How much lighter the face gets: one row, or none if there is no face."""
    if not photo.face:
        return []
    change = lift(photo.source, still(enhancer, photo.source), inside(photo.face, photo.source.shape))
    return [{"file": photo.name, "change of the face's L*": change}]
