"""Batches of plain crops, and the pairs that a folder holds ready."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample, interpolate

from rtshadow.pipeline.geometry import Array
from train.data.photos import MARGIN
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import Pairs, of_crops
from train.synthesis.portrait_batch import side_of_split


class Crops(NamedTuple):
    #: B×C×S×S on 0 to 1.
    layers: Tensor
    #: Where each pixel lies (B×S×S×2), and each landmark (B×468×2), in face sizes from the face's centre.
    places: Tensor
    landmarks: Tensor


class PhotoSet:
    """The records of `data.photos` on one device."""

    def __init__(self, records: Array, device: torch.device) -> None:
        self._layers = torch.from_numpy(records["layers"]).to(device)
        self._landmarks = torch.from_numpy(np.array(records["landmarks"])).to(device)
        self._held_out = torch.from_numpy(np.array(records["held_out"])).to(device)

    def pick(self, rng: BatchRng, assets: "Assets[PhotoSet]") -> Crops:
        """Crops that are shifted, scaled, turned and flipped at random."""
        size, everyone = assets.size, torch.ones_like(self._held_out)
        index = rng.index(side_of_split(everyone, self._held_out, assets.validate).float())
        zoom, turn = assets.margin / MARGIN * rng.normal(0, 0.05).exp(), rng.normal(0, 0.12)
        flip, (x, y) = 1 - 2 * rng.chance(0.5), rng.normal(0, 0.03, 2).split(1, 1)
        cos, sin = zoom * turn.cos(), zoom * turn.sin()
        matrix = torch.cat([flip * cos, -sin, x, flip * sin, cos, y], 1).view(-1, 2, 3)
        grid = affine_grid(matrix, [rng.count, 1, size, size], False)
        layers, side = self._layers[index] / 255, round(size * MARGIN / assets.margin)
        layers = layers if side == layers.shape[-1] else interpolate(layers, side, mode="area")
        crops = grid_sample(layers, grid, "bilinear", "border", False)
        return Crops(crops, grid * (MARGIN / 2), self._landmarks[index])


@dataclass(frozen=True)
class Style:
    """Ready pairs have no part to switch off."""


class Ready:
    def __init__(self, assets: Assets[PhotoSet], style: Style) -> None:
        self._assets = assets

    def __call__(self, rng: BatchRng) -> Pairs:
        return of_crops(*self._assets.people.pick(rng, self._assets).layers.split(3, 1))
