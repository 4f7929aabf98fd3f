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


def run_test_frame[T](backend: Backend[T], model: Model, knobs: Knobs = EVERY_STAGE) -> Array:
    """A skin-coloured ball, half in shade, as the backend corrects it: 96×96×3 uint8."""
    y, x = np.mgrid[-1:1:96j, -1:1:96j]
    light = np.clip(1.2 - x * x - y * y, 0.2, 1) * np.where(x + y / 3 > 0, 0.5, 1)
    frame, box = (light[..., None] * (210, 160, 130)).astype(np.uint8), Box(48, 48, 90)
    points = np.random.default_rng(0).uniform(-0.25, 0.25, (468, 2)) * box.size
    for detector_pass in stream_passes(frame.shape):
        backend.finder.detect(frame, detector_pass)
    enabled = Enabled(knobs.foreign, knobs.facial)
    heads = [make_head(model, box, points, weight(box, [], model.size), knobs)] if any(enabled) else []
    lamp = Lamp((0, 0, 96, 96), [Subject(box, points + box[:2])], [], knobs, 1.0, 0.0)
    lamps = [(lamp, None)] if knobs.light else []
    backend.enhance(frame, frame, FramePlan([box], None, heads, [None] * len(heads), enabled, lamps))
    return frame
