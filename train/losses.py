"""How far a corrected picture is from its target. Each loss takes the result and its pairs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, nll_loss

from train.data import parts
from train.networks.fine import log_gain
from train.networks.pooling import box_blur, doubled, halved
from train.networks.skin import bell
from train.perceptual import Lpips, Vgg
from train.synthesis.pairs import Pairs
from train.synthesis.portrait_batch import luma

#: Of conv1_2 to conv5_2 in the feature loss, as in Zhang, Ng and Chen (2018). The input counts 1.
_LAYER_WEIGHTS = (1 / 2.6, 1 / 4.8, 1 / 3.7, 1 / 5.6, 10 / 1.5)


def corrected(pairs: Pairs, scale: Tensor, offset: Tensor) -> Tensor:
    """Equation 1 at the frame's size, as the product applies it."""
    return pairs.source * (1 + pairs.upsample(scale - 1).float()) + pairs.upsample(offset).float()


class LiveLoss(nn.Module):
    """L1 on pixels, their chroma and their gradients, and each picture's RMS error."""

    def forward(self, result: Tensor, pairs: Pairs) -> Tensor:
        target = pairs.wanted(result)
        # Where the target is white, a result beyond white is clipped to the same.
        error = (torch.where(target > 0.995, result.clamp(max=1), result) - target) * pairs.weight
        error = error + pairs.caution * error.clamp(min=0)
        chroma = (error - luma(error)).abs().mean()
        gradients = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
        rows = 3.5 * pairs.brim_rows.error(result) if pairs.brim_rows else 0
        twins = 1.1 * pairs.twins.error(pairs.target, result) if pairs.twins else 0
        rms = (error.square().mean((1, 2, 3)) + 1e-6).sqrt().mean()
        return error.abs().mean() + 2.2 * chroma + 1.5 * gradients + 0.6 * rms + rows + twins


def _detail_error(result: Tensor, pairs: Pairs) -> Tensor:
    """Each picture's RMS error in the detail of log brightness, which is where a left-over edge shows."""
    error = log_gain(luma(pairs.wanted(result)), luma(_counted(result, pairs)))
    detail = (error - doubled(box_blur(halved(error)))) * bell(error.shape[-1], error.device)
    return (detail.square().mean((1, 2, 3)) + 1e-7).sqrt()


class FacialLoss(LiveLoss):
    def forward(self, result: Tensor, pairs: Pairs) -> Tensor:
        return super().forward(result, pairs) + 1.5 * _detail_error(result, pairs).mean()


class FineLoss(LiveLoss):
    """With the logarithm, a faint line on clean skin counts as much as a strong one in deep, noisy shade."""

    def forward(self, result: Tensor, pairs: Pairs) -> Tensor:
        return super().forward(result, pairs) + 0.08 * (_detail_error(result, pairs) / 0.002).log1p().mean()


class PartsLoss(nn.Module):
    """Cross-entropy over the labelled pixels. It takes the network's probabilities in place of a picture."""

    def forward(self, result: Tensor, pairs: Pairs) -> Tensor:
        assert pairs.labels is not None
        logarithms = (result + 1e-6).log().contiguous()
        errors = nll_loss(logarithms, pairs.labels, ignore_index=parts.UNSURE, reduction="none")
        # What covers the face matters more than the room, and a thing that is taken for skin matters most.
        centre = bell(result.shape[-1], result.device)
        return (errors * (0.4 + centre * torch.where(pairs.labels == parts.FACE, 2.0, 4.0))).mean()


def _counted(result: Tensor, pairs: Pairs) -> Tensor:
    """The result, with no error where pixels do not count."""
    return torch.where(pairs.weight > 0, result, pairs.target)


class PsmLoss(nn.Module):
    """Portrait Shadow Manipulation, equation 9."""

    def __init__(self, vgg: str) -> None:
        super().__init__()
        self.vgg = Vgg(vgg, tap=2)

    def forward(self, result: Tensor, pairs: Pairs) -> Tensor:
        result = _counted(result, pairs)
        pixels = (result - pairs.target).abs().mean()
        layers = zip(self.vgg(result), self.vgg(pairs.target), _LAYER_WEIGHTS, strict=True)
        return pixels + 0.01 * (pixels + sum(weight * (a - b).abs().mean() for a, b, weight in layers))


class FseLoss(nn.Module):
    """Face Shadow Eraser, equation 7."""

    def __init__(self) -> None:
        super().__init__()
        self.lpips = Lpips()

    def forward(self, result: Tensor, pairs: Pairs) -> Tensor:
        result, target = _counted(result, pairs), pairs.target
        structure, perceptual = 1 - ssim(result, target).mean(), self.lpips(result, target).mean()
        return (result - target).square().mean() + 0.2 * structure + 0.2 * perceptual


def ssim(one: Tensor, other: Tensor) -> Tensor:
    """For each picture, with the Gaussian window of Wang et al. (2004)."""
    bell = (-((torch.arange(11.0, device=one.device) - 5) ** 2) / (2 * 1.5**2)).softmax(0)
    moments = torch.cat([one, other, one * one + other * other, one * other], 1)
    with torch.autocast(one.device.type, enabled=False):  # variances are differences of near values
        for shape in ((11, 1), (1, 11)):
            moments = conv2d(moments, bell.view(shape).expand(12, 1, *shape), groups=12)
    a, b, squares, product = moments.split(3, 1)
    brightness = (2 * a * b + 0.01**2) / (a * a + b * b + 0.01**2)
    return (brightness * (2 * (product - a * b) + 0.03**2) / (squares - a * a - b * b + 0.03**2)).mean(
        (1, 2, 3)
    )


def psnr(picture: Tensor, pairs: Pairs) -> Tensor:
    """In dB for each picture, over the pixels that count, and at most 60."""
    counts = (pairs.weight > 0).float()
    squared = ((picture.clamp(0, 1) - pairs.wanted(picture)).square() * counts).mean((1, 2, 3))
    squared = squared / counts.mean((1, 2, 3))
    return -10 * squared.clamp(min=1e-6).log10()
