"""Means over neighbouring pixels. Written as sums of slices, they train several times faster on a CPU."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate, pad


def halved(image: Tensor) -> Tensor:
    """The mean of each 2×2 block."""
    if torch.jit.is_tracing():  # the runners have a fast operator for it
        return avg_pool2d(image, 2)
    rows = image[..., ::2, :] + image[..., 1::2, :]
    return rows.unflatten(-1, (-1, 2)).sum(-1) / 4


def doubled(image: Tensor) -> Tensor:
    """Bilinear interpolation to twice the size."""
    if torch.jit.is_tracing():
        return interpolate(image, scale_factor=2.0, mode="bilinear")
    for axis in (3, 2):
        length = image.shape[axis]
        padded = torch.cat([image.narrow(axis, 0, 1), image, image.narrow(axis, -1, 1)], axis)
        halves = [0.75 * image + 0.25 * padded.narrow(axis, start, length) for start in (0, 2)]
        image = torch.stack(halves, axis + 1).flatten(axis, axis + 1)
    return image


def box_blur(image: Tensor) -> Tensor:
    """The mean of the 5×5 pixels around each one, or of those among them that lie in the picture."""
    if torch.jit.is_tracing():
        return avg_pool2d(image, 5, 1, 2, count_include_pad=False)
    return _sums(image) / _sums(torch.ones_like(image[:1, :1]))


def _sums(image: Tensor) -> Tensor:
    for axis in (-2, -1):
        length, padded = image.shape[axis], pad(image, (2, 2) if axis == -1 else (0, 0, 2, 2))
        image = sum((padded.narrow(axis, start, length) for start in (0, 1, 3, 4)), image)
    return image
