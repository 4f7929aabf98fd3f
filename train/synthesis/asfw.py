"""Shadows painted as for the ASFW data set (Luo et al., section 2.2.1): a brush on display values."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample

from train.synthesis import light, occluders
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import Pairs, of_crops
from train.synthesis.photo_set import Crops, PhotoSet
from train.synthesis.portrait_batch import luma

#: The brushes' pixels in one face size: the set's pictures are 512 wide.
_PIXELS = 320
#: Strokes from one landmark to another: beside the nose, over the eye, and under the cheekbone.
_STROKES = {"left": [(193, 129), (33, 133), (123, 206)], "right": [(417, 358), (263, 362), (352, 426)]}


@dataclass(frozen=True)
class Style:
    #: Shadows that follow the nose, the eye sockets and the cheekbones.
    aligned: bool = True
    #: Shadows of hair, hats and hands.
    occluders: bool = True
    #: Wrinkles and pores deepen in the shadow.
    texture: bool = True


class Asfw:
    def __init__(self, assets: Assets[PhotoSet], style: Style) -> None:
        self._assets, self._style = assets, style
        fields = occluders.bank(occluders.WORN, assets.count(2000), assets.validate)
        self._occluders = torch.from_numpy(fields).to(assets.device)

    def __call__(self, rng: BatchRng) -> Pairs:
        assets, style = self._assets, self._style
        crops = assets.people.pick(rng, assets)
        target, person = crops.layers.split(3, 1)
        grid = crops.places * (2 / occluders.EXTENT)
        cast = grid_sample(rng.pick(self._occluders).float(), grid, "bilinear", "border", False)
        with_cast = rng.chance(0.75) & style.occluders
        with_strokes = (rng.chance(0.3) | ~with_cast) & style.aligned
        inside = torch.maximum(cast.where(with_cast, -1), _strokes(rng, crops).where(with_strokes, -1))

        hard, soft = (light.step(inside * (2 * _PIXELS) / rng.uniform(*span)) for span in ((5, 15), (25, 50)))
        mask = torch.lerp(hard, soft, light.step(rng.normal() + rng.field(3, assets.size)))
        # Passes of the brush build up at its flow toward its opacity, and the hand's pressure varies.
        flow = rng.uniform(0.1, 0.3) * (0.4 * rng.field(4, assets.size)).exp()
        paint = rng.uniform(0.15, 0.45) * (1 - (1 - flow.clamp(max=1) * mask * person) ** 12)
        hollows = (avg_pool2d(luma(target), 5, 1, 2, count_include_pad=False) - luma(target)).clamp(min=0)
        source = target * (1 - paint) - hollows * paint * rng.uniform(0, 1.5) * style.texture
        return of_crops(source.clamp(min=0), target)


def _strokes(rng: BatchRng, crops: Crops) -> Tensor:
    """How far each pixel lies inside the strokes on one side of the face, in face sizes."""
    left, right = (crops.landmarks[:, torch.tensor(side)] for side in _STROKES.values())
    start, end = torch.where(rng.chance(0.5), left, right)[:, :, None, None].unbind(-2)
    along, offset = end - start, crops.places[:, None] - start
    share = ((offset * along).sum(-1, keepdim=True) / along.square().sum(-1, keepdim=True)).clamp(0, 1)
    return (rng.uniform(0.02, 0.11, 3) - (offset - share * along).norm(dim=-1)).amax(1, keepdim=True)
