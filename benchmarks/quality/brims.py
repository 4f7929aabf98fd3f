"""Real shadows from the brim of a hat: how much of the step from light to shade goes."""

import numpy as np

from benchmarks.quality.measures import step_removed
from benchmarks.quality.pictures import Table
from benchmarks.quality.run import Run
from benchmarks.quality.sheets import Case, worst_sheet
from benchmarks.quality.targets import TARGETS, target
from rtshadow.errors import InputError


def measure(run: Run) -> dict[str, Table]:
    """`remove=1` alone. A face has shading of its own, so removing much over half leaves it too flat."""
    if not run.brims:
        raise InputError("none of the portraits that training sets aside has a brim's shadow")
    cases = [
        Case(p.name, step_removed(p.source, p.result, p.labels), [p.source, p.result]) for p in run.brims
    ]
    worst_sheet(cases, "% of the step removed", run.out / "brims.png", lowest=True)
    shares, name = [case.figure for case in cases], run.named("brims")
    mean = float(np.mean(shares))
    spread = dict(zip(("least", "median", "most"), np.percentile(shares, (0, 50, 100)).tolist(), strict=True))
    return {
        f"Step removed, in %: {name}": [{"pictures": len(cases), "mean": mean, **spread}],
        TARGETS: [target(f"Step removed on {name}, %", mean, 35, 55)],
    }
