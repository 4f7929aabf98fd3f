"""The product's crop and upsampling as matrices, so that gradients pass through them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from rtshadow.pipeline.reference import footprints
from train.data import parts
from train.data.portraits import FACE, SIDE
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import Pairs
from train.synthesis.portrait_batch import PortraitBatch, luma


@dataclass
class Resampling:
    """One matrix for the rows and one for the columns, each B×1×after×before."""

    rows: Tensor
    columns: Tensor

    def __call__(self, image: Tensor) -> Tensor:
        return self.rows @ image @ self.columns.mT


class Framing:
    """A box that is a little off, as a tracked one is, in a frame that may end inside it."""

    def __init__(
        self,
        rng: BatchRng,
        batch: PortraitBatch,
        size: int,
        margin: float,
        blur: Tensor | float = 0.0,
        close_ups: float = 0.0,
    ) -> None:
        """`blur` widens the crop's pixels, in stored ones. Axis 1 of each B×2×… value is x, then y.

        `close_ups` is the share of the frames that end inside the face.
        """
        self._batch, self._size = batch, size
        self._centre = SIDE / 2 + rng.normal(0, 0.022 * FACE, 2)
        side = FACE * margin * rng.normal(0, 0.045).exp()
        # A negative step mirrors the crop, which doubles the portraits.
        self._step = torch.cat([torch.where(rng.chance(0.5), side, -side), side], 1) / size
        frame, tight = batch.frame[..., None, None], rng.chance(0.25)
        reach, close = rng.uniform(0.5, 1.0, 4), rng.chance(close_ups)
        inset = ((SIDE / 2 - FACE * torch.where(close, 0.05 + reach / 2, reach)) * (tight | close)).round()
        low, high = (
            torch.maximum(frame[:, :2], inset[:, :2]),
            torch.minimum(frame[:, 2:], SIDE - inset[:, 2:]),
        )

        pixels = torch.arange(SIDE, device=rng.device)[:, None] + 0.5
        texels = torch.arange(size, device=rng.device)[:, None] + 0.5
        in_frame = (pixels > low) & (pixels < high)
        # Beyond the frame the crop repeats its edge. Where the picture has a border, that is black or has
        # nothing to do with what lies beside it.
        letterbox, self._border = rng.chance(0.24) & ~close, rng.chance(0.7)
        self._bars = _outer(in_frame | ~letterbox)
        edges = _edges(SIDE, low * ~letterbox, torch.where(letterbox, SIDE, high))
        down = footprints(
            self._centre + (texels - size / 2) * self._step, self._step.abs().clamp(min=1) + blur, edges
        )
        places = (pixels - self._centre) / self._step + size / 2
        up = footprints(places, 1.0, _edges(size, low * 0, low * 0 + size))
        self._crop, self._upsample = Resampling(down[:, 1:], down[:, :1]), Resampling(up[:, 1:], up[:, :1])
        self._counted = _outer(in_frame & (places > 0) & (places < size))

    def crop(self, image: Tensor) -> Tensor:
        return self._crop(torch.lerp(image.flip(2, 3) * self._border, image, self._bars))

    def grid(self, field: Tensor) -> Tensor:
        """A field of stored positions (B×2×S×S) as `grid_sample`'s grid in the crop."""
        return ((self._crop(field) - self._centre) / self._step / (self._size / 2)).permute(0, 2, 3, 1)

    def pairs(self, inputs: tuple[Tensor, ...], source: Tensor, target: Tensor) -> Pairs:
        # An error shows more on a dark face than on a bright one.
        level = self._batch.mean(luma(target)).clamp(min=0.1)
        weight = self._counted * (0.65 + 0.35 * self._batch.face) * (0.5 / level).sqrt()
        unsure = self._batch.shows(parts.UNSURE)
        return Pairs(inputs, source, target, weight, self._crop, self._upsample, unsure=unsure)

    def labels(self) -> Tensor:
        """The class under the middle of each of the crop's pixels, B×1×size×size."""
        pixels = torch.arange(SIDE, device=self._centre.device, dtype=torch.float32)
        rows, columns = (
            (weights @ pixels).round().long() for weights in (self._crop.rows, self._crop.columns)
        )
        labels = self._batch.parts * self._bars
        return labels.take_along_dim(rows[..., None], 2).take_along_dim(columns[:, :, None], 3)


def _outer(mask: Tensor) -> Tensor:
    return (mask[:, 1:] & mask[:, :1].mT).float()


def _edges(length: int, low: Tensor, high: Tensor) -> Tensor:
    edges = torch.arange(length + 1.0, device=low.device)
    return torch.where(edges <= low, -torch.inf, torch.where(edges >= high, torch.inf, edges))
