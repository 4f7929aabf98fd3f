"""Face Shadow Eraser (Luo et al., section 3): a soft mask, a coarse removal, and a refinement."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, relu

from train.networks import conv, zeroed
from train.networks.windows import WindowBlock

_DILATIONS = [(1, 1), (2, 4), (8, 16), (32, 64)]
_SHIFT = 3


class _Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(conv(width, width), nn.ReLU(), conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return relu(x + super().forward(x))


class MaskGuideNet(nn.Sequential):
    """Equation 2."""

    def __init__(self, narrow: int, width: int) -> None:
        first = conv(4, narrow), nn.ReLU(), conv(narrow, width), nn.ReLU()
        last = conv(width, narrow), nn.ReLU(), conv(narrow, 1), nn.Sigmoid()
        super().__init__(*first, _Residual(width), _Residual(width), *last)


class _Dynamic(nn.Module):
    """A dense convolution in the shadow, and a depthwise one outside it."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dense, self.depthwise = (conv(width, width, 3, dilation, groups=n) for n in (1, width))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        # In bfloat16, PyTorch 2.13 on a CPU gives NaN or crashes in a dilated depthwise layer's gradient.
        with torch.autocast("cpu", enabled=False):
            lit = self.depthwise(x.float())
        return nn.functional.leaky_relu(lit + mask * (self.dense(x) - lit), 0.2)


class _AggBlock(nn.Module):
    def __init__(self, width: int, dilations: tuple[int, int]) -> None:
        super().__init__()
        self.first, self.second = (_Dynamic(width, dilation) for dilation in dilations)
        both, few = 2 * width, max(2 * width // 8, 1)
        self.attention = nn.Sequential(conv(both, few, 1), nn.ReLU(), conv(few, both, 1), nn.Sigmoid())
        self.fuse = conv(both, width, 1)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        near = self.first(x, mask)
        both = torch.cat([near, self.second(near, mask)], 1)
        return x + self.fuse(both * self.attention(both.mean((2, 3), keepdim=True)))


class CoarseGenNet(nn.Module):
    """Equation 3."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem, self.head = conv(4, width), zeroed(conv(width, 3))
        self.blocks = nn.ModuleList(_AggBlock(width, dilations) for dilations in _DILATIONS)

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        x = self.stem(_joined(image, mask))
        for block in self.blocks:
            x = block(x, mask)
        return image + self.head(x)


class _Ahswa(nn.Module):
    """Attention in plain and then in shifted windows, at full and at half resolution."""

    def __init__(self, width: int, wide: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(conv(3, width), WindowBlock(width, 0), WindowBlock(width, _SHIFT))
        self.coarse = nn.Sequential(
            conv(width, wide, stride=2), WindowBlock(wide, 0), WindowBlock(wide, _SHIFT), conv(wide, width, 1)
        )
        self.head = zeroed(conv(width, 3))

    def forward(self, image: Tensor) -> Tensor:
        x = self.fine(_joined(image))
        return self.head(x + interpolate(self.coarse(x), None, 2.0, "bilinear"))


class _Modulated(nn.Module):
    """A 1×1 convolution, and equation 5 on its result."""

    def __init__(self, before: int, after: int, hidden: int) -> None:
        super().__init__()
        self.mix, self.weights = conv(before, after, 1), nn.Parameter(torch.ones(after, 1, 1))
        self.gamma, self.beta = (
            nn.Sequential(conv(1, hidden, 1), nn.ReLU(), conv(hidden, after, 1)) for _ in range(2)
        )

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        x = self.mix(x)
        # The 1 starts the block as a plain convolution.
        return ((1 + self.gamma(mask)) * self.weights.to(x.dtype) + self.beta(mask)) * x


class RefineFaceNet(nn.Module):
    """Equation 4: the two branches are multiplied, where the authors' code adds them."""

    def __init__(self, narrow: int, width: int, wide: int) -> None:
        super().__init__()
        self.ahswa = _Ahswa(width, wide)
        self.irc = nn.ModuleList(
            _Modulated(*sides, narrow) for sides in ((4, width), (width, width), (width, 3))
        )
        self.irc[-1].mix.bias.data += 1  # type: ignore[union-attr, operator]

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        x = _joined(image, mask)
        for index, block in enumerate(self.irc):
            x = block(relu(x) if index else x, mask)
        return image + self.ahswa(image) * x


def _joined(image: Tensor, *more: Tensor) -> Tensor:
    return torch.cat([2 * image - 1, *more], 1).contiguous(memory_format=torch.channels_last)


def to_maps(image: Tensor, result: Tensor) -> tuple[Tensor, Tensor]:
    """A and B that turn `image` into exactly `result`.

    A is the local gain, so detail that is finer than the crop is lifted with the skin it lies on.
    """
    before, after = (
        avg_pool2d(x.clamp(0, 1) + 0.02, 5, 1, 2, False, False) for x in (image, result.detach())
    )
    scale = (after / before).clamp(0.25, 8)
    return scale, result - scale * image


class FaceShadowEraser(nn.Module):
    """Equation 1. The three flags switch its modules, as in the paper's Table 2."""

    def __init__(
        self, widths: Sequence[int], mask: bool = True, coarse: bool = True, refine: bool = True
    ) -> None:
        super().__init__()
        narrow, width, wide = widths
        self.guide = MaskGuideNet(narrow, width) if mask else None
        self.stages = nn.ModuleList()
        if coarse:
            self.stages.append(CoarseGenNet(width))
        if refine:
            self.stages.append(RefineFaceNet(narrow, width, wide))

    def forward(self, image: Tensor, initial: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`initial` is the paper's mask from the ground truth. The product has none."""
        mask = torch.zeros_like(image[:, :1]) if initial is None else initial
        # With no guide, a mask of 0 would leave the dense convolutions unused wherever the truth is unknown.
        mask = (1 + mask) / 2 if self.guide is None else self.guide(_joined(image, mask))
        result = image
        for stage in self.stages:
            result = stage(result, mask)
        return to_maps(image, result)
