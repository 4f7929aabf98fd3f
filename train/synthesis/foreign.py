"""Pairs with and without a cast shadow.

In linear light, picture = albedo × (ambient + key × shading × (1 − M)) + highlights × (1 − M), and the
target is the same with M = 0. It keeps the face's own shadows, which teaches the network to leave them.
Only skin, beards and bare hair are lifted in it. Hats, things and clothes stay as the picture has them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate, normalize

from train.data import parts
from train.data.portraits import FACE, SIDE
from train.synthesis import light, occluders
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.brim_rows import BrimRows
from train.synthesis.camera import Camera, develop, meter
from train.synthesis.framing import Framing
from train.synthesis.light import Skin, Sky
from train.synthesis.pairs import Pairs
from train.synthesis.portrait_batch import PortraitBatch, PortraitSet, dot, luma
from train.synthesis.twins import Twins, first_of_two

#: A portrait more asymmetric than this is side-lit already, and gets no shading of ours.
_EVEN = 0.28
#: The share of the rendered pairs that have no cast shadow, and of the hats that cast theirs on the face.
_SHADOW_FREE, _UNDER_BRIM = 0.16, 0.8
#: How far the cheeks lie before the mean depth of the face, in face sizes.
_CHEEK_DEPTH = 0.08
#: The most that the target multiplies the light by. Deeper shade holds too little to be lifted all the way.
_MOST_GAIN = 22.0
#: The deepest toe of a camera's tone curve. Under it, dark hair loses far more to a shadow than skin does.
_DEEPEST_TOE = 0.3
#: A face with more of its key light hidden has no right answer, and guessing one lightens dark skin.
_MOST_HIDDEN = 0.93
#: Shade left on hair goes unnoticed, and black hair that turns brown does not. Nor does a change to a face
#: that has no cast shadow. Each of the two adds this to `Pairs.caution`.
_CAUTION = 0.6
_BESIDE_UNKNOWN = 0.4


@dataclass(frozen=True)
class Style:
    """Parts that can be switched off. The first three are the paper's ablations."""

    #: Key and ambient light differ in colour.
    colour: bool = True
    #: Red light scatters under the skin into the shadow.
    scattering: bool = True
    #: The shadow's softness and depth vary across the face.
    variation: bool = True
    #: The key shades the head, and the shadow bends over it.
    geometry: bool = True
    #: Hands, brims, blinds and leaves, besides silhouettes and noise.
    everyday: bool = True
    #: Tone curve, sharpening, chroma blur and noise.
    camera: bool = True
    #: Drawn hats, sunglasses and things in front of the face.
    outfits: bool = True
    #: Some portraits appear as they are, in their own light.
    photographs: bool = True


class Mix(NamedTuple):
    """The shares of the pairs that wear an outfit, are photographs as they are, and so on."""

    outfits: float = 0.3
    photographs: float = 0.28
    black_shade: float = 0.05
    close_ups: float = 0.0
    #: Whether each photograph comes twice in its batch. See `twins`.
    twins: bool = True


class _Lights(NamedTuple):
    relit: Tensor
    aimed: Tensor
    radius: Tensor
    key: Tensor
    sky: Sky
    #: The ambient share of the light on the lit side.
    ambient: Tensor
    #: How far hair and cloth catch the key whichever way the head faces there, and how they glint in it.
    fuzz: Tensor
    glint: Tensor
    #: How much darker than in the portrait they are. In the sun, black hair is black beside the skin.
    dye: Tensor
    #: A lamp above or behind the head, which no occluder hides: its direction, and its colour and power.
    rim_toward: Tensor
    rim: Tensor


class _Shade(NamedTuple):
    """What makes open shade more than a dimmer copy of the lit face. The key drowns all of it."""

    #: How much of the sky each pixel sees past the nose, brows and chin.
    openness: Tensor
    #: Where the sky is; skin that faces it takes `tinge`, and skin that faces the ground the opposite.
    toward: Tensor
    tinge: Tensor
    patches: Tensor
    #: The sky's reflection on the skin.
    sheen: Tensor

    def on(self, batch: PortraitBatch, albedo: Tensor) -> Tensor:
        facing = dot(batch.normals, self.toward) - 0.8 * self.toward[:, 2:] + self.patches
        sheen = self.sheen * batch.bare() * (0.3 + light.step(3 * facing - 0.3))
        return (albedo + sheen) * (1 + (self.tinge - 1) * facing).clamp(min=0.3) * self.openness


class _Shadow(NamedTuple):
    #: In pixels: how far inside the shadow, half the penumbra, and how far red light scatters.
    distance: Tensor
    penumbra: Tensor
    reach: Tensor
    #: How much of the key, and of the ambient light, the occluder takes.
    opacity: Tensor
    dimming: Tensor
    #: How dark some other shadow lies on the background. It stays in the target.
    wall: Tensor


class Foreign:
    def __init__(self, assets: Assets[PortraitSet], style: Style, mix: Mix = Mix()) -> None:  # noqa: B008
        self._assets, self._style, self._mix = assets, style, mix
        people, outfits = assets.people, mix.outfits * style.outfits
        self._weights = people.weights(assets.validate, 0.9, outfits)
        self._weights += 0.7 * people.weights(assets.validate, _EVEN, outfits)
        self._weights *= people.rarity()
        self._photographs = people.any_light(assets.validate, 0.6 * outfits) * people.rarity().sqrt()
        kinds = occluders.published(occluders.shapes(assets.silhouettes, assets.validate))
        kinds += occluders.EVERYDAY if style.everyday else []
        self._occluders, self._brims = (
            torch.from_numpy(occluders.bank(chosen, assets.count(count), assets.validate)).to(assets.device)
            for chosen, count in ((kinds, 6000), ([occluders.own_brim], 600))
        )

    def __call__(self, rng: BatchRng) -> Pairs:
        return self.framed(rng)[0]

    def framed(self, rng: BatchRng) -> tuple[Pairs, Framing]:
        assets, style = self._assets, self._style
        toe = rng.uniform(0, _DEEPEST_TOE)
        as_is = rng.chance(self._mix.photographs * style.photographs)
        photograph = rng.index(self._photographs)
        if self._mix.twins:
            as_is, photograph = first_of_two(as_is), first_of_two(photograph)
        index = torch.where(as_is.flatten(), photograph, rng.index(self._weights))
        batch = assets.people.pick(index, toe)
        under_brim = batch.hatted & rng.chance(_UNDER_BRIM)
        relit = rng.chance(0.8 * style.geometry) & (batch.asymmetry < _EVEN)
        azimuth = torch.where(rng.chance(0.8), rng.normal(-torch.pi / 2, 1.1), rng.uniform(0, 2 * torch.pi))
        off_axis = rng.uniform(0.05, 0.7) + rng.uniform(0, 0.85)
        azimuth = torch.where(under_brim, rng.normal(-torch.pi / 2, 0.6), azimuth)
        off_axis = torch.where(under_brim, rng.uniform(0.35, 1.05), off_axis)
        toward = light.direction(azimuth, off_axis * style.geometry)
        skin = Skin.drawn(rng)
        skin = skin._replace(scatter=skin.scatter * style.scattering)

        # Sun is much warmer than shade, and more so when it is low.
        outdoors = rng.chance(0.65)
        sunset = rng.uniform(0.05, 0.55) * rng.chance(0.3) * outdoors
        warmth = rng.normal(0.0, 0.09) + 0.06 * outdoors + sunset
        cooler = torch.where(outdoors, rng.normal(0.4, 0.17) + 0.4 * sunset, rng.normal(0, 0.2))
        # A brim hides the sky, so its shade is lit by the ground and by the cheeks.
        cooler = torch.where(under_brim, rng.normal(0.03, 0.22), cooler)
        key = rng.colour(warmth, 0.025)
        bounced = 1 - 0.03 * light.second_of_three(rng.device)  # off skin and ground
        shade = key * rng.colour(-cooler, 0.05) * bounced if style.colour else key
        radius = rng.log_uniform(0.01, 0.35)
        ambient = rng.log_uniform(0.05, 0.45) * rng.uniform(0.8, 1.4)
        ambient = torch.where(rng.chance(self._mix.black_shade), rng.log_uniform(0.006, 0.05), ambient)
        fibres = (
            rng.uniform(-0.5, 1).clamp(min=0),
            rng.uniform(0, 0.35),
            rng.uniform(-0.6, 0.95).clamp(min=0),
        )
        overhead = light.direction(rng.normal(-torch.pi / 2, 0.8), rng.uniform(1.3, 2.1))
        rim = rng.colour(rng.normal(0, 0.15), 0.03) * rng.uniform(0.3, 3) * rng.chance(0.5) * ~outdoors
        sky = Sky.drawn(rng, shade)
        lights = _Lights(relit.float(), light.aim(toward), radius, key, sky, ambient, *fibres, overhead, rim)
        hidden_below = interpolate(light.horizon(batch.horizons, toward), SIDE, mode="bilinear")
        base, direct, gain = _light(batch, hidden_below, lights, self._shade(rng, batch), skin)

        dark_room = rng.chance(0.15) | (rng.chance(0.5) & (ambient < 0.04))
        room = rng.normal(0, 0.5).exp() * torch.where(dark_room, rng.log_uniform(0.005, 0.3), 1.0)
        behind = assets.background(rng, batch, rng.chance(0.5), room)
        shadow = self._shadow(rng, batch, toward, under_brim)
        second = torch.arange(rng.count, device=rng.device)[:, None, None, None] % 2 == 1
        drawn = as_is & second & rng.chance(0.6 if self._mix.twins else 1.0)
        flat = torch.where(drawn, shade / key * rng.log_uniform(0.09, 0.5), 1.0)
        source, target = _cast(batch, base, direct, gain, behind, shadow, skin, as_is, flat)
        stops = rng.normal(0.3, 0.5) - 0.3 * as_is - rng.uniform(1, 3.5) * rng.chance(0.1) * ~under_brim
        stops = stops + 0.25 * (under_brim & ~as_is)  # a camera exposes for the shaded face
        camera = Camera.drawn(rng, stops, toe, 0.06, assets.noise)
        # A webcam's lens is hazy against a bright room, and a distant face has few pixels.
        webcam = rng.chance(0.5) & ~outdoors & style.camera
        haze = rng.uniform(-0.1, 0.3).clamp(min=0) * webcam * 2**stops * luma(batch.colour)
        # Few cameras' blacks are neutral, and lifting a shadow must not bring that colour up.
        cast = rng.normal(0, 0.0015, 3) * rng.chance(0.4) * (camera.saturation > 0) * 2 ** stops.clamp(max=0)
        # Nor the blotches of colour that compression leaves.
        blotches = rng.normal(0, 1, 3, 24) * rng.uniform(-0.02, 0.02).clamp(min=0) * (camera.saturation > 0)
        noise = camera.noise + interpolate(blotches - blotches[:, :1], SIDE, mode="bilinear")
        camera = camera._replace(veil=camera.veil + haze + cast, fade=rng.uniform(0, 0.03), noise=noise)
        source, target = (develop(x, camera if style.camera else camera.plain()) for x in (source, target))
        distant = webcam | (rng.chance(0.12) & style.camera)
        blur = rng.uniform(0, 4.5) * distant
        framing = Framing(rng, batch, assets.size, assets.margin, blur, self._mix.close_ups)
        unshadowed = (target - source).amax((1, 2, 3), keepdim=True) < 0.01
        pairs = framing.pairs((framing.crop(source),), source, target)
        # Where a photograph may hold a real shadow, nobody knows the right result for its skin. The rest
        # of it counts less, or doing nothing at all would be the safest way not to touch the hat.
        known = torch.where(batch.shadowed, _BESIDE_UNKNOWN * ~batch.shows(parts.FACE, parts.UNSURE), 1.0)
        caution = _CAUTION * (1 - batch.face + unshadowed) * ~batch.shadowed
        rows = _brim_rows(batch, target, pairs.weight > 0)
        twins = Twins.of(as_is & self._mix.twins, drawn, batch.face * (pairs.weight > 0))
        pairs = pairs._replace(weight=pairs.weight * known, caution=caution, brim_rows=rows, twins=twins)
        return pairs, framing

    def _shade(self, rng: BatchRng, batch: PortraitBatch) -> _Shade:
        hidden = batch.horizons.clamp(min=0).mean(1, keepdim=True) - 0.15
        openness = 1 - hidden * rng.uniform(0, 1.1) * self._style.geometry
        return _Shade(
            interpolate(openness.clamp(min=0.25), SIDE, mode="bilinear"),
            light.direction(rng.normal(-torch.pi / 2, 0.9), rng.uniform(0.5, 1.5)),
            rng.colour(rng.normal(-0.2, 0.2), 0.08) ** float(self._style.colour),
            rng.field(4, SIDE) * rng.uniform(0, 0.3),
            rng.uniform(0, 0.09) * luma(batch.colour).sqrt(),
        )

    def _shadow(self, rng: BatchRng, batch: PortraitBatch, toward: Tensor, under_brim: Tensor) -> _Shadow:
        """An occluder, projected onto the head along the key's direction."""
        roll, zoom = rng.normal(0, 0.25), rng.normal(0, 0.18).exp()
        level = torch.cat([roll.cos(), roll.sin(), roll * 0], 1)
        across = normalize(level - dot(level, toward) * toward)
        down = torch.linalg.cross(toward, across, dim=1)
        across = torch.where(rng.chance(0.5), across, -across)
        axes = torch.stack([across, down], -1)[:, :, 0] / zoom * (2 / occluders.EXTENT)
        # A brim's shadow ends between the brows and the chin, however high the sun stands. Under clouds it
        # only fades from the brim down.
        overcast = under_brim & rng.chance(0.25)
        edge = torch.where(overcast, rng.uniform(-0.2, 0.1), rng.uniform(-0.16, 0.2) + rng.uniform(0, 0.2))
        lowered = torch.cat([edge * 0, -edge * axes[:, 1:2, :, 1:] - _CHEEK_DEPTH * axes[:, 2:3, :, 1:]], 1)
        shift = rng.normal(0, 0.07, 2) * torch.where(under_brim, 0.3, 1.0) + lowered * under_brim
        grid = _project(batch.depth, axes, shift.permute(0, 2, 3, 1))
        field = torch.where(under_brim, rng.pick(self._brims), rng.pick(self._occluders))
        distance = grid_sample(field.float(), grid, "bilinear", "border", False) * (zoom * FACE)
        varied = float(self._style.variation)
        # In the sun, a brim or a hand near the face casts an edge as sharp as the pixels allow.
        softness = torch.where(rng.chance(0.15), -0.4, rng.normal(0.95, 0.8).clamp(-0.4, 2.9))
        softness = torch.where(overcast, rng.uniform(2.6, 3.6), softness + under_brim * rng.uniform(0, 0.7))
        penumbra = (softness + 0.35 * varied * rng.field(3, SIDE)).exp()
        thin = varied * rng.chance(0.2) * rng.uniform(0, 0.4)
        opacity = (1 - thin * (1 + rng.field(3, SIDE)).clamp(0, 2)) * ~rng.chance(_SHADOW_FREE)
        reach = rng.log_uniform(0.5, 4.0)
        dimming = varied * rng.uniform() * torch.where(under_brim, 0.75, 0.45)
        return _Shadow(distance, penumbra, reach, opacity, dimming, rng.uniform(0.4, 0.85) * rng.chance(0.25))


_brim_rows = torch.compile(BrimRows.of, dynamic=False)


@torch.compile(dynamic=False)
def _project(depth: Tensor, axes: Tensor, shift: Tensor) -> Tensor:
    places = (torch.arange(SIDE, device=depth.device) + 0.5 - SIDE / 2) / FACE
    x, y = places[:, None] * axes[:, 0:1], places[:, None, None] * axes[:, 1:2]
    return x + y + depth[:, 0, :, :, None] * axes[:, 2:3] + shift


@torch.compile(dynamic=False)
def _light(
    batch: PortraitBatch, hidden_below: Tensor, lights: _Lights, shade: _Shade, skin: Skin
) -> tuple[Tensor, Tensor, Tensor]:
    """The person under the ambient light and under the key, and the gain that exposes their sum."""
    relit, share = lights.relit, lights.ambient
    albedo, shine = light.separate(batch, 0.6 * relit)
    surface, scattered, mirrored = light.reflect(
        batch.normals, hidden_below, lights.aimed, lights.radius, skin
    )
    # A portrait that keeps its own light has little key left to lose on its dark side.
    own = batch.own_shading() / (1 + 0.35 * batch.light[:, :2].norm(dim=1, keepdim=True))
    own = (1 - share / own).clamp(min=0.15)
    # Hair is what is much darker than the skin. Its fibres face every way, so some always catch the key.
    fibres = 1 - (luma(batch.linear) / luma(batch.colour) * 2.5 - 0.25).clamp(0, 1)
    albedo = albedo * (1 - lights.dye * fibres * (1 - 0.7 * batch.face))
    fuzz = lights.fuzz * (0.4 + 0.6 * fibres) * (1 - batch.face)
    lit = torch.lerp(light.diffuse(surface, scattered, skin), (2 * scattered + 0.15).clamp(max=0.9), fuzz)
    # The portrait's hair has its glint already, so the shade loses it. Adding one would leave no hair black.
    dull = albedo / (1 + lights.glint * fibres * (batch.colour / albedo.clamp(min=1e-3)).sqrt())
    direct = albedo * torch.lerp(own, lit * (1 - share), relit)
    direct = direct + torch.lerp(shine, (mirrored * batch.bare() + shine * surface) * (1 - share), relit)
    base = shade.on(batch, dull) * torch.lerp(1 - own, 0.85 * share, relit) * lights.sky.on(batch.normals)
    direct = direct * lights.key
    rim = (albedo + 0.03) * lights.rim * dot(batch.normals, lights.rim_toward).clamp(min=0)
    return base + rim, direct, meter(batch, base + direct)


@torch.compile(dynamic=False)
def _cast(
    batch: PortraitBatch,
    base: Tensor,
    direct: Tensor,
    gain: Tensor,
    behind: Tensor,
    shadow: _Shadow,
    skin: Skin,
    as_is: Tensor,
    flat: Tensor,
) -> tuple[Tensor, Tensor]:
    """The picture with its shadow and the target, in linear light.

    Where `as_is`, both are the portrait in its own light, of which the shadow leaves the share `flat`.
    """
    sharp = light.step(shadow.distance / shadow.penumbra)
    scattered = torch.sigmoid(shadow.distance * (shadow.reach**2 + 0.08 * shadow.penumbra**2).rsqrt())
    hidden = batch.mean(luma(direct) * sharp) / batch.mean(luma(direct)).clamp(min=1e-6)
    opacity = shadow.opacity * (hidden < _MOST_HIDDEN)
    mask = light.diffuse(sharp, scattered, skin)
    lost = direct * mask
    # Deep in its shadow, a near occluder hides part of the sky too.
    lost = lost + base * shadow.dimming * light.step(shadow.distance / 24 - 0.6)
    lit = (base + direct) * gain * batch.person + behind * (1 - shadow.wall * sharp.flip(3))
    source = lit - lost * opacity * gain * batch.person
    target = lit * (_MOST_GAIN * (luma(source) + 1e-5) / (luma(lit) + 1e-5)).clamp(max=1)
    # Hair under a hat stays, since a dark hat is easily taken for it.
    lifted = batch.shows(parts.FACE, parts.BEARD, parts.UNSURE) | (batch.shows(parts.HAIR) & ~batch.hatted)
    source = torch.where(as_is, batch.linear * (1 + (flat - 1) * mask * opacity * batch.person), source)
    return source, torch.where(lifted, torch.where(as_is, batch.linear, target), source)
