"""The trained networks that run before the one in training, as they do in the product."""

import torch
from torch import Tensor

from train import processes
from train.checkpoint import Checkpoint
from train.data.parts import BEARD, CLASSES, FACE, HAIR, HAT
from train.networks.skin import resized
from train.synthesis import edges
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import Pairs

#: The share of the training pairs in which hats are called hair, and in which all but the face is. The parts
#: network errs more on unseen pictures, so the shadow networks must also judge for themselves.
_MISLED = 0.1


def digest(guides: dict[str, Checkpoint]) -> str:
    """A short name for exactly these networks' weights."""
    return "+".join(saved.digest() for saved in guides.values())


class Guide:
    def __init__(self, guides: dict[str, Checkpoint], device: torch.device) -> None:
        """`guides` holds the checkpoint of each stage in `Settings.guides`."""
        self._settings = {stage: saved.settings for stage, saved in guides.items()}
        self._networks = {
            stage: torch.compile(saved.network().to(device, memory_format=torch.channels_last), dynamic=False)  # type: ignore[call-overload]
            for stage, saved in guides.items()
        }
        self._classes = torch.arange(CLASSES, device=device)[:, None, None]

    @torch.no_grad()
    def __call__(self, pairs: Pairs, rng: BatchRng | None = None) -> Pairs:
        """The pairs with those networks' outputs as their last inputs.

        With a `rng`, some of the parts that a foreign or a facial network gets are wrong on purpose.
        """
        if not self._networks:
            return pairs
        image = pairs.inputs[0]
        (parts,) = self._run("parts", image)
        if "foreign" not in self._networks:
            return pairs._replace(inputs=(*pairs.inputs, self._misled(parts, rng) if rng else parts))
        maps = self._run("foreign", image, *([parts] if self._settings["foreign"].guides else []))
        scale, offset = (resized(one, image.shape[-1] // 2) for one in maps)
        return edges.aim(pairs, scale, offset, parts)

    def _run(self, stage: str, image: Tensor, *more: Tensor) -> tuple[Tensor, ...]:
        with processes.mixed_precision(image.device):
            return self._networks[stage](resized(image, self._settings[stage].size), *more)

    def _misled(self, parts: Tensor, rng: BatchRng) -> Tensor:
        classes, luck = self._classes, rng.uniform()
        wrong = torch.where(luck < _MISLED, classes == HAT, (classes != FACE) & (classes != BEARD))
        moved = parts * (wrong & (luck < 2 * _MISLED))
        return parts - moved + moved.sum(1, keepdim=True) * (classes == HAIR)
