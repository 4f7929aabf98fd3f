"""Swin's attention within windows, on B×C×H×W features whose sides are multiples of 8."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from train.networks import conv

_WINDOW = 8


def _windows(x: Tensor) -> Tensor:
    """B×C×H×W to B×windows×pixels×C."""
    batch, channels, height, width = map(int, x.shape)
    x = x.permute(0, 2, 3, 1).reshape(-1, _WINDOW, width // _WINDOW, _WINDOW, channels)
    return x.transpose(1, 2).reshape(batch, height * width // _WINDOW**2, _WINDOW**2, channels)


def _picture(x: Tensor, height: int, width: int) -> Tensor:
    channels = int(x.shape[-1])
    x = x.reshape(-1, width // _WINDOW, _WINDOW, _WINDOW, channels).transpose(1, 2)
    return x.reshape(-1, height, width, channels).permute(0, 3, 1, 2)


class _Norm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x.permute(0, 2, 3, 1), self.normalized_shape, self.weight, self.bias).permute(
            0, 3, 1, 2
        )


class WindowBlock(nn.Module):
    """One head with a relative position bias, a depthwise convolution, and a feed-forward layer ×3.

    Its linear layers are 1×1 convolutions, which TensorRT builds for every card.
    """

    def __init__(self, width: int, shift: int) -> None:
        super().__init__()
        self._shift = shift
        self.project = nn.Sequential(_Norm(width), conv(width, 3 * width, 1))
        self.bias = nn.Parameter(torch.zeros((2 * _WINDOW - 1) ** 2))
        places = (torch.arange(_WINDOW)[:, None] * (2 * _WINDOW - 1) + torch.arange(_WINDOW)).flatten()
        self.apart = nn.Buffer(places[:, None] - places + places[-1], persistent=False)
        self.blend = nn.Sequential(conv(width, width, groups=width), conv(width, width, 1))
        self.feed = nn.Sequential(
            _Norm(width), conv(width, 3 * width, 1), nn.GELU(), conv(3 * width, width, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.blend(self.attend(self.project(x)))
        return x + self.feed(x)

    def attend(self, x: Tensor) -> Tensor:
        """`x` holds queries, keys and values."""
        shift, (height, width) = self._shift, map(int, x.shape[2:])
        bias = self.bias[self.apart]
        if shift:
            x = x.roll((-shift, -shift), (2, 3))
            # Pixels that the shift carried round an edge must not see those of the opposite one.
            rows, columns = ((torch.arange(n, device=x.device) >= n - shift).float() for n in (height, width))
            part = _windows((2 * rows[:, None] + columns)[None, None])
            bias = bias - 100 * (part - part.transpose(2, 3)).abs()
        query, key, value = _windows(x).split(int(x.shape[1]) // 3, -1)
        scores = query @ key.transpose(2, 3) * int(key.shape[-1]) ** -0.5 + bias.to(x.dtype)
        x = _picture(scores.softmax(-1).to(x.dtype) @ value, height, width)
        return x.roll((shift, shift), (2, 3)) if shift else x
