"""Light on skin: shading, the face's own shadows, highlights and subsurface scattering."""

from typing import NamedTuple

import torch
from torch import Tensor

from train.data.surface import AZIMUTHS
from train.synthesis.batch_rng import BatchRng
from train.synthesis.portrait_batch import PortraitBatch, dot, power

#: In radians: how wide the edge of a shadow is under a lamp of no size.
LEAST_BLUR = 0.04


class Skin(NamedTuple):
    #: The share of each colour that scatters far below the surface, B×3×1×1.
    scatter: Tensor
    gloss: Tensor
    roughness: Tensor

    @classmethod
    def drawn(cls, rng: BatchRng) -> "Skin":
        red = rng.uniform(0.1, 0.6)
        green = red * rng.uniform(0.25, 0.7)
        scatter = torch.cat([red, green, green * rng.uniform(0.4, 1.0)], 1)
        return cls(scatter, rng.uniform(0.0, 0.045), rng.uniform(0.22, 0.5))


def second_of_three(device: torch.device) -> Tensor:
    """0, 1, 0 as 3×1×1: green, or the axis y. A copy from the host would make a GPU wait."""
    return torch.arange(3, device=device)[:, None, None] % 2


def step(x: Tensor) -> Tensor:
    """Rises smoothly from 0 at −1 to 1 at 1."""
    x = x.clamp(-1, 1)
    return 0.5 + x * (0.75 - 0.25 * x * x)


def direction(azimuth: Tensor, off_axis: Tensor) -> Tensor:
    """Unit vectors, B×3×1×1. Azimuth runs clockwise from the right; `off_axis` is from the camera."""
    return torch.cat([azimuth.cos() * off_axis.sin(), azimuth.sin() * off_axis.sin(), off_axis.cos()], 1)


def horizon(horizons: Tensor, lights: Tensor) -> Tensor:
    """Each pixel's horizon toward each of the lights (B×3×L×1), as B×L×h×w."""
    place = torch.atan2(lights[:, 1], lights[:, 0]) * (AZIMUTHS / (2 * torch.pi))
    first, rows = place.floor(), torch.arange(len(horizons), device=horizons.device)[:, None]
    before, after = (horizons[rows, (first[..., 0].long() + k) % AZIMUTHS] for k in (0, 1))
    return before + (place - first)[..., None] * (after - before)


def aim(lights: Tensor) -> Tensor:
    """What `reflect` needs of B×3×L×1 directions: each, its half-vector and its elevation. B×7×L×1×1."""
    half = torch.cat([lights[:, :2], lights[:, 2:] + 1], 1)
    half = half / half.norm(dim=1, keepdim=True).clamp(min=1e-3)
    return torch.cat([lights, half, lights[:, 2:].clamp(-1, 1).asin()], 1)[..., None]


def reflect(
    normals: Tensor, hidden_below: Tensor, aimed: Tensor, radius: Tensor | float, skin: Skin
) -> tuple[Tensor, Tensor, Tensor]:
    """Light from each of L lamps of angular `radius`, B×L×h×w: at the surface, scattered, and mirrored."""
    x, y, z = normals[:, 0:1], normals[:, 1:2], normals[:, 2:3]
    facing = x * aimed[:, 0] + y * aimed[:, 1] + z * aimed[:, 2]
    clearance = aimed[:, 6] - hidden_below
    surface = facing.clamp(min=0) * step(clearance * (1 / (radius + LEAST_BLUR)))
    scattered = (facing + 0.2).clamp(min=0) * (1 / 1.2) * step(clearance * (1 / (radius + 0.3)))
    # A GGX lobe, which a wide lamp widens, with Schlick's rise toward grazing light.
    width = skin.roughness**2 + 0.2 * radius**2
    half = x * aimed[:, 3] + y * aimed[:, 4] + z * aimed[:, 5]
    lobe = half * half * (width - 1) + 1
    fresnel = skin.gloss * (1 + 30 * (1 - aimed[:, 5]) ** 5) * width / 4
    return surface, scattered, fresnel * surface / (lobe * lobe * (z * facing).clamp(min=0.25) + 1e-4)


def diffuse(surface: Tensor, scattered: Tensor, skin: Skin) -> Tensor:
    return surface + skin.scatter * (scattered - surface)


class Sky(NamedTuple):
    """Ambient light: a colour, and for each channel how it varies with the normal."""

    colour: Tensor
    slope: Tensor
    slope_colour: Tensor

    @classmethod
    def drawn(cls, rng: BatchRng, colour: Tensor) -> "Sky":
        slope = rng.normal(0, 0.28, 3) - 0.12 * second_of_three(rng.device)
        return cls(colour, slope, rng.colour(rng.normal(-0.08, 0.2), 0.06))

    def on(self, normals: Tensor) -> Tensor:
        lean = dot(normals, self.slope) - 0.8 * self.slope[:, 2:]
        return self.colour * (1 + lean * self.slope_colour).clamp(min=0.25)


def separate(batch: PortraitBatch, flatten: Tensor) -> tuple[Tensor, Tensor]:
    """A portrait as albedo and its own highlights, with a share of its own shading taken out."""
    linear = batch.linear
    # Highlights are white, so they show best in blue, where skin is darkest.
    shine = ((linear[:, 2:] - 1.25 * batch.colour[:, 2:]) * 0.4).clamp(0, 0.06) * batch.face
    shine = torch.minimum(shine, 0.5 * torch.minimum(linear[:, :1], linear[:, 1:2]))
    return (linear - shine) * power(batch.own_shading(), -flatten), shine
