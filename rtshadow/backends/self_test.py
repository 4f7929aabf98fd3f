"""A made-up frame that takes a device through every step, to warm it up and to check it."""

import numpy as np

from rtshadow.backends.base import Backend, FramePlan, Head
from rtshadow.face.finder import stream_passes
from rtshadow.knobs import Knobs
from rtshadow.models import Model
from rtshadow.pipeline.blending import weight
from rtshadow.pipeline.geometry import Array, Box
from rtshadow.pipeline.stages import StageSettings

_EVERY_STAGE = Knobs(1, 0.5, 0.5, 1)


def trial(device: Backend, model: Model, knobs: Knobs = _EVERY_STAGE) -> Array:
    """A skin-coloured ball, half in shade, as the device corrects it: 96×96×3 uint8."""
    y, x = np.mgrid[-1:1:96j, -1:1:96j]
    light = np.clip(1.2 - x * x - y * y, 0.2, 1) * np.where(x + y / 3 > 0, 0.5, 1)
    frame, box = (light[..., None] * (210, 160, 130)).astype(np.uint8), Box(48, 48, 90)
    points = np.random.default_rng(0).uniform(0.25, 0.75, (468, 2)).astype(np.float32) * model.facial.size
    head = Head(box, points, weight(box, [], model.size), device.memory(), 1.0)
    for look in stream_passes(frame.shape):
        device.finder.detect(frame, look)
    heads = [head] if knobs.foreign or knobs.facial else []
    device.run(frame, frame, FramePlan([box], heads, StageSettings.of(knobs, model)), lambda: None)
    return frame
