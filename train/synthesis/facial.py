"""A virtual light stage: pairs under one hard key, and under a wider key with a fill light."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, interpolate

from train.data import parts
from train.data.portraits import SIDE
from train.networks.pooling import box_blur
from train.synthesis import light
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.camera import Camera, develop, meter
from train.synthesis.framing import Framing
from train.synthesis.light import Skin, Sky
from train.synthesis.pairs import Pairs, of_crops
from train.synthesis.portrait_batch import PortraitBatch, PortraitSet, luma

#: The stage's lights, the most that a key is spread over, and those of the fill (PSM, section 3.2).
LIGHTS, WIDEST_KEY, FILL_LIGHTS = 304, 40, 20
#: The paper's strongest fill, a tenth of the key on each light, on the scale of the knob `fill`.
FULLEST_FILL = FILL_LIGHTS / 10
#: The angular radius at which neighbouring lights just merge.
_LAMP = 0.09
#: Portraits up to this asymmetry serve as albedo, and up to the second as faces that need no help.
_EVEN, _WELL_LIT = 0.24, 0.17
#: The share of a portrait's own shading that is taken out before it is lit anew.
_FLATTENED = 0.7
#: The share of the rooms with one hard lamp to the side and little other light. Most is learned from those.
_HARSH = 0.5
#: A room's target multiplies the light by at most 1 plus this times the share of the key that is left. Black
#: shade holds nothing to lift, and would only turn hazy.
_MOST_GAIN = 1000.0


@dataclass(frozen=True)
class Style:
    #: Whether the network is shown the mirrored face. Without, it sees the same crop twice.
    mirror: bool = True


def stage(device: torch.device) -> Tensor:
    """The directions of the lights, evenly over the sphere: LIGHTS×3."""
    index = torch.arange(LIGHTS, device=device)[:, None] + 0.5
    return light.direction(index * torch.pi * (3 - 5**0.5), (1 - 2 * index / LIGHTS).acos())


class _Lights(NamedTuple):
    #: The colour and power of the key, and of a second lamp that stays as it is.
    key: Tensor
    second: Tensor
    #: Those two as single lamps, and the second one's radius.
    aimed: Tensor
    radius: Tensor
    #: How much of the key is still the one hard lamp, before and after.
    hard_before: Tensor
    hard_after: Tensor
    sky: Sky
    relit: Tensor
    #: True where the wider key and the fill must not change the picture.
    spared: Tensor
    most_gain: float


class _Scene(NamedTuple):
    """A batch, lit and ready for the camera."""

    batch: PortraitBatch
    skin: Skin
    #: The key's direction and then a second lamp's, B×3×2×1.
    lamps: Tensor
    lights: _Lights
    #: Over how many lights the key is spread before and after, and the fill's power.
    before: Tensor
    after: Tensor
    fill: Tensor


class _LightStage:
    def __init__(self, assets: Assets[PortraitSet], style: Style, outfits: float = 0.0) -> None:
        self._assets, self._style = assets, style
        self._weights = assets.people.weights(assets.validate, _EVEN, outfits)
        self._stage = stage(assets.device)

    def _photograph(self, scene: _Scene, behind: Tensor, camera: Camera) -> tuple[Tensor, Tensor]:
        batch, skin, lamps, lights, before, after, fill = scene
        wide = self._wide(batch, skin, lamps[:, :, :1], before, after, fill)
        hidden_below = interpolate(light.horizon(batch.horizons, lamps), SIDE, mode="bilinear")
        source, target = _render(batch, hidden_below, wide, behind, lights, skin)
        return develop(source, camera), develop(target, camera)

    def _mirror(self, rng: BatchRng, batch: PortraitBatch, framing: Framing, image: Tensor) -> Tensor:
        # The product mirrors with the last frame's landmarks, which are a little off.
        field = interpolate(batch.mirror, SIDE, mode="bilinear") + rng.normal(0, 1.0, 2)
        mirror = grid_sample(image, framing.grid(field), "bilinear", "border", False)
        return mirror if self._style.mirror else image

    def _wide(
        self, batch: PortraitBatch, skin: Skin, key: Tensor, before: Tensor, after: Tensor, fill: Tensor
    ) -> Tensor:
        """The three terms of `light.reflect` for the key before, the key after, and the fill: B×9×S×S."""

        def nearest(centre: Tensor, count: int) -> Tensor:
            return self._stage[(centre.flatten(1) @ self._stage.T).topk(count).indices].mT[..., None]

        opposite = torch.cat([-key[:, :2], key[:, 2:]], 1)  # equation 4
        rank = torch.arange(WIDEST_KEY, device=key.device)[:, None, None]
        # Wide lights leave no fine detail, so half the resolution is enough.
        normals = avg_pool2d(batch.normals, 2)
        groups = [
            (nearest(key, WIDEST_KEY), [(m - rank).clamp(0, 1) / m for m in (before, after)]),
            (nearest(opposite, FILL_LIGHTS), [fill / FILL_LIGHTS]),
        ]
        sums = [_sum_lamps(normals, batch.horizons, lamps, light.aim(lamps), w, skin) for lamps, w in groups]
        return interpolate(torch.cat(sums, 1), SIDE, mode="bilinear")


class Room(_LightStage):
    """The stage with what rooms add: soft keys, ambient light, a second lamp, good light, and a camera."""

    def __init__(self, assets: Assets[PortraitSet], style: Style) -> None:
        super().__init__(assets, style, outfits=0.25)
        _, y, z = self._stage.unbind(1)
        self._key_odds = (z + 0.25).clamp(0, 0.8) * (1 - 0.45 * y) * (1 - 0.5 * y.abs())
        self._harsh_odds = self._key_odds * ((z > 0.3) & (z < 0.9))

    def __call__(self, rng: BatchRng) -> Pairs:
        assets, toe = self._assets, rng.constant(0)
        batch, skin = assets.people.pick(rng.index(self._weights), toe), Skin.drawn(rng)
        harsh = rng.chance(_HARSH)
        soften = (rng.uniform(-0.15, 1.4) + 0.4 * harsh).clamp(0, 1)
        fill = rng.uniform(-0.35, 1).clamp(min=0) ** 1.5
        # Real noses and brows stand out more or less than the fitted head's, and some shadows are as sharp
        # as the pixels.
        relief = rng.uniform(-0.1, 0.8) + 0.2 * rng.field(6, SIDE // 2)
        batch = batch._replace(horizons=_raised(batch.horizons, relief))
        skin = skin._replace(scatter=skin.scatter * rng.uniform(0, 1.6).clamp(max=1))
        # Light from straight above is symmetric, and needs help all the same.
        well_lit = (batch.asymmetry < _WELL_LIT) & (batch.light[:, :2].norm(dim=1, keepdim=True) < 0.85)
        relit = (rng.chance(0.5) | harsh | ~well_lit).float()
        batch = batch._replace(linear=_unshaded(batch, relit * rng.uniform(0.3, 1.0)))

        lamp = torch.where(harsh.flatten(), rng.index(self._harsh_odds), rng.index(self._key_odds))
        toward = self._stage[lamp][..., None, None]
        before = torch.where(rng.chance(0.5) | harsh, 1.0, rng.log_uniform(2, WIDEST_KEY))
        after = torch.maximum(before, 1 + (WIDEST_KEY - 1) * soften)
        # A key at the camera leaves no shadow to fill, and a soft one none until it is well to the side.
        off_axis, softness = toward[:, 2:].acos(), (before / 15).clamp(max=1)
        needed = light.step((off_axis - 0.17 - 0.3 * softness) / (0.1 + 0.12 * softness))

        other = light.direction(rng.uniform(0, 2 * torch.pi), rng.uniform(0.1, 1.7))
        lamps = torch.cat([toward, other], 2)
        key = rng.colour(rng.normal(0.03, 0.12), 0.025) * relit
        second = rng.colour(rng.normal(0, 0.25), 0.06) * rng.log_uniform(0.04, 0.5) * rng.chance(0.2) * relit
        ambient = torch.where(rng.chance(0.35), rng.log_uniform(0.002, 0.04), rng.log_uniform(0.025, 0.5))
        ambient = torch.where(harsh, rng.log_uniform(0.005, 0.2), ambient)
        sky = Sky.drawn(
            rng, torch.lerp(ambient * 0 + 1, rng.colour(rng.normal(-0.03, 0.16), 0.04) * ambient, relit)
        )
        radius = torch.cat([rng.log_uniform(0.015, 0.12) - light.LEAST_BLUR, rng.uniform(0.2, 0.6)], 1)
        hard_before, hard_after = ((1 - (m - 1) / 3).clamp(min=0) for m in (before, after))
        sky = sky._replace(slope=sky.slope * relit)
        spared = batch.shows(parts.OTHER, parts.HAT, parts.SUNGLASSES, parts.HAND)
        spared |= batch.shows(parts.HAIR) & batch.hatted
        lights = _Lights(
            key, second, light.aim(lamps), radius, hard_before, hard_after, sky, relit, spared, _MOST_GAIN
        )
        scene = _Scene(batch, skin, lamps, lights, before, after, fill * needed)

        backlit = rng.uniform(0.3, 3) * rng.chance(0.3) * ~harsh
        room = rng.normal(0, 0.7).exp() * 2 ** (backlit * rng.uniform(0, 1.5))
        room = room * torch.where(ambient < 0.04, rng.log_uniform(0.01, 1), 1.0)
        behind = assets.background(rng, batch, rng.chance(0.5), room)
        camera = Camera.drawn(rng, rng.normal(0.1, 0.55) - backlit, toe, 0.18, assets.noise)
        # Some black-and-white pictures are toned.
        toned = (camera.saturation == 0) & rng.chance(0.6)
        tone = torch.where(toned, rng.colour(rng.uniform(0.1, 0.3), 0.02), 1.0)
        source, target = (x * (tone / tone[:, :1]) for x in self._photograph(scene, behind, camera))

        framing = Framing(rng, batch, assets.size, assets.margin, close_ups=0.2)
        image = framing.crop(source)
        knobs = torch.cat([soften, fill, rng.constant(0)], 1).flatten(1)
        return framing.pairs((image, self._mirror(rng, batch, framing, image), knobs), source, target)


class Stage(_LightStage):
    """As published: one hard white light and a trace of ambient light, before a black wall."""

    def __call__(self, rng: BatchRng) -> Pairs:
        assets, zero, one = self._assets, rng.constant(0), rng.constant(1)
        batch, skin = assets.people.pick(rng.index(self._weights), zero), Skin.drawn(rng)
        # The paper leaves out the lights that flare or leave the face dark. Here that is all behind it.
        toward = self._stage[rng.index((self._stage[:, 2] > -0.2).float())][..., None, None]
        after = rng.pick(torch.tensor([5.0, 10, 20, 30, 40], device=rng.device)).view_as(one)
        fill, lamps = rng.uniform(0, FULLEST_FILL), torch.cat([toward, toward], 2)
        sky = Sky(0.01 * one, zero.expand(-1, 3, 1, 1), one)
        lights = _Lights(
            one, zero, light.aim(lamps), 0.01 * one.expand(-1, 2, 1, 1), one, zero, sky, one, zero > 0, 1e9
        )
        camera = Camera.drawn(rng, rng.normal(-0.9, 0.3), zero, 0, assets.noise).plain()
        source, target = self._photograph(_Scene(batch, skin, lamps, lights, one, after, fill), zero, camera)

        framing = Framing(rng, batch, assets.size, assets.margin)
        source, target = framing.crop(source), framing.crop(target)
        knobs = torch.cat([(after - 1) / (WIDEST_KEY - 1), fill, zero], 1).flatten(1)
        return of_crops(source, target, self._mirror(rng, batch, framing, source), knobs)


def _unshaded(batch: PortraitBatch, share: Tensor) -> Tensor:
    """The portraits with a share of the soft shade taken out that lies around the eyes, nose and jaw.

    Left in, it would be in the target too, and teach the network to keep such shade.
    """
    sums = avg_pool2d(_skin_sums(batch), 3)
    weighted, weight, skin = box_blur(sums).split(1, 1)
    usual = weighted.mean((2, 3), keepdim=True) / weight.mean((2, 3), keepdim=True).clamp(min=1e-9)
    factor = ((usual * weight + 1e-9) / (weighted + 1e-9)).clamp(0.6, 2.0) ** (share * skin)
    return batch.linear * interpolate(factor, SIDE, mode="bilinear")


@torch.compile(dynamic=False)
def _skin_sums(batch: PortraitBatch) -> Tensor:
    """The skin's weighted brightness, its weight and its mask. Dark brows and lashes weigh little."""
    brightness = luma(light.separate(batch, torch.full_like(batch.asymmetry, _FLATTENED))[0])
    skin = batch.face * batch.shows(parts.FACE)
    return skin * torch.cat([brightness * brightness, brightness, torch.ones_like(skin)], 1)


@torch.compile(dynamic=False)
def _raised(horizons: Tensor, relief: Tensor) -> Tensor:
    """About the horizons of a head whose depth is 1 + `relief` times as large."""
    return horizons + relief * horizons.clamp(min=0) * (1 - horizons * (2 / torch.pi))


@torch.compile(dynamic=False)
def _sum_lamps(
    normals: Tensor, horizons: Tensor, lamps: Tensor, aimed: Tensor, powers: list[Tensor], skin: Skin
) -> Tensor:
    terms = light.reflect(normals, light.horizon(horizons, lamps), aimed, _LAMP, skin)
    return torch.stack([(term * power).sum(1) for power in powers for term in terms], 1)


@torch.compile(dynamic=False)
def _render(
    batch: PortraitBatch, hidden_below: Tensor, wide: Tensor, behind: Tensor, lights: _Lights, skin: Skin
) -> tuple[Tensor, Tensor]:
    albedo, shine = light.separate(batch, _FLATTENED * lights.relit)
    albedo = albedo + shine * (1 - 0.5 * lights.relit)

    def lit(surface: Tensor, scattered: Tensor, mirrored: Tensor) -> Tensor:
        # Some light reaches the shadows by way of other skin, and takes its colour.
        bounced = 0.06 * batch.mean(surface) * batch.colour / luma(batch.colour).clamp(min=0.3)
        return albedo * (light.diffuse(surface, scattered, skin) + 0.3 * bounced) + mirrored * batch.bare()

    hard, second = (
        lit(
            *light.reflect(
                batch.normals,
                hidden_below[:, k, None],
                lights.aimed[:, :, k, None],
                lights.radius[:, k, None],
                skin,
            )
        )
        for k in (0, 1)
    )
    before, after, fill = (lit(*terms.split(1, 1)) for terms in wide.split(3, 1))
    rest = albedo * lights.sky.on(batch.normals) + second * lights.second
    source = rest + torch.lerp(before, hard, lights.hard_before) * lights.key
    target = rest + (torch.lerp(after, hard, lights.hard_after) + fill) * lights.key
    most = luma(source) * (1 + lights.most_gain * luma(source) / (luma(albedo) + 1e-4))
    target = target * ((most + 1e-6) / (luma(target) + 1e-6)).clamp(max=1)
    target = torch.where(lights.spared, source, target)
    gain = meter(batch, source) * batch.person
    return source * gain + behind, target * gain + behind
