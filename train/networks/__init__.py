"""Each network takes its stage's inputs and returns A and B."""

from torch import nn


def zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    """A last layer that starts by changing nothing."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def conv(before: int, after: int, kernel: int = 3, dilation: int = 1, **options: int) -> nn.Conv2d:
    """A convolution that is padded to keep the size."""
    return nn.Conv2d(before, after, kernel, padding=kernel // 2 * dilation, dilation=dilation, **options)  # type: ignore[arg-type]
