"""The runs behind docs/papers.md. Each is a `python -m train` command that one CPU core can finish."""

from pathlib import Path
from typing import Any, NamedTuple

import torch

from export.model_folder import export
from rtshadow.models import CARD
from train import loop
from train.paths import DATA
from train.settings import Settings

_SMALL: dict[str, Any] = {"width": 0.25, "batch": 4, "rate": 2e-3}
_MAIN: dict[str, Any] = _SMALL | {"size": 64}
_ABLATION: dict[str, Any] = _SMALL | {"size": 32, "steps": 800}
_SEEDS = (0, 1)


class Row(NamedTuple):
    """One row of a table: the same run with one or more seeds."""

    name: str
    runs: list[Settings]

    def folders(self, root: Path) -> list[Path]:
        return [root / f"{self.name.replace(' ', '-')}-{settings.seed}" for settings in self.runs]


def _ablation(recipe: str, *without: str, synthesis: str | None = None) -> Row:
    name = " ".join([recipe, *([synthesis] if synthesis else []), *(f"no-{part}" for part in without)])
    changes: dict[str, Any] = _ABLATION | {"without": list(without), "synthesis": synthesis}
    return Row(name, [Settings.of(recipe, seed=seed, **changes) for seed in _SEEDS])


MAIN = [
    Row("psm-foreign main", [Settings.of("psm-foreign", steps=4000, **_MAIN)]),
    Row("fse main", [Settings.of("fse", steps=2500, **_MAIN)]),
    Row("psm-facial main", [Settings.of("psm-facial", steps=1000, **_MAIN)]),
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


def make(row: Row, root: Path) -> None:
    """Train and export what is still missing of a row. A run's model is the folder `model` in it."""
    for settings, run in zip(row.runs, row.folders(root), strict=True):
        if not (run / "model" / CARD).exists():
            with torch.compiler.set_stance("force_eager"):
                loop.train(settings, DATA / "faces", run, save_every=1000)
            export([run], run / "model")
