"""Puts a frame's lights on its pixels on the GPU, after the graph has corrected the heads."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rtshadow.backends.cuda.memory import Buffer, StagingBuffer
from rtshadow.backends.cuda.ops import Program
from rtshadow.person.lighting import LampState, history_shape
from rtshadow.pipeline.light import Light

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu


def describe_light(light: Light) -> tuple[float, ...]:
    """The kernels' `Light`."""
    return light.left, light.top, light.step, light.gain, *light.tint, light.noise_limit, light.glare


class Lights:
    """Launched outside the graph, since the size of a light's maps depends on the picture."""

    def __init__(self, gpu: "Gpu") -> None:
        self._gpu = gpu
        self._staging: list[StagingBuffer] = []

    def queue(self, lamps: Sequence[LampState], frames: list[tuple[int, ...]]) -> list[LampState]:
        """`frames` describe the pixels in each light's `rect`. The states come back with their histories."""
        shapes = [lamp.light.maps.shape for lamp in lamps]
        if shapes != [staging.host["maps"].shape for staging in self._staging]:
            self._staging = [
                StagingBuffer(
                    self._gpu, frame=(np.int64, (7,)), light=(np.float32, (9,)), maps=(np.float32, shape)
                )
                for shape in shapes
            ]
        lamps = [self._with_history(lamp) for lamp in lamps]
        program = Program(self._gpu)
        for lamp, frame, staging in zip(lamps, frames, self._staging, strict=True):
            (x, y, _, _), (left, top, _, _), host = lamp.light.rect, lamp.grid.region, staging.host
            host["frame"][:], host["light"][:] = frame, describe_light(lamp.light.moved(-x, -y))
            host["maps"][:] = lamp.light.maps
            staging.upload()
            device = staging.device
            program.relight(device["frame"], device["light"], device["maps"], lamp.history, x - left, y - top)
        program()
        return lamps

    def _with_history(self, lamp: LampState) -> LampState:
        if isinstance(lamp.history, Buffer):
            return lamp
        return lamp._replace(history=Buffer.of(self._gpu.xp.zeros(history_shape(lamp), np.uint16)))
