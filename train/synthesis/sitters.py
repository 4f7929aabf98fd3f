"""Batches of stored portraits, as tensors."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rtshadow.errors import InputError
from rtshadow.pipeline.geometry import Array
from train.data.portraits import SIDE

GAMMA = 2.2
_IMAGES = ["rgb", "normals", "depth", "person", "face", "horizons"]
_VALUES = ["mirror", "frame", "light", "colour", "asymmetry"]


class Sitters(NamedTuple):
    """The fields of `portraits.RECORD`, in their own units, with a batch axis."""

    linear: Tensor
    normals: Tensor
    depth: Tensor
    person: Tensor
    face: Tensor
    horizons: Tensor
    mirror: Tensor
    frame: Tensor
    light: Tensor
    colour: Tensor
    asymmetry: Tensor

    def own_shading(self) -> Tensor:
        """The smooth shading that the portrait came with, about 1 in the middle of the face."""
        return (1 + dot(self.normals, self.light) - 0.8 * self.light[:, 2:]).clamp(0.3, 2.0)

    def bare(self) -> Tensor:
        """About 1 on the skin of the face, and less on hair and clothes, which are not as glossy."""
        return (self.linear[:, :1] / self.colour[:, :1] * 2.5).clamp(max=1) * (0.5 + 0.5 * self.face)

    def mean(self, image: Tensor) -> Tensor:
        """The mean over the face, B×C×1×1."""
        return (image * self.face).sum((2, 3), keepdim=True) / self.face.sum((2, 3), keepdim=True)


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Over three channels, written out so that it fuses with its neighbours."""
    return a[:, 0:1] * b[:, 0:1] + a[:, 1:2] * b[:, 1:2] + a[:, 2:3] * b[:, 2:3]


def luma(image: Tensor) -> Tensor:
    return 0.3 * image[:, 0:1] + 0.59 * image[:, 1:2] + 0.11 * image[:, 2:3]


def side_of_split(usable: Tensor, held_out: Tensor, validate: bool) -> Tensor:
    """Those to train or to validate on. A set too small to have a held-out person validates on all."""
    chosen = usable & (held_out == validate)
    return torch.where(chosen.any(), chosen, usable)


class Portraits:
    """All records on one device, where a batch is picked with no help from the host."""

    def __init__(self, records: Array, device: torch.device) -> None:
        fields = {name: records[name] for name in _IMAGES} | {
            name: np.array(records[name]) for name in _VALUES
        }
        self._fields = {name: torch.from_numpy(values).to(device) for name, values in fields.items()}
        self._held_out = torch.from_numpy(np.array(records["held_out"])).to(device)

    def weights(self, validate: bool, most_asymmetry: float) -> Tensor:
        """How often to draw each portrait."""
        colour, frame = self._fields["colour"], self._fields["frame"]
        red, green, blue = colour.unbind(1)
        # Very dark pictures and coloured stage light say little about skin.
        usable = (red > 0.17) & (green > 0.45 * red) & (green < 1.05 * red) & (blue < 1.1 * red)
        usable &= self._fields["asymmetry"] < most_asymmetry
        if not usable.any():
            raise InputError("none of the portraits is lit evenly enough to train on")
        whole = ((frame[:, 2] - frame[:, 0]) * (frame[:, 3] - frame[:, 1])) / SIDE**2
        return side_of_split(usable, self._held_out, validate) * whole

    def rarity(self) -> Tensor:
        """From 1 for light faces to 2 for dark ones, of which the portraits hold few."""
        return (0.5 / self._fields["colour"].mean(1)).clamp(1, 2)

    def pick(self, index: Tensor, toe: Tensor) -> Sitters:
        """The portraits, taken to have been encoded with that `toe`."""
        return _unpack(toe, *(self._fields[name].index_select(0, index) for name in _IMAGES + _VALUES))


@torch.compile(dynamic=False)
def _unpack(toe: Tensor, *fields: Tensor) -> Sitters:
    rgb, normals, depth, person, face, horizons, mirror, frame, light, colour, asymmetry = fields
    return Sitters(
        decode(rgb / 255, toe),
        normals / 127.5 - 1,
        depth / 170 - 1,
        person / 255,
        face / 255,
        (horizons / 255 - 0.5) * torch.pi,
        mirror.float(),
        frame,
        light[..., None, None],
        decode(colour[..., None, None], toe),
        asymmetry[:, None, None, None],
    )


def _foot(gamma: Tensor | float, toe: Tensor) -> Tensor:
    return power(toe / (1 + toe), gamma)


def decode(values: Tensor, toe: Tensor) -> Tensor:
    """Display values to linear light. The larger the `toe`, the more light a dark value stands for."""
    foot = _foot(GAMMA, toe)
    return (power((values + toe) * (1 / (1 + toe)), GAMMA) - foot).clamp(min=0) * (1 / (1 - foot))


def encode(linear: Tensor, gamma: Tensor | float, toe: Tensor) -> Tensor:
    foot = _foot(gamma, toe)
    return power(linear * (1 - foot) + foot, 1 / gamma) * (1 + toe) - toe


def power(base: Tensor, exponent: Tensor | float) -> Tensor:
    """Several times faster than `pow` on a CPU."""
    return (base.clamp(min=1e-7).log() * exponent).exp()
