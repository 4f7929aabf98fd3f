"""Colour spaces: convert any pixels to an sRGB view, and carry an edit of that view back to them.

Three words name the forms of a picture:
- codes: h×w×C uint8 or uint16, as a file stores them.
- values: the same as float32 on 0..1.
- light: h×w×3 float32, linear, in sRGB's primaries with white at 1. A wide gamut or HDR takes it below 0
  and above 1.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import DTypeLike

from rtshadow.media.colour import tables

#: Changes h×w×3 float32 sRGB pixels in place.
Edit = Callable[[np.ndarray], object]

#: Transfer characteristics, numbered as in ITU-T H.273.
LINEAR, PQ, HLG = 8, 16, 18

_D65 = (0.3127, 0.3290)
#: x and y of red, green, blue and white, by H.273's number. Those not listed are sRGB or close to it.
_PRIMARIES = {
    1: ((0.640, 0.330), (0.300, 0.600), (0.150, 0.060), _D65),
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046), _D65),
    11: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060), _D65),  # The eye adapts to the cinema's white.
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060), _D65),
}

#: The luminance of HDR's reference white in cd/m² (BT.2408), which is a light of 1.
_HDR_WHITE = 203.0
#: The view of a bright HDR picture is dimmed to this mean light, by at most this factor.
_MEAN_LIGHT, _MAX_HEADROOM = 0.35, 4.0
#: Above this light the view of HDR rolls off toward 1, where it would otherwise clip.
_KNEE = 0.7


class Curve(NamedTuple):
    to_light: Callable[[np.ndarray], np.ndarray]
    to_values: Callable[[np.ndarray], np.ndarray]


def srgb_to_light(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0.04045, ((np.maximum(values, 0) + 0.055) / 1.055) ** 2.4, values / 12.92)


def light_to_srgb(light: np.ndarray) -> np.ndarray:
    return np.where(light > 0.0031308, 1.055 * np.maximum(light, 1e-4) ** (1 / 2.4) - 0.055, light * 12.92)


# BT.2100, tables 4 and 5.
_M1, _M2, _C1, _C2, _C3 = 2610 / 16384, 2523 / 32, 107 / 128, 2413 / 128, 2392 / 128
_A, _B, _C = 0.17883277, 0.28466892, 0.55991073


def _pq_to_light(values: np.ndarray) -> np.ndarray:
    root = values.clip(1e-9, 1) ** (1 / _M2)
    return (np.maximum(root - _C1, 0) / (_C2 - _C3 * root)) ** (1 / _M1) * (10000 / _HDR_WHITE)


def _light_to_pq(light: np.ndarray) -> np.ndarray:
    power = np.maximum(light * (_HDR_WHITE / 10000), 1e-12) ** _M1
    return ((_C1 + _C2 * power) / (1 + _C3 * power)) ** _M2


def _hlg_to_light(values: np.ndarray) -> np.ndarray:
    # As on a 1000 cd/m² display. Its gamma of 1.2 goes on each channel, which keeps this a plain curve.
    values = np.maximum(values, 1e-6)
    scene = np.where(values > 0.5, (np.exp((values - _C) / _A) + _B) / 12, values * values / 3)
    return scene**1.2 * (1000 / _HDR_WHITE)


def _light_to_hlg(light: np.ndarray) -> np.ndarray:
    scene = np.maximum(light * (_HDR_WHITE / 1000), 1e-12) ** (1 / 1.2)
    return np.where(scene > 1 / 12, _A * np.log(np.maximum(12 * scene - _B, 1e-6)) + _C, np.sqrt(3 * scene))


_SRGB_CURVE = Curve(srgb_to_light, light_to_srgb)
_CURVES = {
    LINEAR: Curve(np.copy, np.copy),
    PQ: Curve(_pq_to_light, _light_to_pq),
    HLG: Curve(_hlg_to_light, _light_to_hlg),
}


class Space:
    """sRGB, or grey with sRGB's curve; and the base of the other spaces."""

    def view(self, codes: np.ndarray) -> np.ndarray:
        """h×w×C uint8 or uint16 as h×w×3 sRGB of either type. It may share their memory."""
        return as_rgb(codes)

    def edited(self, values: np.ndarray, edit: Edit) -> np.ndarray:
        """New values, not clipped, after `edit` has changed their sRGB view."""
        view = as_rgb(values).copy()
        edit(view)
        return _as_grey(view) if values.shape[2] == 1 else view

    def exposed(self, picture: Callable[[], np.ndarray]) -> "Space":
        """This space with its view's exposure set for a picture. `picture()` gives a sample of its values."""
        return self


SRGB = Space()


class LightSpace(Space):
    """A space that takes the change of its view as a gain in linear light."""

    def to_light(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def to_values(self, light: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def shown(self, light: np.ndarray) -> np.ndarray:
        """Linear light clipped or tone-mapped to 0..1, for the view."""
        return light.clip(0, 1)

    def view(self, codes: np.ndarray) -> np.ndarray:
        return to_codes(light_to_srgb(self.shown(self.to_light(to_values(codes)))), np.uint8)

    def edited(self, values: np.ndarray, edit: Edit) -> np.ndarray:
        light = self.to_light(values)
        shown = self.shown(light)
        before = light_to_srgb(shown)
        after = before.copy()
        edit(after)
        # light·after/before, written as a sum so that it holds at black and outside sRGB's gamut.
        squeeze = np.maximum(light / np.maximum(shown, 1e-4), 1)
        change = (srgb_to_light(after) - srgb_to_light(before)) * squeeze
        return self.moved(values, light, light + change)

    def moved(self, values: np.ndarray, light: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Change `values`, whose linear light is `light`, so that their light becomes `target`."""
        # Only the difference of two round trips is added, so what the edit leaves alone stays exact.
        change = self.to_values(target) - self.to_values(light)
        return values + (_as_grey(change) if change.shape[2] > values.shape[2] else change)


class _Coded(LightSpace):
    """A space given by H.273's numbers. `headroom`, for HDR, is the light that the view shows as white."""

    def __init__(self, primaries: int, transfer: int, headroom: float = 1) -> None:
        self._numbers = primaries, transfer
        self._hdr = transfer in (PQ, HLG)
        self._curve = _CURVES.get(transfer, _SRGB_CURVE)
        self._to_srgb = np.linalg.solve(_to_xyz(1), _to_xyz(primaries)) / headroom
        self._from_srgb = np.linalg.inv(self._to_srgb)

    def to_light(self, values: np.ndarray) -> np.ndarray:
        return cv2.transform(self._curve.to_light(as_rgb(values)), self._to_srgb)

    def to_values(self, light: np.ndarray) -> np.ndarray:
        return self._curve.to_values(cv2.transform(light, self._from_srgb))

    def shown(self, light: np.ndarray) -> np.ndarray:
        return _shown(light, self._hdr)

    def view(self, codes: np.ndarray) -> np.ndarray:
        light = _light_table(self._curve, np.iinfo(codes.dtype).max)
        return tables.view(as_rgb(codes), light, self._to_srgb, view_table(self._hdr))

    def exposed(self, picture: Callable[[], np.ndarray]) -> Space:
        if not self._hdr:
            return self
        # Phones put faces well above reference white, where the view would flatten a shadow's depth.
        # So expose as an SDR camera would. A gain does not depend on the exposure.
        mean = float(self._curve.to_light(picture()).clip(0, _MAX_HEADROOM).mean())
        return _Coded(*self._numbers, headroom=min(max(mean / _MEAN_LIGHT, 1), _MAX_HEADROOM))


def _shown(light: np.ndarray, hdr: bool) -> np.ndarray:
    if hdr:
        over = np.maximum(light - _KNEE, 0)
        light = light - over * over / (over + (1 - _KNEE))
    return light.clip(0, 1)


@cache
def _light_table(curve: Curve, top: int) -> np.ndarray:
    return curve.to_light(np.linspace(0, 1, top + 1, dtype=np.float32))


@cache
def view_table(hdr: bool) -> np.ndarray:
    """The uint8 sRGB of each step of light."""
    light = (np.arange((8 if hdr else 1) * tables.STEPS) + 0.5) / tables.STEPS
    return to_codes(light_to_srgb(_shown(light, hdr)), np.uint8)


def _to_xyz(primaries: int) -> np.ndarray:
    xyz = np.array([(x / y, 1, (1 - x - y) / y) for x, y in _PRIMARIES[primaries]]).T
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3])


@cache
def coded_space(primaries: int, transfer: int) -> Space:
    """The space that a video, HEIC, AVIF or PNG names by H.273's numbers."""
    if primaries not in _PRIMARIES:
        primaries = 9 if transfer in (PQ, HLG) else 1
    return SRGB if primaries == 1 and transfer not in _CURVES else _Coded(primaries, transfer)


def as_rgb(pixels: np.ndarray) -> np.ndarray:
    """h×w×1 as h×w×3; anything else as it is."""
    return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels


def _as_grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[..., None]


def to_values(codes: np.ndarray) -> np.ndarray:
    """uint8 or uint16 as float32 on 0..1."""
    return codes * np.float32(1 / np.iinfo(codes.dtype).max)


def to_codes(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Floats on 0..1 as uint8 or uint16, rounded and clipped."""
    top = np.iinfo(np.dtype(dtype).str).max
    return (values * top + 0.5).clip(0, top).astype(dtype)
