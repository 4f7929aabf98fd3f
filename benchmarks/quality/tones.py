"""Whether every skin tone is treated alike, on portraits that training never sees."""

from pathlib import Path

import numpy as np

from benchmarks.quality.pictures import REMOVE_ONLY, Table, inside, lab, psnr, read, sheet, still
from benchmarks.quality.shadows import band, expose
from rtshadow.enhancer import Enhancer
from train.data.store import held_out

#: The folders of portraits that need little or no help.
_SETS = {"london": "Studio", "canada": "Studio", "congress": "Studio", "faker": "Generated, softly side-lit"}


def measure(data: Path, model: str, out: Path) -> dict[str, Table]:
    paths = [path for path in sorted((data / "faces").glob("*/*.jpg")) if held_out(path)]
    rng = np.random.default_rng(0)
    every, examples = [], []
    even: dict[str, list[dict[str, float]]] = {name: [] for name in _SETS.values()}
    with Enhancer(model=model, **REMOVE_ONLY) as remover, Enhancer(model=model) as default:  # type: ignore[arg-type]
        for path in paths:
            clean = read(path)
            untouched = still(remover, clean)
            if not remover.last_faces:
                continue
            face = remover.last_faces[0]
            mask = inside(face, clean.shape)
            lightness = float(lab(clean)[mask, 0].mean())
            row = {"L*": lightness, "contrast": float(lab(clean)[mask, 0].std()) / lightness}
            shadowed = band(clean, face.box, rng.uniform(-0.25, 0.25), rng.uniform(0, np.pi))
            for name, gain in (("", 1.0), (", −3 stops", 1 / 8)):
                source, truth = expose(shadowed, gain), expose(clean, gain)
                result = still(remover, source)
                row[f"found %{name}"] = 100.0 * bool(remover.last_faces)
                row[f"PSNR{name}"] = psnr(result[mask], truth[mask])
                row[f"gain{name}"] = row[f"PSNR{name}"] - psnr(source[mask], truth[mask])
            every.append(row)
            if path.parent.name in _SETS:
                result = still(default, clean)
                shift = float(lab(result)[mask, 0].mean()) - lightness
                even[_SETS[path.parent.name]].append(
                    {
                        "L*": lightness,
                        "L* shift": shift,
                        "shadow-free PSNR": psnr(untouched[mask], clean[mask]),
                    }
                )
                examples.append((shift, [clean, result]))
    sheet([pair for _, pair in sorted(examples, key=lambda one: -one[0])[:16]], 4, out / "tones.jpg")
    worst: Table = [
        {
            "portraits": name,
            "largest L* shift": max(abs(row["L* shift"]) for row in rows),
            "worst shadow-free PSNR": min(row["shadow-free PSNR"] for row in rows),
        }
        for name, rows in even.items()
    ]
    return {
        "A drawn shadow, remove=1 alone, by fifth of the face's lightness": _fifths(every),
        **{
            f"{name}: shift at the defaults, PSNR with remove=1": _fifths(rows) for name, rows in even.items()
        },
        "The worst face": worst,
    }


def _fifths(rows: list[dict[str, float]]) -> Table:
    order = np.argsort([row["L*"] for row in rows])
    fifths = np.array_split(order, 5)
    groups = dict(zip(["darkest", "2", "3", "4", "lightest"], fifths, strict=True))
    groups |= {"all but darkest": order[len(fifths[0]) :], "all": order}
    return [
        {"fifth": name, "faces": str(len(chosen))}
        | {key: float(np.mean([rows[i][key] for i in chosen])) for key in rows[0]}
        for name, chosen in groups.items()
    ]
