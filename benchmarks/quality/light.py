"""`brighten` on portraits: the body's share of the light, spill on the background, clipping and hue.

The person's outline is the segmenter's, on the undimmed picture. It is the network that the product uses, so
the figures cannot show what it mistakes in both pictures: look at the sheets.
"""

from collections import defaultdict

import cv2
import numpy as np

from benchmarks.quality.measures import lift, lightness
from benchmarks.quality.pictures import Table, inside, lab, read, resized, still
from benchmarks.quality.run import Run
from benchmarks.quality.sheets import Case, worst_sheet
from benchmarks.quality.targets import TARGETS, target
from rtshadow.face.mesh import Face
from rtshadow.knobs import Knobs
from rtshadow.pipeline.geometry import Array
from train.data.person import Segmenter

#: A dim picture has this share of the values, and is lit with these knobs.
_DIM, _LIT = 0.55, Knobs(brighten=1.5)
#: A pixel is clipped if a channel reaches this.
_CLIPPED = 250
_BODY, _SPILL, _WINDOW, _CLIPPING, _HUE = (
    "body's lift over the face's, %",
    "background 15 to 50 px away, L*",
    "the same before a window, L*",
    "more of the face clipped, %",
    "turn of the face's hue, degrees",
)


def measure(run: Run) -> dict[str, Table]:
    cases: dict[str, list[Case]] = defaultdict(list)
    with run.enhancer() as enhancer:
        for path in sorted((run.data / "large").glob("*.jpg")):
            source = read(path)
            enhancer.knobs = Knobs(brighten=2)
            bright = still(enhancer, source)
            if not enhancer.last_faces:
                continue
            face, person = enhancer.last_faces[0], person_in(source)
            hull, enhancer.knobs = inside(face, source.shape), _LIT
            dim = cv2.convertScaleAbs(source, alpha=_DIM)
            backlit = _before_a_window(dim, person)
            lit, against = still(enhancer, dim), still(enhancer, backlit)
            for name, figure, pictures in (
                (_BODY, _body_share(dim, lit, face, person), [dim, lit]),
                (_SPILL, _spill(dim, lit, person), [dim, lit]),
                (_WINDOW, _spill(backlit, against, person), [backlit, against]),
                (_CLIPPING, _clipped(bright[hull]) - _clipped(source[hull]), [source, bright]),
                (_HUE, _turn(source, bright, hull), [source, bright]),
            ):
                if not np.isnan(figure):
                    cases[name].append(Case(path.name, figure, pictures))
    rows: Table = []
    for (name, group), file in zip(
        cases.items(), ("body", "spill", "window", "clipping", "hue"), strict=True
    ):
        worst_sheet(group, name, run.out / f"light-{file}.png", lowest=name == _BODY)
        figures = [case.figure for case in group]
        worst = min(figures) if name == _BODY else max(figures)
        rows.append(
            {"measure": name, "pictures": len(group), "mean": float(np.mean(figures)), "worst": worst}
        )
    means = {row["measure"]: float(row["mean"]) for row in rows}
    return {
        "brighten=1.5 on dimmed portraits, and brighten=2 on them as they are": rows,
        TARGETS: [
            target(f"brighten=1.5: {_BODY}", means[_BODY], least=70),
            target(f"brighten=1.5: {_SPILL}", means[_SPILL], most=1.5),
            target(f"brighten=2: {_CLIPPING}", means[_CLIPPING], most=1),
        ],
    }


def person_in(picture: Array) -> Array:
    """The probability of a person at each pixel."""
    square = resized(picture, (256, 256))
    return resized(Segmenter()(square, np.array([0, 0, 256, 256])), picture.shape, cv2.INTER_LINEAR)


def _before_a_window(picture: Array, person: Array) -> Array:
    """The person, darker still, before a pale sky."""
    cover = (4 * person[..., None] - 1.5).clip(0, 1)
    return (0.7 * picture * cover + np.array([205, 218, 232]) * (1 - cover)).round().astype(np.uint8)


def _distance(mask: Array) -> Array:
    """From each pixel to the nearest that is not in the mask."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)


def _body_share(source: Array, result: Array, face: Face, person: Array) -> float:
    """Each lift is relative to its L* + 16. The body is the person below the chin, less a rim."""
    body = _distance(person > 0.5) > 10
    body[: round(face.box.y + 0.6 * face.box.size)] = False
    if body.mean() < 0.01:
        return np.nan
    of_body, of_face = (
        lift(source, result, part) / (lightness(source, part) + 16)
        for part in (body, inside(face, body.shape))
    )
    return 100 * of_body / of_face


def _spill(source: Array, result: Array, person: Array) -> float:
    """The 98th percentile of the change in L*."""
    away = _distance(person <= 0.5)
    ring = (away >= 15) & (away <= 50)
    change = lab(result[None, ring])[..., 0] - lab(source[None, ring])[..., 0]
    return float(np.percentile(np.abs(change), 98))


def _clipped(pixels: Array) -> float:
    return 100 * float(np.mean(pixels.max(1) >= _CLIPPED))


def _turn(source: Array, result: Array, hull: Array) -> float:
    """The change in the angle of the mean a* and b*. NaN for a face with next to no colour."""
    before, after = (complex(*lab(one[None, hull])[0, :, 1:].mean(0)) for one in (source, result))
    return abs(float(np.angle(after / before, deg=True))) if abs(before) > 5 else np.nan
