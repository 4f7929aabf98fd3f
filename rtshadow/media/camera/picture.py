"""A camera's frame that can reach a virtual camera with only its heads ever turned into RGB."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from rtshadow.media.orientation import Orientation
from rtshadow.media.video.picture import FramePicture


class Patch(NamedTuple):
    """A changed rectangle, whose edges are even where they are not the picture's."""

    x: int
    y: int
    #: h×w×3 uint8 RGB each.
    before: np.ndarray
    after: np.ndarray


class CameraPicture:
    """Stands for a read-only H×W×3 uint8 RGB array. A slice converts a part, and `np.asarray` the whole."""

    dtype = np.dtype(np.uint8)

    def __init__(self, source: FramePicture, patches: Sequence[Patch] = ()) -> None:
        """`source` has 8 bits a sample."""
        self.shape = source.shape
        self._source, self._patches = source, patches
        self._whole: np.ndarray | None = None

    def __getitem__(self, key: Any, /) -> np.ndarray:
        match key:
            case (slice(), slice()) if not self._patches:
                return self._source[key]
        return np.asarray(self)[key]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self._whole is None:
            whole = self._source[:, :]
            for x, y, _, after in self._patches:
                whole[y : y + after.shape[0], x : x + after.shape[1]] = after
            self._whole = whole
        return np.array(self._whole, dtype, copy=copy)

    def patched(self, patches: Sequence[Patch]) -> "CameraPicture":
        """A new picture with these changes, which must not overlap."""
        return CameraPicture(self._source, patches)

    def i420(self) -> np.ndarray:
        """As `to_i420`, from the frame's own planes if they fit. Then only the patches are converted."""
        if not self._source.fits_i420:
            return to_i420(np.asarray(self))
        out = np.empty((self.shape[0] * 3 // 2, self.shape[1]), np.uint8)
        self._source.fill_i420(_planes(out))
        for x, y, before, after in self._patches:
            olds, news = _planes(to_i420(before)), _planes(to_i420(after))
            for plane, old, new, step in zip(_planes(out), olds, news, (1, 2, 2), strict=True):
                part = plane[y // step :, x // step :][: len(old), : old.shape[1]]
                # These stop at 0 and 255, so one difference holds what rose and the other what fell.
                cv2.subtract(cv2.add(part, cv2.subtract(new, old)), cv2.subtract(old, new), part)
        return out


#: H×W×3 uint8 RGB, or what stands for it.
Pixels = np.ndarray | CameraPicture


def to_i420(rgb: Pixels) -> np.ndarray:
    """BT.601 in limited range, which programs assume of a webcam. The sides must be even."""
    return rgb.i420() if isinstance(rgb, CameraPicture) else cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)


def warm_up() -> None:
    """Compile now the loops that the first frame would have to wait for."""
    picture = CameraPicture(FramePicture(av.VideoFrame(2, 2, "yuv420p"), Orientation()))
    picture.i420()
    np.asarray(picture)


def _planes(i420: np.ndarray) -> list[np.ndarray]:
    """Views of the three planes."""
    height, width = len(i420) * 2 // 3, i420.shape[1]
    return [i420[:height], *i420[height:].reshape(2, height // 2, width // 2)]
