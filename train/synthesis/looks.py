"""Other people made of the same portraits, which are too few for a long run and mostly light-skinned."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from train.data.portraits import MARGIN
from train.synthesis import light, occluders
from train.synthesis.draw import Draw
from train.synthesis.sitters import Sitters, luma, places, power

_DARKENED, _WEARING = 0.3, 0.2


class _Look(NamedTuple):
    #: More pigment raises the share of light that skin returns to a power, 1 + `pigment`.
    pigment: Tensor
    #: The colour of hair and clothes, as a factor.
    dye: Tensor
    #: A thing before the face, such as a cap, a mask or a microphone. It is dark in the target too.
    inside: Tensor
    #: It lies beyond a line, and so leaves the middle of the face free: that line's normal and distance.
    beyond: Tensor
    distance: Tensor
    pattern: Tensor
    brightness: Tensor


def restyled(draw: Draw, sitters: Sitters, shapes: Tensor, pattern: Tensor) -> Sitters:
    """`shapes` are fields of `occluders.bank`, and `pattern` is pictures on 0 to 255; one for each sitter."""
    across = places(sitters.side, draw.device) * (2 / occluders.EXTENT)
    grid = torch.stack(torch.meshgrid(across, across, indexing="xy"), -1)
    inside = grid_sample(
        shapes, grid + draw.normal(0, 0.2, 2).permute(0, 2, 3, 1), "bilinear", "border", False
    )
    angle = draw.uniform(0, 2 * torch.pi)
    look = _Look(
        draw.uniform(0, 0.9) * draw.chance(_DARKENED) * (luma(sitters.colour) > 0.15),
        (draw.normal(0, 0.18, 3) + draw.normal(0, 0.3)).exp() ** draw.chance(0.5),
        inside,
        torch.cat([angle.cos(), angle.sin()], 1),
        torch.where(draw.chance(_WEARING), draw.uniform(0.12, 0.5), MARGIN),
        pattern,
        draw.log_uniform(0.04, 2.0),
    )
    return _restyled(sitters, look)


@torch.compile(dynamic=False)
def _restyled(sitters: Sitters, look: _Look) -> Sitters:
    def pigmented(linear: Tensor) -> Tensor:
        deeper = power(linear, 1 + look.pigment)
        # What the surface mirrors has met no pigment, so dark skin is not as saturated as the power has it.
        return torch.lerp(deeper, luma(deeper), 0.4 * look.pigment)

    linear, colour = sitters.linear + 1e-3, sitters.colour + 1e-3
    unlike = (linear / luma(linear) - colour / luma(colour)).abs().sum(1, keepdim=True)
    unlike = unlike + 0.4 * (luma(linear) / luma(colour)).log().abs()
    not_skin = light.step(3 * unlike - 2.2) * (1 - sitters.face)
    linear = torch.lerp(pigmented(sitters.linear), (sitters.linear * look.dye).clamp(max=1), not_skin)

    at = places(sitters.side, linear.device)
    past = at * look.beyond[:, :1] + at[:, None] * look.beyond[:, 1:] - look.distance
    thing = light.step(torch.minimum(look.inside, past) * 150)
    cloth = (look.pattern / 255) ** 2 * look.brightness
    return sitters._replace(
        linear=torch.lerp(torch.lerp(sitters.linear, linear, sitters.person), cloth, thing),
        colour=pigmented(sitters.colour),
        person=torch.maximum(sitters.person, thing),
        face=sitters.face * (1 - thing),
    )
