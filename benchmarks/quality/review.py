"""Numbered sheets of real photos at the default knobs, to count by eye as better, same or worse."""

import numpy as np

from benchmarks.quality.photos import Photo
from benchmarks.quality.pictures import Table, lab, resized
from benchmarks.quality.run import Run
from benchmarks.quality.sheets import Case, every_sheet, head
from rtshadow.enhancer import Enhancer
from rtshadow.knobs import DEFAULTS

_MOST_CHANGED = 50
#: A picture with a side of more pixels is cut to the head and shrunk to this, so that 18 pairs fit a sheet.
_LARGEST = 312


def measure(run: Run) -> dict[str, Table]:
    """A picture's change is its mean distance in L*a*b* from the input, over what the sheet shows."""
    with run.enhancer() as enhancer:
        wild = sorted(_again(enhancer, run.wild), key=lambda case: -case.figure)
        sets = {"wild": wild[:_MOST_CHANGED], "brims": _again(enhancer, run.brims)}
    if not run.set_aside:
        sets |= {name: list(map(_case, run.photos(name, knobs=DEFAULTS))) for name in ("harsh", "large")}
    rows: Table = []
    for name, cases in sets.items():
        numbered = [case._replace(name=f"#{number} {case.name}") for number, case in enumerate(cases, 1)]
        sheets = every_sheet(numbered, "change", run.out / f"review-{name}.png")
        change = float(np.mean([case.figure for case in cases]))
        rows.append({"set": run.named(name), "pictures": len(cases), "sheets": sheets, "mean change": change})
    return {"Sheets to review": rows}


def _again(enhancer: Enhancer, photos: list[Photo]) -> list[Case]:
    return [_case(Photo.enhanced(enhancer, photo.folder, photo.path)) for photo in photos]


def _case(photo: Photo) -> Case:
    pictures = [photo.source, photo.result]
    if max(photo.source.shape) > _LARGEST:
        pictures = [head(picture, photo.face) if photo.face else picture for picture in pictures]
        scale = min(_LARGEST / max(pictures[0].shape), 1)
        pictures = [resized(p, (round(p.shape[0] * scale), round(p.shape[1] * scale))) for p in pictures]
    source, result = map(lab, pictures)
    return Case(photo.name, float(np.linalg.norm(result - source, axis=-1).mean()), pictures)
