"""python -m benchmarks.papers [PART]..."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.papers import runs, scores, sizes
from benchmarks.papers.scores import METRICS, Pictures
from benchmarks.quality.pictures import Table, read, report, sheet
from train import command
from train.data import pair_folder
from train.paths import DATA
from train.recipes import RECIPES
from train.settings import Settings

PARTS = ["real", "synthetic", "sizes"]


def _table(results: dict[str, list[Pictures]], truths: Pictures) -> Table:
    """`results` has, for each row, the pictures of each seed. The first row is the input."""
    figures = iter(scores.score([seed for seeds in results.values() for seed in seeds], truths))
    rows = {name: np.array([next(figures) for _ in seeds]) for name, seeds in results.items()}
    return [
        {"model": name}
        | dict(zip(METRICS, seeds.mean(0).tolist(), strict=True))
        | {"gain by seed": " ".join(f"{gain:+.2f}" for gain in seeds[:, 0] - rows["input"][0, 0])}
        for name, seeds in rows.items()
    ]


def _trained(stage: str, root: Path) -> dict[str, list[Path]]:
    rows = [row for row in runs.MAIN + runs.ABLATIONS if RECIPES[row.runs[0].recipe].stage == stage]
    for row in rows:
        runs.make(row, root)
    return {row.name: row.folders(root) for row in rows}


def _models(stage: str, root: Path) -> dict[str, list[str]]:
    trained = _trained(stage, root).items()
    return {"live": ["live"]} | {name: [str(run / "model") for run in seeds] for name, seeds in trained}


def _draw(results: dict[str, list[Pictures]], truths: Pictures, path: Path) -> None:
    """The input, the shipped model, the main runs and the truth."""
    shown = [
        seeds[0] for name, seeds in results.items() if name in ("input", "live") or name.endswith("main")
    ]
    sheet([list(group) for group in zip(*shown, truths, strict=True)][::4], 2, path)


def _real(root: Path) -> dict[str, Table]:
    pairs = pair_folder.listing(DATA / "ucb")
    results, truths = {"input": [[read(p.shadow) for p in pairs]]}, [read(p.clean) for p in pairs]
    for name, seeds in _models("foreign", root).items():
        results[name] = [scores.on_real(model, pairs) for model in seeds]
    (eraser,) = _trained("foreign", root)["fse main"]
    results["fse main, with the mask from the truth"] = [list(scores.with_initial_mask(eraser, pairs))]
    _draw(results, truths, root / "real.jpg")
    return {"Real pairs": _table(results, truths)}


def _synthetic(root: Path) -> dict[str, Table]:
    tables = {}
    for stage, synthesis in (("foreign", "psm"), ("facial", "stage")):
        pairs = scores.synthetic(synthesis)
        results, truths = {"input": [scores.pictures(pairs.source)]}, scores.pictures(pairs.target)
        for name, seeds in _models(stage, root).items():
            if name == "fse main" or not name.startswith("fse"):  # its paper has no synthetic test set
                results[name] = [scores.on_synthetic(model, stage, pairs) for model in seeds]
        _draw(results, truths, root / f"{stage}.jpg")
        tables[f"Synthetic {stage} shadows"] = _table(results, truths)
    return tables


def _sizes(_: Path) -> dict[str, Table]:
    networks = {name: Settings.of(name) for name in RECIPES} | {row.name: row.runs[0] for row in runs.MAIN}
    return {"Networks": sizes.measure(networks)}


def main(
    parts: Annotated[
        list[str] | None, typer.Argument(description=f"Any of {', '.join(PARTS)}; all by default.")
    ] = None,
    out: Annotated[Path, typer.Option("-o", "--output", description="For the runs and figures.")] = Path(
        "runs/papers"
    ),
) -> None:
    """Train the papers' systems at a reduced budget, where that is not done yet, and measure them."""
    if unknown := set(parts or []) - set(PARTS):
        raise typer.BadParameter(f"no part is called {unknown.pop()!r}")
    measures = dict(zip(PARTS, (_real, _synthetic, _sizes), strict=True))
    for part in parts or PARTS:
        report(measures[part](out), out / f"{part}.json")


command.run(main, "papers")
