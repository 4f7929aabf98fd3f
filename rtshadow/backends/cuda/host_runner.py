"""A network on the GPU as a runner of NumPy arrays, for those that run outside a frame's graph."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cuda.context import using
from rtshadow.backends.cuda.memory import Buffer, StagingBuffer
from rtshadow.backends.cuda.network import Network
from rtshadow.backends.cuda.ops import Program
from rtshadow.errors import DeviceError
from rtshadow.pipeline.geometry import Array

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu

#: As a share of the size of a network's output.
_TOLERANCE = 0.1
ADVICE = "try RTSHADOW_PRECISION=fp32"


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


def compare_with_cpu(runner: HostRunner, path: Path, side: int) -> None:
    """Raise unless the runner of a face model gives the CPU's answer for a square of noise."""
    image = np.random.default_rng(0).random((1, 3, side, side), np.float32)
    for ours, true in zip(runner(image), onnxruntime.load(path)(image), strict=True):
        # A mask of noise is close to 0 all over, where a share of its size would mean nothing.
        if not np.linalg.norm(ours - true) <= _TOLERANCE * max(float(np.linalg.norm(true)), 1):
            raise DeviceError(f"the answer of {path.stem} differs from the CPU's", ADVICE)
