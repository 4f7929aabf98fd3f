"""Colour spaces that an ICC profile describes, and CMYK without one. LittleCMS reads the profiles."""

import io
from functools import lru_cache

import cv2
import imagecodecs
import numpy as np
from PIL import Image, ImageCms

from rtshadow.media.colour import tables
from rtshadow.media.colour.spaces import SRGB, Edit, LightSpace, Space, to_codes, to_values, view_table

_MODELS = {1: "gray", 3: "rgb", 4: "cmyk"}
_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
_SIGNATURES = {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}
_INTENT = ImageCms.Intent.RELATIVE_COLORIMETRIC
_FLAGS = ImageCms.Flags.BLACKPOINTCOMPENSATION
_LINEAR_SRGB = imagecodecs.cms_profile(
    "rgb", whitepoint=(0.3127, 0.3290, 1), primaries=(0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1), gamma=1.0
)
_TOP = 65535


class _PlainCmyk(Space):
    """CMYK with no profile, as viewers show it: R = (1 − C)(1 − K)."""

    def view(self, codes: np.ndarray) -> np.ndarray:
        return to_codes(self._rgb(to_values(codes)), codes.dtype)

    def edited(self, values: np.ndarray, edit: Edit) -> np.ndarray:
        before = self._rgb(values)
        rgb = SRGB.edited(before, edit).clip(0, 1)
        # Black ink goes only where the colour could not be reached with it.
        paper = np.maximum(1 - values[..., 3:], rgb.max(axis=2, keepdims=True))
        inks = np.concatenate([1 - rgb / np.maximum(paper, 1e-6), 1 - paper], axis=2)
        return np.where((rgb == before).all(axis=2, keepdims=True), values, inks)

    @staticmethod
    def _rgb(values: np.ndarray) -> np.ndarray:
        return (1 - values[..., :3]) * (1 - values[..., 3:])


class _Profiled(LightSpace):
    """Any profile, with every pixel through LittleCMS."""

    def __init__(self, profile: bytes, colours: int) -> None:
        self._profile, self._colours = profile, colours
        self._to_srgb = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), _MODES[colours], "RGB", _INTENT, _FLAGS
        )

    def view(self, codes: np.ndarray) -> np.ndarray:
        if codes.dtype != np.uint8:
            codes = to_codes(to_values(codes), np.uint8)
        image = Image.frombytes(_MODES[self._colours], codes.shape[1::-1], codes.tobytes())
        return np.asarray(self._to_srgb.apply(image))

    def to_light(self, values: np.ndarray) -> np.ndarray:
        codes = to_codes(values, np.uint16)
        return self._transform(codes, (self._profile, _MODELS[self._colours]), (_LINEAR_SRGB, "rgb"), "f4")

    def to_values(self, light: np.ndarray) -> np.ndarray:
        codes = self._transform(light, (_LINEAR_SRGB, "rgb"), (self._profile, _MODELS[self._colours]), "u2")
        return to_values(codes)

    def moved(self, values: np.ndarray, light: np.ndarray, target: np.ndarray) -> np.ndarray:
        values = super().moved(values, light, target)
        if self._colours == 4:
            # The file may use more or less black than the profile would, so one step misses the target.
            for _ in range(2):
                values = values.clip(0, 1)
                values = super().moved(values, self.to_light(values), target)
        return values

    @staticmethod
    def _transform(
        pixels: np.ndarray, source: tuple[bytes, str], target: tuple[bytes, str], dtype: str
    ) -> np.ndarray:
        result = imagecodecs.cms_transform(
            np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels),
            source[0],
            target[0],
            colorspace=source[1],
            outcolorspace=target[1],
            outdtype=dtype,
            intent=_INTENT,
            flags=_FLAGS,
        )
        return np.atleast_3d(result)


class _CurveAndMatrix(_Profiled):
    """Nearly every RGB profile is one curve and a matrix. As tables, those are many times faster."""

    def __init__(self, profile: bytes) -> None:
        super().__init__(profile, 3)
        ramp = np.linspace(0, 1, _TOP + 1, dtype=np.float32)
        coarse = ramp[::51]
        curve = super().to_light(np.dstack([coarse] * 3))[0, :, 1]
        self._light = np.interp(ramp, coarse, curve).astype(np.float32)
        # Indexed by the root of the light, which spreads the entries as the curve does.
        self._values = np.interp(ramp * ramp, self._light, ramp).astype(np.float32)
        self._matrix = super().to_light(np.eye(3, dtype=np.float32)[None])[0].T
        self._inverse = np.linalg.pinv(self._matrix) * _TOP**2

    def view(self, codes: np.ndarray) -> np.ndarray:
        light = np.ascontiguousarray(self._light[:: _TOP // np.iinfo(codes.dtype).max])
        return tables.view(codes, light, self._matrix, view_table(hdr=False))

    def to_light(self, values: np.ndarray) -> np.ndarray:
        steps = (values * _TOP + 0.5).astype(np.int32)
        return cv2.transform(self._light.take(steps, mode="clip"), self._matrix)

    def to_values(self, light: np.ndarray) -> np.ndarray:
        steps = np.sqrt(np.maximum(cv2.transform(light, self._inverse), 0)).astype(np.int32)
        return self._values.take(steps, mode="clip")


@lru_cache(maxsize=16)
def profile_space(profile: bytes | None, colours: int) -> Space:
    """The space of pixels with 1, 3 or 4 colour channels. A profile that viewers would ignore is ignored."""
    plain = _PlainCmyk() if colours == 4 else SRGB
    if not profile or profile[16:20] != _SIGNATURES[colours]:
        return plain
    codes = np.random.default_rng(0).integers(0, 256, (1, 512, colours), np.uint8)
    try:
        space = _Profiled(profile, colours)
        light = space.to_light(to_values(codes))
        space.to_values(light)
    except (ImageCms.PyCMSError, imagecodecs.CmsError):
        return plain
    if colours < 4 and cv2.absdiff(space.view(codes), SRGB.view(codes)).max() <= 2:
        return SRGB
    if colours == 3:
        fast = _CurveAndMatrix(profile)
        if np.allclose(fast.to_light(to_values(codes)), light, atol=2e-3):
            return fast
    return space
