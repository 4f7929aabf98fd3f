"""Cups and microphones in front of evenly lit faces: neither the thing nor the skin should change."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.quality import props
from benchmarks.quality.measures import lift
from benchmarks.quality.photos import Photo
from benchmarks.quality.pictures import Table, still
from benchmarks.quality.run import Run
from benchmarks.quality.selection import DARK_SKIN, dark_skinned
from benchmarks.quality.sheets import Case, worst_sheet
from benchmarks.quality.targets import TARGETS, target
from rtshadow.enhancer import Enhancer

_SHAPES = {"cup": props.cup, "microphone": props.microphone}
#: The range of a thing's grey level.
_LEVELS = {"dark": (18, 50), "light": (230, 255)}


class _Trial(NamedTuple):
    tone: str
    shape: str
    dark_skin: bool
    found: bool
    #: How far the thing's mean L* moves.
    thing: Case
    #: How far the skin's mean L* is from its result without the thing, which is the last picture.
    skin: Case


def measure(run: Run) -> dict[str, Table]:
    """At the default knobs, on portraits that training never sees."""
    rng = np.random.default_rng(0)
    with run.enhancer() as enhancer:
        trials = [trial for photo in run.evenly_lit for trial in _trials(enhancer, photo, rng)]
    worst_sheet((trial.thing for trial in trials), "L*", run.out / "things-thing.png")
    worst_sheet((trial.skin for trial in trials), "L*", run.out / "things-skin.png")
    everyone, dark = _by_thing(trials), _by_thing([trial for trial in trials if trial.dark_skin])
    targets = []
    for tone in _LEVELS:
        moved = _share([trial.thing.figure > 5 for trial in trials if trial.tone == tone])
        targets.append(target(f"Thing moves over 5 L*, % of {tone} ones", moved, most=3))
    for name, rows in (("Skin", everyone), ("Dark skin", dark)):
        moved = max(float(row["skin over 3 L*, %"]) for row in rows)
        targets.append(target(f"{name} moves over 3 L*, % with the worst thing", moved, most=2))
    return {
        "Things in front": everyone,
        f"The same on dark skin, of L* under {DARK_SKIN}": dark,
        TARGETS: targets,
    }


def _trials(enhancer: Enhancer, photo: Photo, rng: np.random.Generator) -> Iterator[_Trial]:
    assert photo.face
    without, dark_skin = still(enhancer, photo.source), dark_skinned(photo)
    for tone, levels in _LEVELS.items():
        for shape, draw in _SHAPES.items():
            source, cover = props.hold(photo.source, photo.face, draw, rng.uniform(*levels), rng)
            result, name = still(enhancer, source), f"{photo.name}, {tone} {shape}"
            thing = Case(name, abs(lift(source, result, cover > 0.99)), [source, result])
            skin = Case(
                name, abs(lift(without, result, photo.skin & (cover == 0))), [source, result, without]
            )
            yield _Trial(tone, shape, dark_skin, bool(enhancer.last_faces), thing, skin)


def _by_thing(trials: list[_Trial]) -> Table:
    rows: Table = []
    for kind in ((tone, shape) for tone in _LEVELS for shape in _SHAPES):
        chosen = [trial for trial in trials if (trial.tone, trial.shape) == kind]
        things, skins = [trial.thing.figure for trial in chosen], [trial.skin.figure for trial in chosen]
        rows.append(
            {
                "thing": " ".join(kind),
                "faces": len(chosen),
                "found, %": _share([trial.found for trial in chosen]),
                "thing over 5 L*, %": _share([moved > 5 for moved in things]),
                "thing, most": max(things, default=np.nan),
                "skin over 3 L*, %": _share([moved > 3 for moved in skins]),
                "skin, most": max(skins, default=np.nan),
            }
        )
    return rows


def _share(flags: list[bool]) -> float:
    """In percent."""
    return 100 * sum(flags) / len(flags) if flags else np.nan
