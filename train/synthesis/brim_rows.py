"""What can be said of a real brim's shadow, though no picture without it exists.

No whole row of the upper face should be much darker than the brightest row below it. That says how much
light each row should get. Where in the row it goes is left to what the network learns from rendered shadows.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from train.data import parts
from train.data.portraits import FACE, SIDE
from train.synthesis.portrait_batch import PortraitBatch, luma

#: A row's brightness as a share of the brightest row's, on a face with no shadow: at the eyes, and elsewhere.
_AT_EYES, _ELSEWHERE = 0.86, 0.96
#: The height of the eyes and of the mouth, in face sizes below the face's centre.
_EYES, _MOUTH = -0.2, 0.22
#: A row counts if it needs more than the first factor on its display values, and gets at most the second.
_LEAST_GAIN, _MOST_GAIN = 1.12, 3.0
#: In pixels: the least skin in a row that counts, and how far the labels can be off at the hat's edge.
_LEAST_SKIN, _LABEL_ERROR = 28, 5
#: The rows that one mean is taken over, and the fewest dark rows that make a shadow.
_BAND, _LEAST_ROWS = 11, 22


class BrimRows(NamedTuple):
    #: B×1×S×S: each pixel's share in the mean of its row.
    shares: Tensor
    #: B×3×S×1: the mean colour that each row should have, and B×1×S×1: how much that row counts.
    wanted: Tensor
    weight: Tensor

    @classmethod
    def of(cls, batch: PortraitBatch, source: Tensor, in_view: Tensor) -> "BrimRows":
        """The rows of the pictures `source`. They count only in a portrait with a real brim's shadow."""
        skin = batch.shows(parts.FACE) & in_view
        skin = skin & skin.roll(_LABEL_ERROR, 2) & (batch.face > 0.9)
        # Brighter pixels count for more, so that brows, eyes and the face's own shade do not darken a row.
        shares = skin * (luma(source) + 0.02)
        shares = shares / shares.sum(3, keepdim=True).clamp(min=1e-6)
        enough = skin.sum(3, keepdim=True) > _LEAST_SKIN
        shares = shares * enough
        means = _row_means(source, shares)
        lit, row = (one.flip(2) for one in luma(means * enough).flip(2).cummax(2))
        colour = means.take_along_dim(SIDE - 1 - row, 2)
        height = (torch.arange(SIDE, device=source.device)[:, None] - SIDE / 2) / FACE
        usual = _ELSEWHERE - (_ELSEWHERE - _AT_EYES) * (-(((height - _EYES) / 0.1) ** 2)).exp()
        level = torch.minimum(usual * lit, _MOST_GAIN * (luma(means) + 0.01))
        dark = enough & (level > _LEAST_GAIN * luma(means)) & (height < _MOUTH)
        brightest = enough & (luma(means) > 0.95 * lit[:, :, :1])  # these stay as they are
        counts = (dark | brightest) & (dark.sum(2, keepdim=True) > _LEAST_ROWS) & batch.brim_shadow
        return cls(shares, torch.where(dark, colour * level / lit.clamp(min=1e-3), means), counts.float())

    def error(self, result: Tensor) -> Tensor:
        """The mean distance of the result's rows from the wanted ones."""
        return ((_row_means(result, self.shares) - self.wanted).abs() * self.weight).mean()


def _row_means(image: Tensor, shares: Tensor) -> Tensor:
    """B×3×S×1. Each is taken over several rows, so that a brow or the frame of glasses need not go."""
    sums = torch.cat([(image * shares).sum(3, keepdim=True), shares.sum(3, keepdim=True)], 1)
    colour, count = avg_pool2d(sums, (_BAND, 1), 1, (_BAND // 2, 0)).split(3, 1)
    return colour / count.clamp(min=1e-3)
