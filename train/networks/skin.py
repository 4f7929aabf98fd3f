"""What the shadow networks know of the skin without having to learn it: where it is, and how it is lit."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from train.data.parts import BEARD, FACE, HAIR, HAT, WORN_HAT
from train.networks.pooling import halved

#: The probabilities of skin, beard or hair below which the gate is shut, and from which it is open.
_SHUT, _OPEN = 0.15, 0.55
#: Skin counts as grey where its channels differ by less than the first share of its level, and as coloured
#: from the second. Real skin has about 0.15.
_GREY, _COLOURED = 0.015, 0.045


def middle(image: Tensor) -> Tensor:
    """The middle of a crop, which the face fills."""
    side = image.shape[-1]
    inner = slice(side * 5 // 16, side * 11 // 16)
    return image[..., inner, inner]


def bell(side: int, device: torch.device) -> Tensor:
    """side×side: 1 in the middle of a crop, 0.3 at the face's edge, and nearly 0 at the crop's."""
    along = (-(torch.linspace(-1.8, 1.8, side, device=device) ** 2)).exp()
    return along * along[:, None]


def resized(maps: Tensor, side: int) -> Tensor:
    # While a network is exported its lengths are tensors, and `int` makes them constants again.
    was, side = int(maps.shape[-1]), int(side)
    factor = side / was + (1e-6 if side % was else 0)  # the new length is rounded down
    return maps if was == side else interpolate(maps, scale_factor=factor, mode="bilinear")


def ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) * (1 / (high - low))).clamp(0, 1)


def _mean(values: Tensor) -> Tensor:
    return values.mean((2, 3), keepdim=True)


def grey(image: Tensor) -> Tensor:
    red, green, blue = image.split(1, 1)
    return (red + green + blue) * (1 / 3)


class Skin:
    """The skin in a batch of crops. With no `parts`, it is the middle of each, and no pixel is protected."""

    def __init__(self, image: Tensor, parts: Tensor | None) -> None:
        #: The parts network's output, at half the crop's size.
        self.parts = None if parts is None else resized(parts, image.shape[-1] // 2)
        if self.parts is None:
            self._pixels = middle(image)
            self._weight = torch.ones_like(self._pixels[:, :1])
        else:
            self._pixels, face = halved(image), self.parts[:, FACE : FACE + 1]
            # Ears and neck count, and a neighbour's face at the crop's edge hardly does.
            self._weight = (face * face + 1e-6) * bell(int(face.shape[-1]), face.device)
        #: The skin's mean brightness, B×1×1×1.
        self.level = self._over_skin(grey(self._pixels)) + 0.02

    def _over_skin(self, values: Tensor) -> Tensor:
        return _mean(values * self._weight) / _mean(self._weight)

    def lit_colour(self) -> Tensor:
        """The colour of the brighter skin, B×3×1×1 with a mean of 1."""
        skin = self._pixels + 0.03
        brightness = skin[:, :1] * skin[:, 1:2]
        colour = _mean(skin * (brightness * brightness * self._weight))
        return colour / colour.mean(1, keepdim=True)

    def gate(self, side: int) -> Tensor | float:
        """1 on skin, beard and hair, and 0 on all else, B×1×side×side."""
        if self.parts is None:
            return 1.0
        face, beard, hair, hat = (self.parts[:, one : one + 1] for one in (FACE, BEARD, HAIR, HAT))
        # A dark hat is easily taken for hair, so hair is left alone wherever any hat is in view.
        bare = 1 - ramp(_mean(hat), WORN_HAT / 3, WORN_HAT)
        return ramp(resized(face + beard + bare * hair, side), _SHUT, _OPEN)

    def grey_if_grey(self, maps: Tensor) -> Tensor:
        """The B×3×S×S maps, with all three channels made equal for a black-and-white picture."""
        if self.parts is None:
            return maps
        red, green, blue = self._pixels.split(1, 1)
        colour = self._over_skin((red - green).abs() + (green - blue).abs()) / (3 * self.level)
        coloured = ramp(colour, _GREY, _COLOURED)
        return maps * coloured + grey(maps) * (1 - coloured)
