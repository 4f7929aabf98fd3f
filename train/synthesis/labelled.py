"""Pictures for the parts network: those of the foreign stage, with the class of each pixel."""

import torch
from torch.nn.functional import affine_grid, grid_sample

from rtshadow.models import PARTS_SHAPE
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.foreign import Foreign, Mix, Style
from train.synthesis.pairs import Pairs
from train.synthesis.portrait_batch import PortraitSet

#: Real hats and beards teach more than drawn ones, and skin must stay skin in the deepest shade.
_MIX = Mix(outfits=0.42, photographs=0.45, black_shade=0.22, close_ups=0.12, twins=False)


class Labelled:
    def __init__(self, assets: Assets[PortraitSet], style: Style) -> None:
        self._foreign = Foreign(assets, style, _MIX)

    def __call__(self, rng: BatchRng) -> Pairs:
        """The crops are also turned, moved and stretched, since the labelled portraits are few."""
        pairs, framing = self._foreign.framed(rng)
        turn, (x, y) = rng.normal(0, 0.14), rng.normal(0, 0.03, 2).split(1, 1)
        wide, high = rng.normal(0, 0.045, 2).exp().split(1, 1)
        matrix = torch.cat([wide * turn.cos(), -turn.sin(), x, turn.sin(), high * turn.cos(), y], 1)

        def turned(image: torch.Tensor, side: int, mode: str) -> torch.Tensor:
            grid = affine_grid(matrix.view(-1, 2, 3), [rng.count, 1, side, side], False)
            return grid_sample(image, grid, mode, "border", False)

        (image,) = pairs.inputs
        labels = turned(framing.labels(), PARTS_SHAPE[-1], "nearest")[:, 0].long()
        return pairs._replace(inputs=(turned(image, image.shape[-1], "bilinear"),), labels=labels)
