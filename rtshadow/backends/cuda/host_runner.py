"""A network on the GPU as a runner of NumPy arrays, for the detectors, which run outside a frame's graph."""

import threading
from typing import TYPE_CHECKING

import numpy as np

from rtshadow.backends.cuda.context import using
from rtshadow.backends.cuda.memory import Buffer, StagingBuffer
from rtshadow.backends.cuda.network import Network
from rtshadow.backends.cuda.ops import Program
from rtshadow.pipeline.geometry import Array

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu


class HostRunner:
    """Can be called from several threads, which take turns."""

    def __init__(self, gpu: "Gpu", network: Network) -> None:
        def staging(buffers: list[Buffer]) -> StagingBuffer:
            return StagingBuffer(
                gpu, **{str(i): (np.float32, buffer.shape) for i, buffer in enumerate(buffers)}
            )

        self._gpu, self._lock = gpu, threading.Lock()
        self._inputs, self._outputs = staging(network.inputs), staging(network.outputs)
        self._program = Program(gpu)
        outputs = self._program.run(network, *self._inputs.device.values())
        for output, target in zip(outputs, self._outputs.device.values(), strict=True):
            self._program.copy(output, target)
        self._launch = gpu.capture(self._program)

    def __call__(self, *inputs: Array) -> list[Array]:
        # On the enhancer's own stream, so a frame's graph is through with the network before this starts.
        with self._lock, using(self._gpu):
            for target, values in zip(self._inputs.host.values(), inputs, strict=True):
                target[...] = values
            self._inputs.upload()
            self._launch()
            self._outputs.download()
            self._gpu.wait()
            return [output.copy() for output in self._outputs.host.values()]
