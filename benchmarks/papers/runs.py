"""The runs behind docs/papers.md. Each is a `python -m train` command that one CPU core can finish."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import torch

from export.model_folder import export
from rtshadow.models import CARD
from train import loop
from train.checkpoint import Checkpoint
from train.settings import Settings

#: Well above the papers' rates, for so short a run. At 0.002 a GridNet diverges.
_RATES = {"psm-foreign": 7e-4, "psm-facial": 7e-4, "fse": 2e-3}
_SEEDS = (0, 1)


class Row(NamedTuple):
    """One row of a table: the same run with one or more seeds."""

    name: str
    recipe: str
    #: The options of each run.
    options: list[dict[str, Any]]

    @property
    def runs(self) -> list[Settings]:
        return [Settings.of(self.recipe, **options) for options in self.options]

    def folders(self, root: Path) -> list[Path]:
        return [root / f"{self.name.replace(' ', '-')}-{settings.seed}" for settings in self.runs]


def _small(name: str, recipe: str, seeds: tuple[int, ...] = (0,), **changes: Any) -> Row:
    usual = {"width": 0.25, "size": 32, "rate": _RATES[recipe]}
    return Row(name, recipe, [usual | changes | {"seed": seed} for seed in seeds])


def _ablation(recipe: str, *without: str, synthesis: str | None = None) -> Row:
    name = " ".join([recipe, *([synthesis] if synthesis else []), *(f"no-{part}" for part in without)])
    return _small(name, recipe, _SEEDS, batch=4, steps=600, without=list(without), synthesis=synthesis)


MAIN = [
    _small("psm-foreign main", "psm-foreign", width=0.5, rate=5e-4, batch=8, steps=6000),
    _small("fse main", "fse", batch=8, steps=4000),
    _small("psm-facial main", "psm-facial", batch=4, steps=1500),
]
ABLATIONS = [
    _ablation("psm-foreign"),
    *(_ablation("psm-foreign", part) for part in ("colour", "variation", "scattering")),
    _ablation("fse"),
    *(_ablation("fse", *off.split()) for off in ("mask", "coarse", "refine", "mask refine", "mask coarse")),
    _ablation("fse", synthesis="asfw"),
    _ablation("psm-facial"),
    _ablation("psm-facial", "mirror"),
]


def _made(settings: Settings, run: Path) -> bool:
    if not (run / "model" / CARD).exists():
        return False
    return dataclasses.replace(Checkpoint.load(run).settings, portraits=0, features="") == settings


def make(row: Row, root: Path) -> None:
    """Train and export what is still missing of a row. A run's model is the folder `model` in it."""
    for options, settings, run in zip(row.options, row.runs, row.folders(root), strict=True):
        if not _made(settings, run):
            with torch.compiler.set_stance("force_eager"):
                loop.train(row.recipe, options, run, save_every=500)
            export([run], run / "model")
