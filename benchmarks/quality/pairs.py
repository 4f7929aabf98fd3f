"""Real photographs with and without a cast shadow."""

from pathlib import Path

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from benchmarks.quality.pictures import REMOVE_ONLY, Table, inside, lab, psnr, read, still
from benchmarks.quality.sheets import Case, every_sheet, worst_sheet
from benchmarks.quality.targets import SHADOW_FREE, TARGETS, target
from rtshadow.enhancer import Enhancer
from rtshadow.errors import InputError
from rtshadow.pipeline.geometry import Array
from train.data import pair_folder


def tint(shadow: Array, result: Array, clean: Array) -> float:
    """Mean a*b* distance to the truth where the shadow took over 12 L*, both blurred by σ = 2 px."""
    before, after, truth = (cv2.GaussianBlur(lab(picture), (0, 0), 2) for picture in (shadow, result, clean))
    lifted = truth[..., 0] - before[..., 0] > 12
    return float(np.linalg.norm((after - truth)[lifted, 1:], axis=-1).mean()) if lifted.any() else np.nan


def measure(folder: Path, model: str, out: Path) -> dict[str, Table]:
    """`remove=1` alone on a folder of pairs. The sheets show input, result and truth, worst first."""
    pairs, rows, by_gain, by_tint, shadow_free = pair_folder.listing(folder), [], [], [], []
    with Enhancer(model=model, **REMOVE_ONLY) as enhancer:  # type: ignore[arg-type]
        for pair in pairs:
            shadow, clean = read(pair.shadow), read(pair.clean)
            if shadow.shape != clean.shape:
                raise InputError(f"{pair.shadow} and {pair.clean} differ in size")
            result, untouched = still(enhancer, shadow), still(enhancer, clean)
            face = inside(enhancer.last_faces[0], clean.shape) if enhancer.last_faces else np.s_[:]
            rows.append(
                {
                    "PSNR before": psnr(shadow, clean),
                    "PSNR": psnr(result, clean),
                    "gain": psnr(result, clean) - psnr(shadow, clean),
                    "SSIM before": structural_similarity(shadow, clean, channel_axis=-1),
                    "SSIM": structural_similarity(result, clean, channel_axis=-1),
                    "MSE": 10 ** (-psnr(result, clean) / 10),
                    "tint": tint(shadow, result, clean),
                    "shadow-free PSNR": psnr(untouched[face], clean[face]),
                }
            )
            name, row = pair.shadow.name, rows[-1]
            by_gain.append(Case(name, row["gain"], [shadow, result, clean]))
            by_tint.append(Case(name, np.nan_to_num(row["tint"]), [shadow, result, clean]))
            shadow_free.append(Case(name, row["shadow-free PSNR"], [clean, untouched]))
    gains, people = np.array([row["gain"] for row in rows]), np.array([pair.subject or "?" for pair in pairs])
    every_sheet(sorted(by_gain, key=lambda case: case.figure), "dB", out / "pairs-gain.png", 14)
    worst_sheet(by_tint, "tint", out / "pairs-tint.png")
    worst_sheet(shadow_free, "dB", out / "pairs-shadow-free.png", lowest=True)

    def summary(person: str, chosen: Array) -> dict[str, str | float]:
        columns = {name: np.array([row[name] for row in rows])[chosen] for name in rows[0]}
        worst = columns.pop("shadow-free PSNR").min()
        means = {name: float(np.nanmean(values)) for name, values in columns.items()}
        counts = {"pairs": str(chosen.sum()), "worse by 0.2 dB": str((gains[chosen] < -0.2).sum())}
        return {"person": person, **means, **counts, "worst shadow-free PSNR": worst}

    everyone = summary("all", people != "")
    return {
        "By pair": [
            {"file": p.shadow.name, "person": p.subject, **row} for p, row in zip(pairs, rows, strict=True)
        ],
        "By person": [*(summary(p, people == p) for p in sorted(set(people))), everyone],
        TARGETS: [
            target(f"Gain on {len(pairs)} real pairs, dB", float(everyone["gain"]), least=6),
            target("Real pairs made worse by 0.2 dB", int(everyone["worse by 0.2 dB"]), most=0),
            target("Tint on the real pairs", float(everyone["tint"]), most=4.8),
            target(
                "Worst shadow-free face of the pairs, dB",
                float(everyone["worst shadow-free PSNR"]),
                least=SHADOW_FREE,
            ),
        ],
    }
