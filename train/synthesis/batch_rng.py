"""Seeded random numbers, one for each picture of a batch."""

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate


class BatchRng:
    """Values come as B×C×1×1, ready to broadcast over pictures."""

    def __init__(self, seed: int, count: int, device: torch.device) -> None:
        self.count, self.device = count, device
        self._generator = torch.Generator(device).manual_seed(seed)

    def constant(self, value: float) -> Tensor:
        return torch.full((self.count, 1, 1, 1), float(value), device=self.device)

    def uniform(self, low: float = 0.0, high: float = 1.0, channels: int = 1) -> Tensor:
        shape = (self.count, channels, 1, 1)
        return torch.empty(shape, device=self.device).uniform_(low, high, generator=self._generator)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def normal(self, mean: float = 0.0, spread: float = 1.0, channels: int = 1, side: int = 1) -> Tensor:
        shape = (self.count, channels, side, side)
        return torch.empty(shape, device=self.device).normal_(mean, spread, generator=self._generator)

    def chance(self, probability: float) -> Tensor:
        return self.uniform() < probability

    def index(self, weights: Tensor) -> Tensor:
        """B indices, each drawn in proportion to `weights`."""
        return torch.multinomial(weights, self.count, replacement=True, generator=self._generator)

    def pick(self, bank: Tensor) -> Tensor:
        return bank[torch.randint(len(bank), (self.count,), device=self.device, generator=self._generator)]

    def field(self, cells: int, side: int) -> Tensor:
        """Smooth noise of about unit spread, B×1×side×side."""
        coarse = interpolate(self.normal(side=cells), size=4 * cells, mode="bicubic")
        return interpolate(coarse, size=side, mode="bilinear")

    def colour(self, warmth: Tensor, tint: float) -> Tensor:
        """A light's colour: `warmth` is half of log(red / blue), and `tint` the spread toward green."""
        green = self.normal(0, tint)
        return torch.cat([warmth * 0.8 - green, green * 0.6, -warmth * 1.2 - green], 1).exp()
