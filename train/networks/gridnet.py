"""The GridNets of Portrait Shadow Manipulation (section 4), with the blocks of Niklaus and Liu (2018)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from train.networks import conv, zeroed

#: The columns that pass features down, and those that then pass them up.
_DOWN, _UP = 3, 5


def _block(before: int, after: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.PReLU(), conv(before, after, stride=stride), nn.PReLU(), conv(after, after))


def _beside(x: Tensor, knobs: Tensor | None) -> Tensor:
    """The features with one more channel for each knob, holding its value at every pixel."""
    return x if knobs is None else torch.cat([x, knobs.to(x.dtype) + torch.zeros_like(x[:, :1])], 1)


class GridNet(nn.Module):
    """One row for each of `widths`, each at half the resolution of the row above."""

    def __init__(self, widths: Sequence[int], inputs: int = 3, knobs: int = 0) -> None:
        super().__init__()
        top = widths[0]
        self.stem = nn.Sequential(conv(inputs + knobs, top), nn.PReLU(), conv(top, top))
        # The knobs join again where the encoder ends, in every row.
        self.across = nn.ModuleList(
            nn.ModuleList(_block(width + knobs * (column == _DOWN), width) for width in widths)
            for column in range(1, _DOWN + _UP)
        )
        self.down = nn.ModuleList(
            nn.ModuleList(_block(upper, lower, 2) for upper, lower in pairwise(widths)) for _ in range(_DOWN)
        )
        self.up = nn.ModuleList(
            nn.ModuleList(_block(lower, upper) for upper, lower in pairwise(widths)) for _ in range(_UP)
        )
        self.head = nn.Sequential(nn.PReLU(), conv(top, top), nn.PReLU(), zeroed(conv(top, 6)))
        # With PyTorch's default start, next to nothing of the picture would reach the lowest row and return.
        for layer in (*self.stem.modules(), *self.down.modules(), *self.up.modules()):
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, a=0.7)

    def maps(self, pictures: Tensor, knobs: Tensor | None) -> tuple[Tensor, Tensor]:
        rows = [self.stem(_beside(2 * pictures - 1, knobs).contiguous(memory_format=torch.channels_last))]
        downs, ups = ([list(column) for column in side] for side in (self.down, self.up))  # type: ignore[call-overload]
        for halve in downs[0]:
            rows.append(halve(rows[-1]))
        for column, blocks in enumerate(self.across, 1):
            given = knobs if column == _DOWN else None
            rows = [x + block(_beside(x, given)) for x, block in zip(rows, blocks, strict=True)]  # type: ignore[call-overload]
            if column < _DOWN:
                for row, halve in enumerate(downs[column]):
                    rows[row + 1] = rows[row + 1] + halve(rows[row])
            else:
                for row, widen in reversed(list(enumerate(ups[column - _DOWN]))):
                    rows[row] = rows[row] + widen(interpolate(rows[row + 1], None, 2.0, "bilinear"))
        scale, offset = self.head(rows[0]).float().split(3, 1)
        return 1 + scale, offset


class ForeignGridNet(GridNet):
    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return self.maps(image, None)


class FacialGridNet(GridNet):
    """The paper has no `brighten`, so the third knob is ignored."""

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__(widths, inputs=6, knobs=2)

    def forward(self, image: Tensor, mirror: Tensor, knobs: Tensor) -> tuple[Tensor, Tensor]:
        knobs = knobs[:, :2, None, None]
        scale, offset = self.maps(torch.cat([image, mirror], 1), knobs)
        # The paper's smallest key is `soften` 0.1. Below it the effect fades, since no knob means no change.
        active = (10 * knobs.sum(1, keepdim=True)).clamp(max=1)
        return 1 + active * (scale - 1), active * offset
