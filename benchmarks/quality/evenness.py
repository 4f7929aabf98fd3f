"""Whether the defaults leave evenly lit faces as light as they were, dark skin and other skin alike."""

import numpy as np

from benchmarks.quality.measures import lift
from benchmarks.quality.pictures import Table, inside, still
from benchmarks.quality.run import Run
from benchmarks.quality.selection import dark_skinned
from benchmarks.quality.sheets import Case, worst_sheet
from benchmarks.quality.targets import TARGETS, target


def measure(run: Run) -> dict[str, Table]:
    cases: dict[str, list[Case]] = {"dark": [], "other": []}
    with run.enhancer() as enhancer:
        for photo in run.evenly_lit:
            assert photo.face
            result = still(enhancer, photo.source)
            shift = lift(photo.source, result, inside(photo.face, result.shape))
            cases["dark" if dark_skinned(photo) else "other"].append(
                Case(photo.name, shift, [photo.source, result])
            )
    worst_sheet(cases["dark"] + cases["other"], "L*", run.out / "evenness.png")
    means = {skin: float(np.mean([case.figure for case in group])) for skin, group in cases.items()}
    name = "Mean L* shift of evenly lit faces"
    return {
        TARGETS: [
            *(target(f"{name}, {len(cases[skin])} with {skin} skin", means[skin], -1, 1) for skin in means),
            target(f"{name}, the gap between the two", abs(means["dark"] - means["other"]), most=0.3),
        ]
    }
