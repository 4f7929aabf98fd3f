"""Real photographs with and without a cast shadow."""

from pathlib import Path

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from benchmarks.quality.pictures import REMOVE_ONLY, Table, inside, lab, psnr, read, sheet, still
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
    """`remove=1` alone on a folder of pairs. The sheet shows input, result and truth, least gain first."""
    pairs, rows, triples = pair_folder.listing(folder), [], []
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
            triples.append([shadow, result, clean])
    gains, people = np.array([row["gain"] for row in rows]), np.array([pair.subject or "?" for pair in pairs])
    sheet([triples[i] for i in gains.argsort()], 3, out / "pairs.jpg")

    def summary(person: str, chosen: Array) -> dict[str, str | float]:
        columns = {name: np.array([row[name] for row in rows])[chosen] for name in rows[0]}
        worst = columns.pop("shadow-free PSNR").min()
        means = {name: float(np.nanmean(values)) for name, values in columns.items()}
        counts = {"pairs": str(chosen.sum()), "worse by 0.2 dB": str((gains[chosen] < -0.2).sum())}
        return {"person": person, **means, **counts, "worst shadow-free PSNR": worst}

    return {
        "By pair": [
            {"file": p.shadow.name, "person": p.subject, **row} for p, row in zip(pairs, rows, strict=True)
        ],
        "By person": [*(summary(p, people == p) for p in sorted(set(people))), summary("all", people != "")],
    }
