"""From linear light to the values that a camera writes. A pair's two pictures share one camera."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from train.data.portraits import SIDE
from train.synthesis.batch_rng import BatchRng
from train.synthesis.portrait_batch import GAMMA, PortraitBatch, encode, luma


class Camera(NamedTuple):
    gain: Tensor
    saturation: Tensor
    #: Cameras hide colour noise by taking colour out of dark pixels. This light keeps half of it.
    fade: Tensor
    veil: Tensor
    #: The tone curve's foot: 0.055 in sRGB, 0.099 in BT.709, and more in most cameras.
    toe: Tensor
    knee: Tensor
    #: 0 rolls each channel off alone, which bleaches bright skin; 1 keeps its colour, as phones do.
    hue_kept: Tensor
    gamma: Tensor
    contrast: Tensor
    sharpening: Tensor
    chroma_blur: Tensor
    noise: Tensor

    @classmethod
    def drawn(cls, rng: BatchRng, stops: Tensor, toe: Tensor, grey_share: float, noise: Tensor) -> "Camera":
        """`stops` is the exposure on top of `meter`'s, and `noise` a bank of unit noise, N×3×S×S."""
        level = rng.log_uniform(0.001, 0.012) * (1 + 0.5 * (-stops).clamp(min=0))
        return cls(
            gain=2**stops * rng.colour(rng.normal(0, 0.06), 0.025),
            saturation=rng.normal(1.0, 0.13).clamp(0.6, 1.3) * ~rng.chance(grey_share),
            fade=rng.constant(0),
            veil=rng.normal(0, 0.004).clamp(-0.003, 0.02) * 2 ** stops.clamp(max=0) * rng.chance(0.6),
            toe=toe,
            knee=rng.uniform(0.15, 0.9),
            hue_kept=rng.uniform(-0.3, 1.2).clamp(0, 1),
            gamma=rng.normal(GAMMA, 0.22).clamp(1.5, 2.6),
            contrast=rng.normal(0.05, 0.17).clamp(-0.3, 0.45),
            sharpening=rng.normal(0.25, 0.55).clamp(-1, 1.4),
            chroma_blur=rng.uniform(0, 1.5).clamp(max=1),
            noise=rng.pick(noise) * level,
        )

    def plain(self) -> "Camera":
        """The same exposure with nothing else."""
        zero = torch.zeros_like(self.veil)
        return Camera(
            luma(self.gain),
            zero + 1,
            zero,
            zero,
            self.toe,
            zero + 0.999,
            zero,
            zero + GAMMA,
            zero,
            zero,
            zero,
            self.noise * 0,
        )


def meter(batch: PortraitBatch, scene: Tensor) -> Tensor:
    """The gain that makes the lit part of the face as bright as it was in the portrait."""

    def level(image: Tensor) -> Tensor:
        return batch.mean(luma(image) ** 2) / batch.mean(luma(image)).clamp(min=1e-6)

    return level(batch.linear).clamp(0.04, 0.5) / level(scene).clamp(min=1e-5)


@torch.compile(dynamic=False)
def _tone(scene: Tensor, camera: Camera) -> Tensor:
    x = scene * camera.gain
    saturation = camera.saturation * (1 - camera.fade / (luma(x).clamp(min=0) + 2 * camera.fade + 1e-6))
    x = (luma(x) + saturation * (x - luma(x)) + camera.veil).clamp(min=0)
    lead = torch.lerp(x, torch.maximum(x, x[:, :1]), camera.hue_kept).clamp(min=camera.knee)
    over = (lead - camera.knee) / (1 - camera.knee)
    x = encode(x * (camera.knee + (1 - camera.knee) * over / (1 + over)) / lead, camera.gamma, camera.toe)
    return x + camera.contrast * x * (1 - x) * (2 * x - 1)


@torch.compile(dynamic=False)
def _finish(padded: Tensor, camera: Camera) -> Tensor:
    image = padded[..., 1:-1, 1:-1]
    rows = padded[..., :-2, :] + 2 * padded[..., 1:-1, :] + padded[..., 2:, :]
    detail = image - (rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]) / 16
    image = image + camera.sharpening * luma(detail) - camera.chroma_blur * (detail - luma(detail))
    colourful = (camera.saturation > 0) * 0.5
    return (image + camera.noise[:, :1] + colourful * (camera.noise - camera.noise[:, :1])).clamp(0, 1)


def develop(scene: Tensor, camera: Camera) -> Tensor:
    """Display-encoded values on 0 to 1."""
    return _finish(pad(_tone(scene, camera), (1, 1, 1, 1), "replicate"), camera)


def noise_bank(device: torch.device, side: int = SIDE) -> Tensor:
    return BatchRng(0, 61, device).normal(channels=3, side=side)
