"""Where a head is in a stored portrait, so that things can be placed on it."""

from typing import NamedTuple

import numpy as np

from rtshadow.pipeline.geometry import Array

#: The landmarks in front of each ear, at the top of the forehead and under the chin.
_LEFT, _RIGHT, _TOP, _CHIN = 234, 454, 10, 152
#: Their distances on an average head, in centimetres.
_WIDTH, _HEIGHT = 15.3, 17.7


class Pose(NamedTuple):
    """From centimetres on the head to pixels (x to the right, y down, z toward the camera).

    On the head, x runs to the picture's right, y up and z out of the face, from the point between the ears.
    The eyes are near (±3.2, 2, 6), the mouth (0, −5, 7.5), the chin (0, −10, 6.5) and the crown (0, 13, −2).
    """

    origin: Array
    #: 3×3: one centimetre along each of the head's axes.
    axes: Array

    @classmethod
    def of(cls, landmarks: Array) -> "Pose":
        left, right, top, chin = landmarks[[_LEFT, _RIGHT, _TOP, _CHIN]] * (1, 1, -1)
        width, height = np.linalg.norm(right - left), np.linalg.norm(top - chin)
        across, up = (right - left) / width, top - chin
        up = up - across * (up @ across)
        up = up / np.linalg.norm(up)
        axes = np.stack([across, up, np.cross(up, across)]) * (width / _WIDTH + height / _HEIGHT) / 2
        return cls((left + right) / 2, axes)

    @property
    def centimetre(self) -> float:
        """In pixels."""
        return float(np.linalg.norm(self.axes[0]))

    def at(self, points: Array | tuple[float, float, float]) -> Array:
        """Where points on the head (…×3) lie in the picture (…×3)."""
        return np.asarray(points) @ self.axes + self.origin
