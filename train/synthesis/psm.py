"""Cast shadows as Portrait Shadow Manipulation draws them (section 3.1): a flat mask over a portrait.

Lengths are in pixels of the paper's crop of 256, whatever the size of ours.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from train.synthesis import occluders
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import Pairs, of_crops
from train.synthesis.photo_set import PhotoSet
from train.synthesis.portrait_batch import GAMMA, power

_PAPER_SIDE = 256
#: Equation 3: the Gaussians, and each one's weight in red, green and blue.
_SIGMAS = (0.042, 0.220, 0.433, 0.753, 1.412, 2.722)
_SCATTER = (
    (0.220, 0.101, 0.119, 0.114, 0.364, 0.080),
    (0.437, 0.355, 0.208, 0.0, 0.0, 0.0),
    (0.635, 0.365, 0.0, 0.0, 0.0, 0.0),
)


@dataclass(frozen=True)
class Style:
    """Switching one off gives the paper's No-Color, No-SS or No-SV."""

    colour: bool = True
    scattering: bool = True
    variation: bool = True


def perlin(rng: BatchRng, cells: int, octaves: int, persistence: Tensor | float, side: int) -> Tensor:
    """Gradient noise, B×1×side×side. The first octave has `cells` a side and lies within ±1."""
    layers = []
    for octave in range(octaves):
        count = cells * 2**octave
        places = (torch.arange(side, device=rng.device)[:, None] + 0.5) * (count / side)
        offsets = places - torch.arange(count + 1, device=rng.device)
        near = (1 - offsets.abs()).clamp(min=0)
        fade = near**3 * (near * (near * 6 - 15) + 10)
        slopes = torch.nn.functional.normalize(rng.normal(0, 1, 2, count + 1)) * 2**0.5
        across, down = slopes.split(1, 1)
        layers.append(
            (fade @ across @ (fade * offsets).T + (fade * offsets) @ down @ fade.T) * persistence**octave
        )
    return torch.stack(layers).sum(0)


class Psm:
    def __init__(self, assets: Assets[PhotoSet], style: Style) -> None:
        self._assets, self._style, device = assets, style, assets.device
        shapes = occluders.shapes(assets.silhouettes, assets.validate)
        small = np.stack([cv2.resize(shape, (128, 128), None, 0, 0, cv2.INTER_AREA) for shape in shapes])
        self._shapes = torch.from_numpy(small)[:, None].to(device) / 255
        # Blurs are products in the Fourier domain, where any radius costs the same.
        self._side = side = min(2 * assets.size, _PAPER_SIDE)
        down, across = (
            f(side, _PAPER_SIDE / side, device=device) for f in (torch.fft.fftfreq, torch.fft.rfftfreq)
        )
        self._frequency = (2 * torch.pi * torch.hypot(down[:, None], across)).clamp(min=1e-4)
        self._sigmas = torch.tensor(_SIGMAS, device=device)[:, None, None]
        self._scatter = torch.nn.functional.normalize(torch.tensor(_SCATTER, device=device), 1)

    def __call__(self, rng: BatchRng) -> Pairs:
        assets, style = self._assets, self._style
        target, person = assets.people.pick(rng, assets).layers.split(3, 1)
        mask = interpolate(self._soft(rng, self._outline(rng)), assets.size, mode="area") * person
        own = torch.eye(3, device=rng.device)
        jitter = torch.lerp(rng.uniform(-0.11, 0.12, 9), rng.uniform(0.89, 1.08, 9), own.view(9, 1, 1))
        colours = jitter.view(-1, 3, 3) if style.colour else own
        patches = perlin(rng, 2, 2, rng.uniform(0.05, 0.25), assets.size) * style.variation
        lit = power(target, GAMMA)
        shaded = (colours @ lit.flatten(2)).view_as(lit) * (0.5 + 0.5 * patches).clamp(0, 1)
        source = power(torch.lerp(lit, shaded, mask), 1 / GAMMA).clamp(max=1)  # equation 2
        return of_crops(source, target)

    def _outline(self, rng: BatchRng) -> Tensor:
        """Half are tiled silhouettes, and half noise."""
        places = (torch.arange(self._side, device=rng.device) + 0.5) / self._side
        scale = rng.uniform(0.3, 0.6)
        x, y = ((at / scale + rng.uniform()) % 1 * 2 - 1 for at in (places, places[:, None]))
        grid = torch.stack(torch.broadcast_tensors(x, y), -1)[:, 0]
        tiles = grid_sample(rng.pick(self._shapes), grid, "bilinear", "border", False)
        return torch.where(rng.chance(0.5), tiles, perlin(rng, 4, 4, rng.uniform(0, 0.85), self._side) > 0.15)

    def _soft(self, rng: BatchRng, outline: Tensor) -> Tensor:
        """The mask for each colour, after scattering and the penumbra."""
        style = self._style
        spread = rng.uniform(0.5, 5) * rng.chance(0.5) * style.scattering
        bells = (-0.5 * (self._sigmas * spread * self._frequency) ** 2).exp()
        spectrum = torch.fft.rfft2(outline) * torch.einsum("ck,bkhw->bchw", self._scatter, bells)

        def disc(radius: Tensor) -> Tensor:
            phase = radius * self._frequency
            return torch.fft.irfft2(spectrum * (2 * torch.special.bessel_j1(phase) / phase))

        varies, least = rng.chance(0.5) & style.variation, 1.0 + rng.chance(0.5)
        sharp = disc(torch.where(varies, least, rng.uniform(1, 9)))
        level = (1 + 2 * perlin(rng, 2, 1, 1.0, self._side)).clamp(0, 2) * varies
        blurred = torch.lerp(sharp, disc(2 * least), level.clamp(max=1))
        return torch.lerp(blurred, disc(4 * least), (level - 1).clamp(min=0)).clamp(0, 1)
