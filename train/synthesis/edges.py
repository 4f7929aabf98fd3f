"""Pairs for the fine network: flat shadows with sharp edges on large portraits.

The foreign network has judged the light already, so the target keeps its light and takes only the finer part
from the truth. Against the plain truth, the fine network would learn to hedge, which is to blur.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample

from rtshadow.face.grain import LEAST_IN_STREAM, noisiness
from rtshadow.pipeline.reference import footprints
from train.networks.fine import FLOOR, log_gain
from train.networks.pooling import box_blur, halved
from train.networks.skin import Skin, bell, grey, ramp, resized
from train.synthesis import light, occluders
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.camera import Camera, develop, noise_bank
from train.synthesis.framing import Resampling
from train.synthesis.pairs import Pairs
from train.synthesis.photo_set import PhotoSet
from train.synthesis.portrait_batch import decode, luma

#: The pictures are this many times as large as the network's crop, so that they hold finer detail.
FINER = 1.5
#: The light is what is smooth over five cells of this many pixels.
_CELL = 8


@dataclass(frozen=True)
class Style:
    #: Tone curve, sharpening, chroma blur and noise.
    camera: bool = True


class Edges:
    def __init__(self, assets: Assets[PhotoSet], style: Style) -> None:
        side = round(assets.size * FINER)
        self._assets, self._style = replace(assets, size=side), style
        self._noise = noise_bank(assets.device, side)
        kinds = occluders.published(occluders.shapes(assets.silhouettes, assets.validate))
        kinds += occluders.EVERYDAY + occluders.THIN
        self._occluders = torch.from_numpy(occluders.bank(kinds, assets.count(3000), assets.validate))
        self._occluders = self._occluders.to(assets.device)
        self._crop = _resampling(side, assets.size, assets.device)
        self._upsample = _resampling(assets.size, side, assets.device)

    def __call__(self, rng: BatchRng) -> Pairs:
        """The target is the picture with no shadow, until `aim` replaces it."""
        side, toe = self._assets.size, rng.uniform(-0.15, 0.25).clamp(min=0)
        crops = self._assets.people.pick(rng, self._assets)
        field = rng.pick(self._occluders).float()
        # In face sizes. A face is not flat, so the edge wanders.
        distance = grid_sample(field, crops.places * (2 / occluders.EXTENT), "bilinear", "border", False)
        distance = distance + rng.field(8, side) * rng.uniform(-0.01, 0.02).clamp(min=0)
        shade = rng.log_uniform(0.1, 0.55) * rng.colour(-rng.normal(0.2, 0.17), 0.04)
        reach = rng.log_uniform(0.003, 0.03)
        red = light.Skin.drawn(rng)
        red = red._replace(scatter=red.scatter * rng.chance(0.7))
        lit, shadowed = _cast(crops.layers, toe, distance, rng.log_uniform(0.004, 0.04), reach, shade, red)

        stops = rng.normal(0.15, 0.35) - rng.uniform(0.5, 2.5) * rng.chance(0.12)
        camera = Camera.drawn(rng, stops, toe, 0.06, self._noise)
        louder = torch.where(rng.chance(0.5), 0.2, 1.4)
        camera = camera._replace(noise=camera.noise * louder) if self._style.camera else camera.plain()
        distant = rng.chance(0.15 * self._style.camera)
        source, target = (_enlarged_where(distant, develop(x, camera)) for x in (shadowed, lit))
        noise = noisiness(0.8 * camera.noise[:, :1, :32].std((2, 3)))
        noise = noise.clamp(min=LEAST_IN_STREAM * rng.chance(0.3).flatten(1))
        return Pairs(
            (self._crop(source), noise), source, target, torch.ones_like(distance), self._crop, self._upsample
        )


def _resampling(before: int, after: int, device: torch.device) -> Resampling:
    """From one side to another, as the product crops and upsamples."""
    step, edges = before / after, torch.arange(before + 1.0, device=device)
    edges[0], edges[-1] = -torch.inf, torch.inf
    matrix = footprints((torch.arange(after, device=device)[:, None] + 0.5) * step, max(step, 1.0), edges)
    return Resampling(matrix, matrix)


@torch.compile(dynamic=False)
def _cast(
    layers: Tensor,
    toe: Tensor,
    distance: Tensor,
    penumbra: Tensor,
    reach: Tensor,
    shade: Tensor,
    red: light.Skin,
) -> tuple[Tensor, Tensor]:
    """The portrait in linear light, without and with its shadow."""
    lit, person = decode(layers[:, :3], toe), layers[:, 3:]
    scattered = torch.sigmoid(distance * (reach**2 + 0.08 * penumbra**2).rsqrt())
    hidden = light.diffuse(light.step(distance / penumbra), scattered, red) * person
    return lit, lit * (1 + hidden * (shade - 1))


def _enlarged_where(distant: Tensor, picture: Tensor) -> Tensor:
    """A distant face has fewer pixels than the crop."""
    return torch.where(distant, resized(avg_pool2d(picture, 2), picture.shape[-1]), picture).contiguous()


def aim(pairs: Pairs, scale: Tensor, offset: Tensor, parts: Tensor) -> Pairs:
    """The pairs with the foreign network's maps among their inputs, and a target that has its light."""
    image, noise = pairs.inputs
    crop, source = halved(image), pairs.source

    def enlarged(values: Tensor) -> Tensor:
        return resized(values.contiguous(), source.shape[-1])

    gate = Skin(crop, parts).gate(crop.shape[-1])
    assert isinstance(gate, Tensor)
    gate, found = enlarged(gate), enlarged(log_gain(crop, crop * scale + offset))
    error, sums = _error(source, pairs.target, found, gate)
    light_error, skin, both, shadow = box_blur(avg_pool2d(sums, _CELL)).split([3, 1, 1, 1], 1)
    # What the foreign network left alone, it may have left for a reason.
    lifted = enlarged(ramp((both + 0.002) / (shadow + 0.002), 0.05, 0.35))
    target, weight = _target(
        source, found, gate * lifted, error, enlarged(light_error / skin.clamp(min=0.02))
    )
    return pairs._replace(inputs=(image, scale, offset, noise, parts), target=target, weight=weight)


@torch.compile(dynamic=False)
def _error(source: Tensor, truth: Tensor, found: Tensor, gate: Tensor) -> tuple[Tensor, Tensor]:
    """What the log gain `found` lacks, and the six planes whose local means `aim` needs."""
    true = log_gain(source, truth)
    products = [grey(found) * grey(true), grey(true) ** 2]
    return true - found, gate * torch.cat([true - found, torch.ones_like(gate), *products], 1)


@torch.compile(dynamic=False)
def _target(
    source: Tensor, found: Tensor, share: Tensor, error: Tensor, smooth: Tensor
) -> tuple[Tensor, Tensor]:
    target = ((source + FLOOR) * (found + share * (error - smooth)).exp() - FLOOR).clamp(0, 1)
    # Errors count relative to the brightness, so that lashes and pupils stay black.
    return target, (0.3 + bell(source.shape[-1], source.device)) * 0.6 / (luma(target) + 0.15)
