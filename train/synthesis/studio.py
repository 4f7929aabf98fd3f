"""What a synthesis works with: the people, the occluders, the backgrounds and the camera's noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Generic, TypeVar

import torch
from torch import Tensor

from train.synthesis import backgrounds
from train.synthesis.camera import noise_bank
from train.synthesis.draw import Draw
from train.synthesis.sitters import Sitters, resized

_People = TypeVar("_People")


@dataclass
class Studio(Generic[_People]):
    people: _People
    silhouettes: Path
    device: torch.device
    #: Whether to use the people, occluders and backgrounds that training never sees.
    validate: bool
    #: The network's crop.
    size: int
    margin: float

    @cached_property
    def noise(self) -> Callable[[int], Tensor]:
        """The bank of noise for pictures of a side."""
        return cache(partial(noise_bank, device=self.device))

    @cached_property
    def _backgrounds(self) -> Tensor:
        return torch.from_numpy(backgrounds.bank(self.count(1200), self.validate)).to(self.device)

    def count(self, for_training: int) -> int:
        return for_training // 8 if self.validate else for_training

    def pattern(self, draw: Draw, side: int) -> Tensor:
        """Pictures of nothing in particular, on 0 to 255."""
        return resized(draw.pick(self._backgrounds).float(), side)

    def background(self, draw: Draw, sitters: Sitters, swapped: Tensor, brightness: Tensor) -> Tensor:
        """What lies behind each sitter, in linear light, and nothing where the sitter is."""
        return _behind(sitters, self.pattern(draw, sitters.side), swapped.float(), brightness)


@torch.compile(dynamic=False)
def _behind(sitters: Sitters, other: Tensor, swapped: Tensor, brightness: Tensor) -> Tensor:
    return torch.lerp(sitters.linear, (other / 255) ** 2, swapped) * brightness * (1 - sitters.person)
