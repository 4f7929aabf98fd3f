"""Holds the user's face at the brightness that they chose, by turning `brighten` as the daylight changes.

It reads the camera's picture and works out the knob from the tone curve. With no feedback from the output, it
cannot overshoot.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

from rtshadow.errors import InputError
from rtshadow.face.mesh import Face
from rtshadow.knobs import LIMITS
from rtshadow.pipeline.geometry import Array
from rtshadow.pipeline.reference import tone, white

if TYPE_CHECKING:
    from rtshadow.enhancer import Enhancer

#: The face is read at this many spots. Each is the mean of nine pixels, this many face sizes apart.
_SPOTS, _SPREAD = 64, 0.025
#: Added to a colour before its logarithm is taken, so that noise in the dark counts for little.
_FLOOR = 0.08
#: A spot is covered if its logarithm differs by this from what the change of the others predicts.
_COVERED = 0.09
#: The share of spots that must agree on a gradual change of the light, and on a sudden one.
_GRADUAL, _SUDDEN = 0.4, 0.8
#: Seconds over which a spot is averaged, and after which whatever covers it counts as the face.
_SPOT_SECONDS, _PATIENCE = 0.7, 20.0
#: The knob nears its goal over these seconds, and by at most this many stops a second.
_KNOB_SECONDS, _FASTEST = 0.4, 0.5
#: In L*: the knob starts to turn when the face is off by the first, and rests from the second on.
_OFF, _SETTLED = 1.2, 0.15
#: The room has changed with the face if the median logarithm of its brightness has moved by this much.
_ROOM_CHANGE = 0.015
#: A hand's shade or a turn changes only the face. The knob then waits until the face's error beyond the first
#: value, in L*, times the seconds that it has lasted, is over the second.
_OFF_ALONE, _LASTING = 2.5, 4.0
#: The most seconds that one frame counts for.
_LONGEST_STEP = 0.2
_STOPS = np.linspace(0, LIMITS["brighten"], 9)


class BrightnessHold:
    """Serves one camera. When anyone else sets `brighten`, the face's new brightness becomes the level."""

    def __init__(self, level: float | None = None) -> None:
        """`level` is one that was stored for this camera. Without it, the first face gives the level."""
        if level is not None and (type(level) not in (int, float) or not 0 <= level <= 100):
            raise InputError(f"a held brightness must be a number from 0 to 100, not {level!r}")
        #: The mean L* at which the face is held, or None until a face is seen.
        self.level = level
        self._skin: _Skin | None = None
        self._brighten: float | None = None
        self._seconds, self._turning = -math.inf, False
        #: The room when the knob last came to rest.
        self._room: Array | None = None
        self._lasted = 0.0

    def update(self, enhancer: Enhancer, rgb: Array, seconds: float) -> None:
        """Call it after each `enhancer.process`, with the picture as the camera gave it."""
        elapsed, self._seconds = min(max(seconds - self._seconds, 0.0), _LONGEST_STEP), seconds
        brighten = enhancer.brighten
        if self._brighten not in (None, brighten):
            self.level = None
        self._brighten = brighten
        if not enhancer.last_faces:
            return
        face = enhancer.last_faces[0]
        self._skin = self._skin or _Skin(rgb, face)
        self._skin.update(rgb, face, elapsed)
        levels = self._skin.lightness(_STOPS, enhancer.glare)
        now = float(np.interp(brighten, _STOPS, levels))
        if self.level is None:
            self.level, self._room = now, None
        self._turning = self._must_turn(now - self.level, _room(rgb), elapsed)
        # No value of the knob moves a black face or a white one.
        if not self._turning or levels[-1] - levels[0] < 1:
            return
        step = (float(np.interp(self.level, levels, _STOPS)) - brighten) * -math.expm1(
            -elapsed / _KNOB_SECONDS
        )
        turned = round(brighten + min(max(step, -_FASTEST * elapsed), _FASTEST * elapsed), 4)
        if enhancer.brighten == brighten:  # or else the user has just set it
            # The approach alone would never reach 0, where the light stops costing time.
            enhancer.brighten = self._brighten = 0.0 if step < 0 and turned < 0.005 else turned

    def _must_turn(self, off: float, room: Array, elapsed: float) -> bool:
        """`off` is by how much the face is too light, in L*."""
        if self._turning or self._room is None:
            self._room, self._lasted = room, 0.0
            return abs(off) > (_SETTLED if self._turning else _OFF)
        self._lasted = max(self._lasted + (abs(off) - _OFF_ALONE) * elapsed, 0.0)
        if abs(off) <= _OFF:
            return False
        return self._lasted > _LASTING or np.median(room - self._room).item() * np.sign(off) > _ROOM_CHANGE


def _room(rgb: Array) -> Array:
    """The logarithm of the green at 16×16 places all over the picture."""
    rows, columns = (np.arange(1, 32, 2) * length // 32 for length in rgb.shape[:2])
    return np.log(rgb[rows[:, None], columns, 1] / white(rgb.dtype) + _FLOOR)


class _Skin:
    """The face's colour at spots all over it, as it would be with no hand or cup in front."""

    def __init__(self, rgb: Array, face: Face) -> None:
        self._vertices = _spread_out(face.landmarks[:, :2])
        #: N×3 logarithms, and for how many seconds each spot has been covered.
        self._colours, self._covered = self._read(rgb, face), np.zeros(_SPOTS)

    def update(self, rgb: Array, face: Face, elapsed: float) -> None:
        """A change that most spots share is the light's, and the covered spots get it too."""
        now = self._read(rgb, face)
        change = now - self._colours
        clear = self._covered == 0
        shared = np.median(change[clear if clear.mean() >= _GRADUAL else slice(None)], 0)
        agree = np.abs(change - shared).max(1) < _COVERED
        if agree.mean() < (_SUDDEN if np.abs(shared).max() > _COVERED / 2 else _GRADUAL):
            agree[:] = False
        else:
            self._colours += shared
        self._covered = np.where(agree, 0, self._covered + elapsed)
        rate = np.where(self._covered > _PATIENCE, 1, agree * -math.expm1(-elapsed / _SPOT_SECONDS))
        self._colours += rate[:, None] * (now - self._colours)

    def lightness(self, stops: Array, glare: float) -> Array:
        """The face's mean L* at each of these values of `brighten`."""
        colours = (np.exp(self._colours) - _FLOOR).clip(0, 1).T[:, None]
        lit = tone(colours, 2 ** stops[:, None], glare).transpose(1, 2, 0).astype(np.float32)
        return cv2.cvtColor(lit, cv2.COLOR_RGB2Lab)[..., 0].mean(1)

    def _read(self, rgb: Array, face: Face) -> Array:
        # Drawn toward the middle, so that the spots on the face's outline lie on skin.
        spots = face.box[:2] + 0.85 * (face.landmarks[self._vertices, :2] - face.box[:2])
        around = (np.indices((3, 3)).reshape(2, 9).T - 1) * _SPREAD * face.box.size
        x, y = (spots[:, None] + around).astype(int).transpose(2, 0, 1)
        pixels = rgb[y.clip(0, rgb.shape[0] - 1), x.clip(0, rgb.shape[1] - 1)]
        return np.log(pixels.mean(1) / white(rgb.dtype) + _FLOOR)


def _spread_out(points: Array) -> list[int]:
    """`_SPOTS` of the points, each the farthest from those before. The landmarks crowd at eyes and lips."""
    chosen, distance = [0], np.full(len(points), np.inf)
    while len(chosen) < _SPOTS:
        distance = np.minimum(distance, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return chosen
