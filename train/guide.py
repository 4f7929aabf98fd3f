"""The trained parts network, which labels each crop for a shadow network as it does in the product."""

import torch
from torch import Tensor

from train import processes
from train.checkpoint import Checkpoint
from train.data.parts import BEARD, CLASSES, FACE, HAIR, HAT
from train.networks.skin import resized
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import Pairs

#: The share of the training pairs in which hats are called hair, and in which all but the face is. The parts
#: network errs more on unseen pictures, so the shadow networks must also judge for themselves.
_MISLED = 0.1


class Guide:
    def __init__(self, saved: Checkpoint, device: torch.device) -> None:
        network = saved.network().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._network, self._size = torch.compile(network, dynamic=False), saved.settings.size
        self._classes = torch.arange(CLASSES, device=device)[:, None, None]

    @torch.no_grad()
    def __call__(self, pairs: Pairs, rng: BatchRng | None = None) -> Pairs:
        """The pairs with `parts` as their last input. With a `rng`, some of those are wrong on purpose."""
        with processes.mixed_precision(pairs.source.device):
            (parts,) = self._network(resized(pairs.inputs[0], self._size))
        return pairs._replace(inputs=(*pairs.inputs, self._misled(parts, rng) if rng else parts))

    def _misled(self, parts: Tensor, rng: BatchRng) -> Tensor:
        classes, luck = self._classes, rng.uniform()
        wrong = torch.where(luck < _MISLED, classes == HAT, (classes != FACE) & (classes != BEARD))
        moved = parts * (wrong & (luck < 2 * _MISLED))
        return parts - moved + moved.sum(1, keepdim=True) * (classes == HAIR)
