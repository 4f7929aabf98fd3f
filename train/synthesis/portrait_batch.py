"""Batches of stored portraits, as tensors."""

import operator
from functools import reduce
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rtshadow.errors import InputError
from rtshadow.pipeline.geometry import Array
from train.data import parts
from train.data.portraits import whole
from train.outfits import bank

GAMMA = 2.2
_IMAGES = ["rgb", "normals", "depth", "person", "face", "parts", "horizons", "mirror"]
_VALUES = ["frame", "light", "colour", "asymmetry", "shadowed", "brim_shadow"]


class PortraitBatch(NamedTuple):
    """The fields of `portraits.RECORD`, in their own units, with a batch axis."""

    linear: Tensor
    normals: Tensor
    depth: Tensor
    person: Tensor
    #: The landmarks' hull, less whatever is in front of it.
    face: Tensor
    parts: Tensor
    horizons: Tensor
    mirror: Tensor
    frame: Tensor
    light: Tensor
    colour: Tensor
    asymmetry: Tensor
    shadowed: Tensor
    brim_shadow: Tensor
    #: Whether the person wears a hat.
    hatted: Tensor

    def shows(self, *classes: int) -> Tensor:
        """True where the label is one of these classes of `data.parts`."""
        return _among(self.parts, *classes)

    def own_shading(self) -> Tensor:
        """The smooth shading that the portrait came with, about 1 in the middle of the face."""
        return (1 + dot(self.normals, self.light) - 0.8 * self.light[:, 2:]).clamp(0.3, 2.0)

    def bare(self) -> Tensor:
        """About 1 on the skin of the face, and less on hair and clothes, which are not as glossy."""
        return (self.linear[:, :1] / self.colour[:, :1] * 2.5).clamp(max=1) * (0.5 + 0.5 * self.face)

    def mean(self, image: Tensor) -> Tensor:
        """The mean over the face, B×C×1×1."""
        return (image * self.face).sum((2, 3), keepdim=True) / self.face.sum((2, 3), keepdim=True)


def _among(labels: Tensor, *classes: int) -> Tensor:
    return reduce(operator.or_, [labels == one for one in classes])


def dot(a: Tensor, b: Tensor) -> Tensor:
    """Over three channels, written out so that it fuses with its neighbours."""
    return a[:, 0:1] * b[:, 0:1] + a[:, 1:2] * b[:, 1:2] + a[:, 2:3] * b[:, 2:3]


def luma(image: Tensor) -> Tensor:
    return 0.3 * image[:, 0:1] + 0.59 * image[:, 1:2] + 0.11 * image[:, 2:3]


def side_of_split(usable: Tensor, held_out: Tensor, validate: bool) -> Tensor:
    """Those to train or to validate on. A set too small to have a held-out person validates on all."""
    chosen = usable & (held_out == validate)
    return torch.where(chosen.any(), chosen, usable)


class PortraitSet:
    """All records and their outfits on one device, where a batch is picked with no help from the host.

    They are numbered together: first the portraits as they are, and then the outfits.
    """

    def __init__(self, records: Array, device: torch.device) -> None:
        def put(values: Array) -> Tensor:
            return torch.from_numpy(values).to(device)

        outfits = bank.load(records)
        portrait = np.r_[np.arange(len(records)), outfits["portrait"]]
        self._portrait, self._count = put(portrait), len(records)
        self._images = {name: put(records[name]) for name in _IMAGES}
        self._outfits = {
            name: put(outfits[name]) for name in (*_IMAGES, "drawn") if name in (*bank.REPLACED, "drawn")
        }
        self._values = {name: put(records[name][portrait]) for name in (*_VALUES, "held_out")}
        cover = np.r_[records["cover"], outfits["cover"]]
        self._hatted = put(cover[:, parts.HAT] > parts.WORN_HAT)
        self._in_sunglasses = put(cover[:, parts.SUNGLASSES] > 0.005)

    def weights(self, validate: bool, most_asymmetry: float, outfits: float = 0.0) -> Tensor:
        """The chance of each portrait that can be lit anew. All outfits together have `outfits`."""
        red, green, blue = self._values["colour"].unbind(1)
        # Very dark pictures and coloured stage light say little about skin.
        usable = (red > 0.17) & (green > 0.45 * red) & (green < 1.05 * red) & (blue < 1.1 * red)
        usable &= (self._values["asymmetry"] < most_asymmetry) & ~self._values["shadowed"]
        if not usable.any():
            raise InputError("none of the portraits is lit evenly enough to train on")
        # Most tight crops are soft, and lack the top of the head.
        return self._shares(usable, validate, whole(self._values["frame"]) ** 2, outfits)

    def any_light(self, validate: bool, outfits: float) -> Tensor:
        """As `weights`, over all portraits however they are lit. Real shadows under a hat are the rarest."""
        usable = self._values["colour"].amin(1) > 0.01
        return self._shares(usable, validate, 1 + 5.0 * self._values["brim_shadow"], outfits)

    def _shares(self, usable: Tensor, validate: bool, weights: Tensor, outfits: float) -> Tensor:
        weights = weights * side_of_split(usable, self._values["held_out"], validate)
        plain, dressed = (one / one.sum().clamp(min=1e-6) for one in weights.split(self._count))
        return torch.cat([plain * (1 - outfits), dressed * outfits])

    def rarity(self) -> Tensor:
        """From 1 for light faces to 2 for dark ones, of which the portraits hold few.

        It is more with a hat, and most with sunglasses too: shade beside those is easily taken for them.
        """
        worn = 1 + self._hatted * (0.4 + 2.5 * self._in_sunglasses)
        return (0.5 / self._values["colour"].mean(1)).clamp(1, 2) * worn

    def pick(self, index: Tensor, toe: Tensor) -> PortraitBatch:
        """The portraits, taken to have been encoded with that `toe`."""
        portrait, outfit = self._portrait[index], (index - self._count).clamp(min=0)
        dressed = (index >= self._count)[:, None, None, None]
        # Rows of the portrait and of an outfit, of which `_unpack` takes one.
        plain = {name: values.index_select(0, portrait) for name, values in self._images.items()}
        worn = {name: values.index_select(0, outfit) for name, values in self._outfits.items()}
        values = {name: self._values[name][index] for name in _VALUES}
        return _unpack(toe, plain | values, worn, dressed, self._hatted[index])


@torch.compile(dynamic=False)
def _unpack(
    toe: Tensor, plain: dict[str, Tensor], worn: dict[str, Tensor], dressed: Tensor, hatted: Tensor
) -> PortraitBatch:
    def image(name: str) -> Tensor:
        return torch.where(dressed, worn[name].float(), plain[name].float())

    labels = image("parts")
    hidden = _among(labels, parts.OTHER, parts.HAT, parts.SUNGLASSES, parts.HAND)
    return PortraitBatch(
        decode(image("rgb") / 255, toe),
        image("normals") / 127.5 - 1,
        plain["depth"] / 170 - 1,
        image("person") / 255,
        plain["face"] / 255 * torch.where(hidden, 0.001, 1.0),
        labels,
        torch.where(dressed & worn["drawn"], -0.2, (plain["horizons"] / 255 - 0.5) * torch.pi),
        plain["mirror"].float(),
        plain["frame"],
        plain["light"][..., None, None],
        decode(plain["colour"][..., None, None], toe),
        plain["asymmetry"][:, None, None, None],
        plain["shadowed"][:, None, None, None],
        plain["brim_shadow"][:, None, None, None],
        hatted[:, None, None, None],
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
