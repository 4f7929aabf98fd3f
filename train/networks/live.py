"""The parts, foreign and facial networks of the `live` model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rtshadow.models import PARTS_SHAPE
from train.data.parts import CLASSES
from train.networks import zeroed
from train.networks.pooling import box_blur, halved
from train.networks.skin import Skin, grey, middle, ramp, resized
from train.networks.unet import UNet, shuffled

#: The facial network leaves alone what has less green than the first share of the skin's level, and acts
#: fully from the second. Nearly black shade would only turn hazy.
_BLACK, _DARK = 0.03, 0.2


def _root(image: Tensor, level: Tensor) -> Tensor:
    """Values relative to `level`. A fourth root serves as a logarithm, at a third of its cost on a CPU."""
    return (image * (1 / level) + 0.05).sqrt().sqrt() - 1


class PartsNet(nn.Module):
    """Crop to the probability of each class of `data.parts`, at 64×64."""

    def __init__(self, widths: Sequence[int], down: Sequence[int], up: Sequence[int], head: int) -> None:
        super().__init__()
        self.body = UNet(3, 3, CLASSES, widths, down, up, head, muted=0.5)

    def forward(self, image: Tensor) -> tuple[Tensor]:
        level = middle(image).mean((2, 3), keepdim=True) + 0.03
        logits, _ = self.body(_root(image, level), level.log())
        # A softmax, written out: ONNX Runtime's own is ten times slower along the channels.
        odds = resized(logits, PARTS_SHAPE[-1]).clamp(-40, 40).exp()
        return (odds / odds.sum(1, keepdim=True),)


class ForeignNet(nn.Module):
    """Crop to A and B.

    It predicts a gain, and how much of the detail finer than the crop to hold back, which keeps lifted noise
    down.
    """

    def __init__(
        self,
        widths: Sequence[int],
        down: Sequence[int],
        up: Sequence[int],
        head: int,
        parts: bool,
        blur: bool = True,
    ) -> None:
        """With `parts`, it also takes the parts network's output, and changes only skin, beard and hair.

        With `blur`, it hides a shadow's edge under a blur, as a network must that no fine stage follows.
        """
        super().__init__()
        self.body = UNet(3, 3, 4 * 4, widths, down, up, head, muted=0.6, guides=CLASSES * parts)
        self.tint_head = zeroed(nn.Conv2d(widths[-1], 3, 1))
        self._blur = blur

    def forward(self, image: Tensor, parts: Tensor | None = None) -> tuple[Tensor, Tensor]:
        skin = Skin(image, parts)
        level = skin.level * skin.lit_colour()
        # In logarithms relative to the lit skin, a shadow is the same step at any exposure and on any skin.
        maps, whole = self.body((image * (1 / level) + 0.1).log(), level.log(), skin.parts)
        lift, flatten = shuffled(maps).split([3, 1], 1)
        allowed = skin.gate(image.shape[-1])
        # The missing key has one colour all over the face.
        lift = skin.grey_if_grey(lift * (1 + 0.3 * self.tint_head(whole).float()))
        gain = (allowed * lift).clamp(max=3.0).exp()
        scale = gain * (1 - allowed * torch.sigmoid(4 * flatten - 4))
        # The gain acts on the same shifted values whose logarithm the network saw. So black, which has no
        # colour of its own, takes the lit skin's.
        lifted = gain * image + (gain - 1) * (0.1 * level)
        if self._blur:
            lifted = lifted + allowed * torch.sigmoid(6 * flatten - 7) * (box_blur(lifted) - lifted)
        return scale, lifted - scale * image


class FacialNet(nn.Module):
    """Crop, mirrored crop and knobs (soften, fill and a 0) to A and B.

    Lights add in linear light, which is about the square of display values. So the softened key and the
    fill each have a map, and the knobs weigh them under one square root.
    """

    def __init__(
        self,
        widths: Sequence[int],
        down: Sequence[int],
        up: Sequence[int],
        head: int,
        parts: bool,
        edges: bool = False,
    ) -> None:
        """With `parts`, it changes only skin, beard and hair.

        With `edges`, it also evens out what its gain leaves of a shadow's edge.
        """
        super().__init__()
        self.body = UNet(6, 4, 4 * 12, widths, down, up, head, muted=0.8, guides=CLASSES * parts)
        self._edges = edges

    def forward(
        self, image: Tensor, mirror: Tensor, knobs: Tensor, parts: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        skin, knobs = Skin(image, parts), knobs[..., None, None]
        level, (soften, fill, _) = skin.level, knobs.split(1, 1)
        facts = torch.cat([level.log(), 2 * knobs], 1)
        maps, _ = self.body(_root(torch.cat([image, mirror], 1), level), facts, skin.parts)
        key, filled, evened, offset = maps.split(12, 1)
        allowed = skin.gate(maps.shape[-1])
        if parts is not None:
            allowed = allowed * ramp(halved(image[:, 1:2]) * (1 / level), _BLACK, _DARK)
        softened = soften / (soften + 0.1)
        power = (2 * softened * allowed * key).clamp(max=6.0).exp()
        power = power + fill * allowed * (2 * filled - 2).clamp(max=7.0).exp()
        active = 1 - 1 / (1 + 10 * (soften + fill) * allowed)
        # Black shade has no colour of its own, and takes the lit skin's.
        black = level if parts is None else level * skin.lit_colour()
        gain = shuffled(power.sqrt())
        offset = (gain - 1) * (0.1 * black) + shuffled(offset * (0.2 * active * level))
        if self._edges:
            factor = _evening(grey(gain * image + offset) / level, shuffled(0.5 * active * evened))
            gain, offset = gain * factor, offset * factor
        return skin.grey_if_grey(gain), skin.grey_if_grey(offset)


def _evening(brightness: Tensor, shares: Tensor) -> Tensor:
    """The gain that takes from each of the three finest octaves of the brightness its share.

    So the network need only know that an edge is near, and not its place to the pixel. Since this is a gain,
    all texture that is finer than the crop stays.
    """
    finer = small = (brightness.clamp(min=0) + 0.1).log()
    taken = []
    for share in shares.split(1, 1):
        small = halved(small)
        coarser = resized(small, brightness.shape[-1])
        taken.append(share * (coarser - finer))
        finer = coarser
    return (taken[0] + taken[1] + taken[2]).clamp(-1.5, 1.5).exp()
