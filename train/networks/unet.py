"""The U-Net inside each network of `live`. Widths are multiples of 16, as fast CPU convolutions want."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, relu

from train.networks import zeroed


def _unit(before: int, after: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after))


class _Stem(nn.Conv2d):
    """Halves the resolution, and takes `muted` of the brightness away, which else drowns the colour."""

    def __init__(self, inputs: int, outputs: int, muted: float) -> None:
        super().__init__(inputs, outputs, 4, 2, 1, bias=False)
        blocks = [torch.eye(3) - muted / 3] * (inputs // 3)
        self.balance = nn.Buffer(torch.block_diag(*blocks), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        weight = (self.weight.permute(0, 2, 3, 1) @ self.balance).permute(0, 3, 1, 2)
        if torch.jit.is_tracing():  # export the product as a constant, which every runner takes
            weight = torch.tensor(weight.tolist())
        return self._conv_forward(x, weight, None)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.unit = _unit(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return relu(x + self.unit(x))


def _stack(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(_Residual(width) for _ in range(count)))


class UNet(nn.Module):
    """Works from half the input's resolution down, and returns `outputs` channels at half resolution.

    `down` and `up` count the residual layers of each level. `facts` numbers join at the lowest level,
    and `guides` channels of half resolution, such as the parts network's output, at the highest.
    """

    def __init__(
        self,
        inputs: int,
        facts: int,
        outputs: int,
        widths: Sequence[int],
        down: Sequence[int],
        up: Sequence[int],
        head: int,
        muted: float,
        guides: int = 0,
    ) -> None:
        super().__init__()
        halving = [nn.Sequential(_Stem(inputs, widths[0], muted), nn.BatchNorm2d(widths[0]))]
        halving += [_unit(upper, width, stride=2) for upper, width in pairwise(widths)]
        self.encoder = nn.ModuleList(
            nn.Sequential(halve, nn.ReLU(), _stack(width, count))
            for halve, width, count in zip(halving, widths, down, strict=True)
        )
        self.pooled = nn.Conv2d(widths[-1], widths[-1], 1)
        self.facts = nn.Conv2d(facts, widths[-1], 1)
        self.spread = nn.Conv2d(widths[-1], widths[-1], 1)
        self.narrow = nn.ModuleList(_unit(lower, width, 1) for width, lower in pairwise(widths))
        self.decoder = nn.ModuleList(_stack(width, count) for width, count in zip(widths, up, strict=True))
        self.head = zeroed(nn.Conv2d(widths[0], outputs, head, padding=head // 2))
        if guides:
            self.guide = zeroed(nn.Conv2d(guides, widths[0], 1, bias=False))

    def forward(self, x: Tensor, facts: Tensor, guides: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The maps, and the features of the whole picture."""
        top, *lower = self.encoder
        stem, activate, stack = top.children()
        x = stem(x.contiguous(memory_format=torch.channels_last))
        if guides is not None:
            x = x + self.guide(guides.contiguous(memory_format=torch.channels_last))
        skips = [x := stack(activate(x))]
        for halve in lower:
            skips.append(x := halve(x))
        whole = relu(self.pooled(x.mean((2, 3), keepdim=True)) + self.facts(facts))
        x = self.decoder[-1](x + self.spread(whole))
        for level in reversed(range(len(self.narrow))):
            x = self.decoder[level](skips[level] + interpolate(self.narrow[level](x), scale_factor=2.0))
        return self.head(x).float(), whole


def shuffled(maps: Tensor) -> Tensor:
    """`pixel_shuffle` by 2. ONNX Runtime moves one axis at a time thrice as fast as it moves all at once."""
    _, channels, height, width = (int(length) for length in maps.shape)
    rows = maps.reshape(-1, 2, height * width).transpose(1, 2).reshape(-1, 2, height, 2 * width)
    return rows.transpose(1, 2).reshape(-1, channels // 4, 2 * height, 2 * width)
