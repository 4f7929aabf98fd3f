"""What every kind of synthesis hands to the loop."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from train.synthesis.batch_rng import BatchRng
from train.synthesis.brim_rows import BrimRows
from train.synthesis.portrait_batch import dot
from train.synthesis.twins import Twins


class Pairs(NamedTuple):
    """A batch to learn from."""

    #: What the network is given, in its order.
    inputs: tuple[Tensor, ...]
    #: The picture with the shadow, the one wanted, and how much each pixel counts; all at the frame's size.
    source: Tensor
    target: Tensor
    weight: Tensor
    #: From the frame to the network's crop, and from its maps to the frame.
    crop: Callable[[Tensor], Tensor]
    upsample: Callable[[Tensor], Tensor]
    #: How much more an error counts where the result is too light.
    caution: Tensor | float = 0.0
    #: True where it is unknown what the pixel shows, so that the source is as right as the target.
    unsure: Tensor | None = None
    #: What is known of the pairs that hold a real shadow under a brim.
    brim_rows: BrimRows | None = None
    #: Which pairs show the same photograph.
    twins: Twins | None = None
    #: For the parts network: the class of each pixel of its output, B×64×64.
    labels: Tensor | None = None

    def wanted(self, result: Tensor) -> Tensor:
        """The target. Where `unsure`, the point between source and target that is nearest to `result`."""
        if self.unsure is None:
            return self.target
        change = self.target - self.source
        share = dot(result.detach() - self.source, change) / (dot(change, change) + 1e-6)
        return torch.where(self.unsure, self.source + share.clamp(0, 1) * change, self.target)


def _same(maps: Tensor) -> Tensor:
    return maps


def of_crops(source: Tensor, target: Tensor, *more: Tensor) -> Pairs:
    """Pairs as the papers train on them: the crop is the frame, and every pixel counts alike."""
    return Pairs((source, *more), source, target, torch.ones_like(source[:, :1]), _same, _same)


def initial_mask(source: Tensor, target: Tensor) -> Tensor:
    """Face Shadow Eraser's M: where the target differs from the input. The paper gives no threshold."""
    return ((target - source).abs().mean(1, keepdim=True) > 0.05).float()


def hinted(pairs: Pairs, rng: BatchRng) -> Pairs:
    """Half of the pairs get the initial mask, so that one network works with it and without."""
    mask = initial_mask(pairs.source, pairs.target) * rng.chance(0.5)
    return pairs._replace(inputs=(*pairs.inputs, pairs.crop(mask)))
