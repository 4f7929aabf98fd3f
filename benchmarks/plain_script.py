"""What a user would write: MediaPipe's landmarks, the networks in eager PyTorch, NumPy and OpenCV."""

import cv2
import numpy as np
import torch
from torch import Tensor

from rtshadow.face.mesh import PARTNERS
from rtshadow.knobs import DEFAULTS
from rtshadow.pipeline import reference
from rtshadow.pipeline.blending import weight
from rtshadow.pipeline.geometry import Array, Box
from train.recipes import MARGIN
from train.settings import Settings

#: The mirror field is smooth, so it is computed this coarsely and enlarged.
_GRID = 32


class PlainScript:
    """The networks of two recipes, and the parts network if they take it. It has no fine stage.

    Their time does not depend on their weights, which are fresh.
    """

    def __init__(self, foreign: str, facial: str) -> None:
        self._foreign, self._facial = (Settings.of(name).network().eval() for name in (foreign, facial))
        takes_parts = Settings.of(foreign).shape.get("parts")
        self._parts = Settings.of("live-parts").network().eval() if takes_parts else None
        self._size = Settings.of(foreign).size
        self._knobs = torch.tensor([[DEFAULTS.soften, DEFAULTS.fill, DEFAULTS.brighten]])

    @torch.inference_mode()
    def __call__(self, frame: Array, landmarks: Array | None) -> Array:
        """`landmarks` are MediaPipe's, 468×2 in pixels."""
        out, size = frame.copy(), self._size
        if landmarks is None:
            return out
        low, high = landmarks.min(0), landmarks.max(0)
        x, y = (low + high) / 2
        box = Box(x, y, MARGIN * (high - low).max())
        x0, y0, x1, y1 = box.rect(frame.shape)
        head = frame[y0:y1, x0:x1]
        crop = cv2.resize(head, (size, size), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
        parts = self._parts(_tensor(crop)) if self._parts else ()
        scale1, offset1 = map(_array, self._foreign(_tensor(crop), *parts))
        corrected = np.clip(crop * scale1 + offset1, 0, 1)

        points = (landmarks - (x0, y0)) / (x1 - x0, y1 - y0) * _GRID
        field = reference.mirror_field(points, PARTNERS, _GRID).astype(np.float32) * (size / _GRID) - 0.5
        across, down = (cv2.resize(axis, (size, size)) for axis in field)
        mirror = cv2.remap(corrected, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        scale2, offset2 = map(_array, self._facial(_tensor(corrected), _tensor(mirror), self._knobs, *parts))

        fade = weight(box, [], size)[..., None]
        scale, offset = 1 + fade * (scale2 * scale1 - 1), fade * 255 * (scale2 * offset1 + offset2)
        scale, offset = (cv2.resize(one, head.shape[1::-1]) for one in (scale, offset))
        out[y0:y1, x0:x1] = np.clip(head * scale + offset + 0.5, 0, 255)
        return out


def _tensor(image: Array) -> Tensor:
    return torch.from_numpy(image).permute(2, 0, 1)[None]


def _array(maps: Tensor) -> Array:
    return maps[0].permute(1, 2, 0).numpy()
