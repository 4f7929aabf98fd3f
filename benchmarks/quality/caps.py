"""Drawn dark caps: the brim's shadow should go, and the cap should stay."""

import numpy as np

from benchmarks.quality.measures import HARMED, harm
from benchmarks.quality.photos import Photo
from benchmarks.quality.pictures import Table, psnr, read
from benchmarks.quality.run import REMOVE, Run
from benchmarks.quality.sheets import Case, worst_sheet
from benchmarks.quality.targets import TARGETS, target
from train.data import pair_folder


def measure(run: Run) -> dict[str, Table]:
    """`remove=1` alone. The gain is in PSNR, on the pixels labelled face. Its sheet adds the truth."""
    folder, harms, gains = run.data / "caps", [], []
    with run.enhancer(REMOVE) as enhancer:
        for pair in pair_folder.listing(folder):
            photo, clean = Photo.enhanced(enhancer, folder, pair.shadow), read(pair.clean)
            source, result, skin = photo.source, photo.result, photo.skin
            gain = psnr(result[skin], clean[skin]) - psnr(source[skin], clean[skin])
            harms.append(Case(photo.name, harm(source, result, photo.labels), [source, result]))
            gains.append(Case(photo.name, gain, [source, result, clean]))
    worst_sheet(harms, "% harmed", run.out / "caps-harmed.png")
    worst_sheet(gains, "dB", run.out / "caps-gain.png", lowest=True)
    shares, gain = np.array([c.figure for c in harms]), float(np.mean([c.figure for c in gains]))
    harmed = int((shares > HARMED).sum())
    return {
        "Caps": [{"pairs": len(harms), "harmed": harmed, "mean % harmed": shares.mean(), "gain": gain}],
        TARGETS: [
            target(f"Harmed, of {len(harms)} in caps", harmed, most=2),
            target("Gain on the face in caps, dB", round(gain, 1), least=10.2),
        ],
    }
