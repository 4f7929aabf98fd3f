"""What each recipe trains, on which pairs, and for how long."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rtshadow.knobs import LIMITS
from rtshadow.pipeline.geometry import Array
from train import losses, perceptual, validation
from train.data import photos, portraits
from train.networks.fine import FineNet
from train.networks.fse import FaceShadowEraser
from train.networks.gridnet import FacialGridNet, ForeignGridNet
from train.networks.live import FacialNet, ForeignNet, PartsNet
from train.optimiser import CosineAdamW, Muon, Optimiser, SteppedAdam
from train.paths import DATA
from train.synthesis import asfw, edges, facial, foreign, labelled, photo_set, psm
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import Pairs, hinted
from train.synthesis.photo_set import PhotoSet
from train.synthesis.portrait_batch import PortraitSet

#: The crop's side as a multiple of the face's. All recipes share it, so that any two stages make a model.
MARGIN = 1.6


@dataclass(frozen=True)
class Synthesis:
    stage: str
    #: From folders of pictures and the cache's folder to records, and from those to a set on a device.
    load: Callable[[Sequence[Path], Path], Array]
    people: Callable[[Array, torch.device], Any]
    make: Callable[[Assets[Any], Any], Callable[[BatchRng], Pairs]]
    style: Any
    #: The folders of the data that it draws on, unless the user names others.
    folders: tuple[str, ...] = ("faces",)

    @property
    def parts(self) -> list[str]:
        return [field.name for field in dataclasses.fields(self.style)]

    def of(self, assets: Assets[Any], without: list[str]) -> Callable[[BatchRng], Pairs]:
        """What makes the pairs, with those of its parts switched off that `without` names."""
        off = dict.fromkeys(set(without) & set(self.parts), False)
        return self.make(assets, dataclasses.replace(self.style, **off))


def _shaped(folders: Sequence[Path], cache: Path) -> Array:
    return portraits.load(folders, DATA / "head" / "ict_head.npz", cache)


_large = partial(photos.load_portraits, side=photos.LARGE_SIDE)
_EVERYDAY = ("faces", "faces_wild")
SYNTHESES = {
    "labelled": Synthesis("parts", _shaped, PortraitSet, labelled.Labelled, foreign.Style(), _EVERYDAY),
    "sun": Synthesis("foreign", _shaped, PortraitSet, foreign.Foreign, foreign.Style(), _EVERYDAY),
    "psm": Synthesis("foreign", photos.load_portraits, PhotoSet, psm.Psm, psm.Style()),
    "asfw": Synthesis("foreign", photos.load_portraits, PhotoSet, asfw.Asfw, asfw.Style()),
    "pairs": Synthesis("foreign", photos.load_pairs, PhotoSet, photo_set.Ready, photo_set.Style()),
    "edges": Synthesis("fine", _large, PhotoSet, edges.Edges, edges.Style(), ("faces_large",)),
    "room": Synthesis("facial", _shaped, PortraitSet, facial.Room, facial.Style(), _EVERYDAY),
    "stage": Synthesis("facial", _shaped, PortraitSet, facial.Stage, facial.Style()),
}


@dataclass(frozen=True)
class Recipe:
    network: Callable[..., nn.Module]
    #: The network's keywords. A checkpoint stores them, so it outlives a change of recipe.
    shape: dict[str, Any]
    synthesis: str
    steps: int
    batch: int = 16
    size: int = 128
    optimiser: Callable[[nn.Module, float, int], Optimiser] = Muon
    rate: float = 0.01
    #: The loss, given the name that `features` chose: the VGG whose features it compares, if any.
    loss: Callable[[str], nn.Module] = lambda _: losses.LiveLoss()
    features: Callable[[], str] = str
    #: From the pairs and the network's outputs to what the loss takes, and from those results to figures.
    result: Callable[..., Tensor] = losses.corrected
    validate: Callable[[list[Tensor], list[Pairs], Path], dict[str, float]] = validation.of_pictures
    #: What the training pairs get that validation and the product lack.
    add_hints: Callable[[Pairs, BatchRng], Pairs] = lambda pairs, _: pairs
    #: The network's flags that `--without` can name.
    modules: tuple[str, ...] = ()
    knobs: dict[str, list[float]] = dataclasses.field(default_factory=dict)

    @property
    def stage(self) -> str:
        return SYNTHESES[self.synthesis].stage


_PSM: dict[str, Any] = {
    "steps": 500_000,
    "batch": 4,
    "size": 256,
    "optimiser": SteppedAdam,
    "rate": 1e-4,
    "loss": losses.PsmLoss,
    "features": perceptual.best_vgg,
}

RECIPES = {
    "live-parts": Recipe(
        PartsNet,
        {"widths": [16, 32, 48, 64, 96], "down": [0, 0, 1, 2, 2], "up": [1, 1, 1, 1, 1], "head": 1},
        "labelled",
        steps=20_000,
        loss=lambda _: losses.PartsLoss(),
        result=lambda _, probabilities: probabilities,
        validate=validation.of_labels,
    ),
    "live-foreign": Recipe(
        ForeignNet,
        {"widths": [16, 32, 64, 96, 128], "down": [1] * 5, "up": [2, 2, 1, 1, 1], "head": 3}
        | {"parts": True, "blur": False},
        "sun",
        steps=63_200,
        modules=("parts",),
    ),
    "live-fine": Recipe(
        FineNet,
        {"widths": [16, 32, 48], "down": [1, 0, 1], "up": [1, 1, 1], "head": 1},
        "edges",
        steps=8_000,
        batch=4,
        size=256,
        loss=lambda _: losses.FineLoss(),
    ),
    "live-facial": Recipe(
        FacialNet,
        {"widths": [16, 32, 48, 64, 96], "down": [1] * 5, "up": [1] * 5, "head": 1}
        | {"parts": True, "edges": True},
        "room",
        steps=11_000,
        loss=lambda _: losses.FacialLoss(),
        modules=("parts", "edges"),
        knobs={name: [0, LIMITS[name]] for name in ("soften", "fill")},
    ),
    "psm-foreign": Recipe(ForeignGridNet, {"widths": [32, 64, 96, 128, 160]}, "psm", **_PSM),
    "psm-facial": Recipe(
        FacialGridNet,
        {"widths": [32, 64, 96, 128, 160, 192]},
        "stage",
        knobs={"soften": [0, 1], "fill": [0, facial.FULLEST_FILL]},
        **_PSM,
    ),
    "fse": Recipe(
        FaceShadowEraser,
        {"widths": [32, 64, 128]},
        "psm",
        steps=200_000,
        batch=8,
        size=256,
        optimiser=CosineAdamW,
        rate=2e-4,
        loss=lambda _: losses.FseLoss(),
        features=lambda: "vgg16",
        add_hints=hinted,
        modules=("mask", "coarse", "refine"),
    ),
}
