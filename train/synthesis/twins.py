"""Two copies of one photograph, cropped and exposed differently, should be lifted alike.

That needs no target, so it also holds on skin with a real shadow. Without it, a shift of a few pixels can
decide whether a face is lifted at all. The second copy may also get a drawn shadow, and should still come out
as the first does. That teaches cast shadows on faces whose own light is too uneven to be rendered anew.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from train.synthesis.portrait_batch import luma

#: The share by which two lifts may differ, since the cameras' tone curves do.
_TOLERANCE = 0.1


def first_of_two(values: Tensor) -> Tensor:
    """The batch with each odd entry replaced by the one before it."""
    return values[torch.arange(len(values), device=values.device) // 2 * 2]


class Twins(NamedTuple):
    #: B×1×S×S: the pixels that count in an odd pair whose photograph is also that of the pair before it.
    weight: Tensor
    #: True for a second copy that has a drawn shadow.
    drawn: Tensor

    @classmethod
    def of(cls, repeated: Tensor, drawn: Tensor, skin: Tensor) -> "Twins":
        """`repeated` is true for both copies of a photograph, and `skin` is the skin that is in view."""
        return cls(repeated * skin * first_of_two(skin), drawn)

    def error(self, photograph: Tensor, result: Tensor) -> Tensor:
        """The mean difference between the logarithms of the two results, each relative to its photograph."""
        lift = ((luma(result).clamp(min=0) + 0.06) / (luma(photograph) + 0.06)).log()
        # A drawn shadow that stays must not darken the copy that has none.
        other = torch.where(self.drawn, first_of_two(lift.detach()), first_of_two(lift))
        allowed = _TOLERANCE * (lift + other).detach().abs() / 2
        return (((lift - other).abs() - allowed).clamp(min=0) * self.weight).mean()
