"""A network's figures on the validation pairs, and a sheet of its input, result and target."""

from pathlib import Path

import cv2
import torch
from torch import Tensor
from torch.nn.functional import interpolate, one_hot

from train import losses
from train.data import parts
from train.synthesis.pairs import Pairs

#: For each class of `data.parts`, its name among the figures and its colour on the sheet.
_CLASSES = {
    "other": (0, 0, 0),
    "face": (1, 0.6, 0.3),
    "hair": (0, 0, 1),
    "beard": (1, 0, 1),
    "hat": (0, 1, 0),
    "sunglasses": (1, 1, 0),
    "hand": (1, 0, 0),
}


def of_pictures(results: list[Tensor], batches: list[Pairs], sheet: Path) -> dict[str, float]:
    """The gain on pairs that differ, and the PSNR on those that do not."""
    before = torch.cat([losses.psnr(pairs.source, pairs) for pairs in batches])
    after = torch.cat([losses.psnr(result, pairs) for result, pairs in zip(results, batches, strict=True)])
    _draw([[p.source, result, p.target] for p, result in zip(batches[:2], results, strict=False)], sheet)
    groups = {"gain_db": (after - before)[before < 40], "unchanged_db": after[before > 55]}
    return {name: values.mean().item() for name, values in groups.items() if len(values)}


def of_labels(results: list[Tensor], batches: list[Pairs], sheet: Path) -> dict[str, float]:
    """Each class's intersection over union, in percent."""
    truth = torch.cat([pairs.labels for pairs in batches if pairs.labels is not None])
    found, known = torch.cat(results).argmax(1), truth != parts.UNSURE
    images = torch.cat([pairs.inputs[0] for pairs in batches[:2]])
    palette = torch.tensor([*_CLASSES.values(), (0.5, 0.5, 0.5)], device=truth.device)
    painted = (palette[x[: len(images)].clamp(max=parts.CLASSES)].permute(0, 3, 1, 2) for x in (found, truth))
    _draw([[images, *(interpolate(x, images.shape[-1]) for x in painted)]], sheet)
    one, other = (one_hot(x[known], parts.CLASSES).bool() for x in (found, truth))
    overlaps = 100 * (one & other).sum(0) / (one | other).sum(0).clamp(min=1)
    return dict(zip(_CLASSES, overlaps.tolist(), strict=True))


def _draw(batches: list[list[Tensor]], sheet: Path) -> None:
    triples = torch.cat([torch.cat(columns, 3) for columns in batches])
    rows = [torch.cat(list(column), 1) for column in triples[:24].chunk(3)]
    picture = torch.cat([row for row in rows if row.shape == rows[0].shape], 2).clamp(0, 1)
    cv2.imwrite(str(sheet), (picture * 255).byte().flip(0).permute(1, 2, 0).cpu().numpy())
