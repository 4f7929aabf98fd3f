"""Photographs under one hard light, against the same people under a wide light and with a fill."""

import numpy as np

from benchmarks.quality.pictures import Table, psnr, read, still
from benchmarks.quality.run import Run
from benchmarks.quality.sheets import Case, worst_sheet
from benchmarks.quality.targets import TARGETS, target
from rtshadow.knobs import Knobs

#: The photograph itself. The rest of each picture is padding.
_SCORED = np.s_[48:224, 60:212]
#: For each folder of targets: its knobs, and the gain that is wanted, in dB.
_LIGHTS = {
    "soft": (Knobs(remove=0, soften=1, fill=0), 5.5),
    "filled": (Knobs(remove=0, soften=1, fill=0.35), 11.0),
}


def measure(run: Run) -> dict[str, Table]:
    """The sheets show input, result and truth, from the lowest gain up."""
    folder, targets = run.data / "one_light", []
    for name, (knobs, wanted) in _LIGHTS.items():
        cases = []
        with run.enhancer(knobs) as enhancer:
            for path in sorted((folder / "hard").iterdir()):
                source = read(path)
                pictures = [
                    p[_SCORED] for p in (source, still(enhancer, source), read(folder / name / path.name))
                ]
                before, after = (psnr(picture, pictures[2]) for picture in pictures[:2])
                cases.append(Case(path.name, after - before, pictures))
        worst_sheet(cases, "dB", run.out / f"one-light-{name}.png", lowest=True)
        gain = float(np.mean([case.figure for case in cases]))
        targets.append(target(f"Gain on one_light/{name}, dB", gain, least=wanted))
    return {TARGETS: targets}
