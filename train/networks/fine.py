"""The fine network, which fits the foreign network's maps to a shadow's edge and keeps the skin's texture."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from train.networks.pooling import doubled, halved
from train.networks.skin import Skin, grey, ramp, resized
from train.networks.unet import UNet, shuffled

#: Added to a value before its logarithm is taken. Without it, noise in the blacks would count most.
FLOOR = 0.04
#: The network acts where the mean log gain of 4×4 of the foreign network's pixels is over the first value,
#: and fully from the second.
_UNTOUCHED, _LIFTED = 0.005, 0.04
#: The most gain for detail finer than the crop. In deeper shade, most of it is the rounding to 8 bits.
_MOST_SCALE = 2.0


def log_gain(before: Tensor, after: Tensor) -> Tensor:
    return ((after.clamp(min=0) + FLOOR) / (before + FLOOR)).log()


class FineNet(nn.Module):
    """A crop, with the foreign network's A and B at half its size, to A and B at its own size.

    It sees brightness at the crop's size and colour at half of it, as the eye and most cameras do.
    """

    def __init__(self, widths: Sequence[int], down: Sequence[int], up: Sequence[int], head: int) -> None:
        super().__init__()
        self.body = UNet(3, 2, 4 * 3 + 3, widths, down, up, head, muted=0, guides=7)

    def forward(
        self, image: Tensor, scale: Tensor, offset: Tensor, noise: Tensor, parts: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`noise`, B×1 on 0 to 1, says how much of the detail finer than the crop is noise."""
        noise = noise[..., None, None]
        side, small = image.shape[-1], halved(image)
        skin, coarse = Skin(small, parts), log_gain(small, small * scale + offset)
        gate, coarse_grey, to_level = skin.gate(side // 2), grey(coarse), 1 / (skin.level + FLOOR)
        assert isinstance(gate, Tensor)

        brightness, lift = ((grey(image) + FLOOR) * to_level).log(), doubled(coarse_grey)
        detail = brightness + lift - resized(halved(halved(brightness + lift)), side)
        guides = torch.cat([((small + FLOOR) * to_level).log(), 2 * coarse, gate], 1)
        facts = torch.cat([skin.level.log(), 3 * noise], 1)
        maps, _ = self.body(torch.cat([brightness, 2 * lift, 5 * detail], 1), facts, guides)

        # Nothing changes but the skin in and beside what the foreign network lifted.
        near = gate * ramp(resized(halved(halved(coarse_grey.abs())), side // 2), _UNTOUCHED, _LIFTED)
        more, flatten, tint = maps.split([8, 4, 3], 1)
        more, smooth = shuffled(near * more).split(1, 1)
        coarse = coarse + skin.grey_if_grey(0.1 * near * tint)
        gain = (doubled(coarse) + (0.3 * more - smooth * detail)).clamp(max=4.0).exp()
        # Detail finer than the crop can get less gain, as far as it is noise.
        held_back = near * torch.sigmoid(3 * flatten - 3) * noise
        scale = (gain * shuffled(1 - held_back)).clamp(max=_MOST_SCALE)
        return scale, (gain - scale) * image + (gain - 1) * FLOOR
