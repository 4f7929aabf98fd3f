"""Everyday faces: whether anything but the face changes, and whether the result is steady."""

from functools import partial

from benchmarks.quality.measures import HARMED, SWINGS, harm, swing
from benchmarks.quality.pictures import Table, still
from benchmarks.quality.run import REMOVE, Run
from benchmarks.quality.sheets import Case, worst_sheet
from benchmarks.quality.targets import TARGETS, target

#: The targets are counts among this many pictures. For another number, they are scaled.
_PICTURES = 560


def measure(run: Run) -> dict[str, Table]:
    """`remove=1` alone. The sheet of swings shows the input, then the least and the most lifted copy."""
    harms = [Case(p.name, harm(p.source, p.result, p.labels), [p.source, p.result]) for p in run.wild]
    with run.enhancer(REMOVE) as enhancer:
        enhance = partial(still, enhancer)
        swings = []
        for photo in run.wild:
            size, pictures = swing(photo.source, photo.result, photo.skin, enhance)
            swings.append(Case(photo.name, size, pictures))
    worst_sheet(harms, "% harmed", run.out / "wild-harmed.png")
    worst_sheet(swings, "L* of swing", run.out / "wild-swing.png")
    harmed, swinging = sum(c.figure > HARMED for c in harms), sum(c.figure > SWINGS for c in swings)
    name, count = run.named("wild"), len(run.wild)
    return {
        f"Everyday faces: {name}": [
            {
                "pictures": count,
                "face found": sum(photo.face is not None for photo in run.wild),
                "harmed": harmed,
                "mean % harmed": sum(case.figure for case in harms) / count,
                "swing over 3 L*": swinging,
                "mean swing": sum(case.figure for case in swings) / count,
                "largest swing": max(case.figure for case in swings),
            }
        ],
        TARGETS: [
            target(f"Harmed, of {count} in {name}", harmed, most=3 * count / _PICTURES),
            target(f"Swing over 3 L*, of {count} in {name}", swinging, most=count / _PICTURES),
        ],
    }
