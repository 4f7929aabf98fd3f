"""Whether every skin tone is treated alike, on portraits that training never sees."""

import numpy as np

from benchmarks.quality.measures import lift, lightness
from benchmarks.quality.photos import Photo
from benchmarks.quality.pictures import Table, inside, lab, psnr, still
from benchmarks.quality.run import REMOVE, Run
from benchmarks.quality.shadows import band, expose
from benchmarks.quality.sheets import Case, worst_sheet
from benchmarks.quality.targets import SHADOW_FREE, TARGETS, target
from rtshadow.pipeline.geometry import Array

#: The folders of portraits that need little or no help.
_SETS = {"london": "Studio", "canada": "Studio", "congress": "Studio", "faker": "Generated, softly side-lit"}
#: The evenly lit portraits of all other folders.
_OTHERS = "Other evenly lit"


def measure(run: Run) -> dict[str, Table]:
    shadowed, untouched = _with_shadow(run), _without_shadow(run)
    return shadowed | untouched | {TARGETS: shadowed[TARGETS] + untouched[TARGETS]}


def _with_shadow(run: Run) -> dict[str, Table]:
    """The sheet shows input, result and truth for the darkest fifth, least gain on the skin first."""
    rng, on_face, on_skin, cases = np.random.default_rng(0), [], [], []
    with run.enhancer(REMOVE) as remover:
        for photo in run.portraits:
            assert photo.face
            clean, hull, skin = photo.source, _hull(photo), photo.skin
            level = lightness(clean, hull)
            row = {"L*": level, "contrast": float(lab(clean)[hull, 0].std()) / level}
            shadowed = band(clean, photo.face.box, rng.uniform(-0.25, 0.25), rng.uniform(0, np.pi))
            for name, exposure in (("", 1.0), (", −3 stops", 1 / 8)):
                source, truth = expose(shadowed, exposure), expose(clean, exposure)
                result = still(remover, source)
                row[f"found %{name}"] = 100.0 * bool(remover.last_faces)
                row[f"PSNR{name}"] = psnr(result[hull], truth[hull])
                row[f"gain{name}"] = row[f"PSNR{name}"] - psnr(source[hull], truth[hull])
                if exposure == 1 and skin.any():
                    gain = psnr(result[skin], truth[skin]) - psnr(source[skin], truth[skin])
                    on_skin.append({"L*": lightness(clean, skin), "found %": row["found %"], "gain": gain})
                    cases.append(Case(photo.name, gain, [source, result, truth]))
            on_face.append(row)
    darkest = _groups(on_skin)["darkest"]
    worst_sheet((cases[i] for i in darkest), "dB", run.out / "tones-gain.png", lowest=True)
    gains = {row["fifth"]: float(row["gain"]) for row in _fifths(on_skin)}
    gap = gains["all but darkest"] - gains["darkest"]
    return {
        "A drawn shadow, remove=1 alone, by fifth of the face's lightness": _fifths(on_face),
        "The same on skin alone, by fifth of the skin's lightness": _fifths(on_skin),
        TARGETS: [target("Gain on skin: the darkest fifth gets less by, dB", gap, most=2)],
    }


def _without_shadow(run: Run) -> dict[str, Table]:
    """The target counts studio and evenly lit portraits. The other generated ones may hold a real shadow."""
    even: dict[str, list[dict[str, float]]] = {}
    shifts, scores = [], []
    with run.enhancer() as default:
        for photo in run.portraits:
            if photo.path.parent.name not in _SETS and photo not in run.evenly_lit:
                continue
            clean, hull, result = photo.source, _hull(photo), still(default, photo.source)
            shift, score = lift(clean, result, hull), psnr(photo.result[hull], clean[hull])
            even.setdefault(_SETS.get(photo.path.parent.name, _OTHERS), []).append(
                {"L*": lightness(clean, hull), "L* shift": shift, "shadow-free PSNR": score}
            )
            shifts.append(Case(photo.name, abs(shift), [clean, result]))
            if _SETS.get(photo.path.parent.name) == "Studio" or photo in run.evenly_lit:
                scores.append(Case(photo.name, score, [clean, photo.result]))
    worst_sheet(shifts, "L* at the defaults", run.out / "tones-shift.png")
    worst_sheet(scores, "dB", run.out / "tones-shadow-free.png", lowest=True)
    worst: Table = [
        {
            "portraits": name,
            "largest L* shift": max(abs(row["L* shift"]) for row in rows),
            "worst shadow-free PSNR": min(row["shadow-free PSNR"] for row in rows),
        }
        for name, rows in even.items()
    ]
    least = min(case.figure for case in scores)
    return {
        **{
            f"{name}: shift at the defaults, PSNR with remove=1": _fifths(rows) for name, rows in even.items()
        },
        "The worst face": worst,
        TARGETS: [target(f"Worst shadow-free face of {len(scores)} portraits, dB", least, least=SHADOW_FREE)],
    }


def _hull(photo: Photo) -> Array:
    assert photo.face
    return inside(photo.face, photo.source.shape)


def _groups(rows: list[dict[str, float]]) -> dict[str, Array]:
    """The numbers of the rows in each fifth by L*."""
    order = np.argsort([row["L*"] for row in rows])
    fifths = np.array_split(order, 5)
    groups = dict(zip(["darkest", "2", "3", "4", "lightest"], fifths, strict=True))
    return groups | {"all but darkest": order[len(fifths[0]) :], "all": order}


def _fifths(rows: list[dict[str, float]]) -> Table:
    return [
        {"fifth": name, "faces": str(len(chosen))}
        | {key: float(np.mean([rows[i][key] for i in chosen])) for key in rows[0]}
        for name, chosen in _groups(rows).items()
    ]
