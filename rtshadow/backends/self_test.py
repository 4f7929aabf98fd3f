"""A made-up frame that takes a backend through every step, to warm it up and to check it."""

import numpy as np

from rtshadow.backends.base import Backend, FramePlan
from rtshadow.face.finder import stream_passes
from rtshadow.knobs import Knobs
from rtshadow.models import Model
from rtshadow.person.lamps import Lamp, Subject
from rtshadow.pipeline.blending import weight
from rtshadow.pipeline.geometry import Array, Box
from rtshadow.pipeline.stages import Enabled, make_head

EVERY_STAGE = Knobs(1, 0.5, 0.5)


def _drawn_face() -> Array:
    """96×96×3 uint8, with a band of shade. It must look enough like a face for every network to act."""
    y, x = np.mgrid[-1:1:96j, -1:1:96j]

    def oval(across: float, down: float, wide: float, high: float) -> Array:
        return ((np.abs(x) - across) / wide) ** 2 + ((y - down) / high) ** 2

    head = oval(0, 0, 0.6, 0.75)
    skin = np.where(head[..., None] < 1, (1 - 0.25 * head[..., None]) * (225, 170, 140), (70, 90, 110))
    skin[oval(0.24, -0.22, 0.1, 0.05) < 1] = skin[oval(0.25, -0.37, 0.15, 0.025) < 1] = 50, 35, 30
    skin[oval(0, 0.33, 0.2, 0.05) < 1] = skin[oval(0.06, 0.12, 0.04, 0.025) < 1] = 150, 80, 75
    shade = (head < 1) & (np.abs(x + y / 2 - 0.1) < 0.25)
    return (skin * np.where(shade[..., None], (0.48, 0.5, 0.55), 1)).astype(np.uint8)


def run_test_frame[T](backend: Backend[T], model: Model, knobs: Knobs = EVERY_STAGE) -> Array:
    """The drawn face, as the backend corrects it."""
    frame, box = _drawn_face(), Box(48, 48, 90)
    points = np.random.default_rng(0).uniform(-0.25, 0.25, (468, 2)) * box.size
    for detector_pass in stream_passes(frame.shape):
        backend.finder.detect(frame, detector_pass)
    enabled = Enabled(knobs.foreign, knobs.facial)
    heads = [make_head(model, box, points, weight(box, [], model.size), knobs)] if any(enabled) else []
    lamp = Lamp((0, 0, 96, 96), [Subject(box, points + box[:2])], [], knobs, 1.0, 0.0)
    lamps = [(lamp, None)] if knobs.light else []
    backend.enhance(frame, frame, FramePlan([box], None, heads, [None] * len(heads), enabled, lamps))
    return frame
