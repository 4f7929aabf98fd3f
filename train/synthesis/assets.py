"""What a synthesis works with: the people, the occluders, the backgrounds and the camera's noise."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from train.synthesis import backgrounds
from train.synthesis.batch_rng import BatchRng
from train.synthesis.camera import noise_bank
from train.synthesis.portrait_batch import PortraitBatch


@dataclass
class Assets[People]:
    people: People
    silhouettes: Path
    device: torch.device
    #: Whether to use the people, occluders and backgrounds that training never sees.
    validate: bool
    #: The network's crop.
    size: int
    margin: float

    @cached_property
    def noise(self) -> Tensor:
        return noise_bank(self.device)

    @cached_property
    def _backgrounds(self) -> Tensor:
        return torch.from_numpy(backgrounds.bank(self.count(1200), self.validate)).to(self.device)

    def count(self, for_training: int) -> int:
        return for_training // 8 if self.validate else for_training

    def background(self, rng: BatchRng, batch: PortraitBatch, swapped: Tensor, brightness: Tensor) -> Tensor:
        """What lies behind each person, in linear light, and nothing where the person is."""
        return _behind(batch, rng.pick(self._backgrounds), swapped.float(), brightness)


@torch.compile(dynamic=False)
def _behind(batch: PortraitBatch, other: Tensor, swapped: Tensor, brightness: Tensor) -> Tensor:
    return torch.lerp(batch.linear, (other / 255) ** 2, swapped) * brightness * (1 - batch.person)
