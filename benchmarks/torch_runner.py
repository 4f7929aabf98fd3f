"""The product's GPU path with PyTorch in TensorRT's place, for a GPU on which TensorRT does not run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from benchmarks.torch_onnx import TorchModel
from rtshadow.backends.cuda.backend import CudaBackend
from rtshadow.backends.cuda.memory import Buffer
from rtshadow.backends.cuda.runtime import Gpu
from rtshadow.backends.cuda.tensorrt.builder import read_source
from rtshadow.models import Model


class TorchNetwork:
    """A `Network`, from the same ONNX bytes that TensorRT would get."""

    def __init__(self, gpu: Gpu, path: Path, precision: str) -> None:
        source = read_source(path, precision)
        # A graph goes on using the memory of tensors that are long freed, so no one else may be given it.
        self._gpu, self._pool = gpu, torch.cuda.MemPool()
        with self._on_stream():
            self._model = TorchModel(source.onnx, "cuda")
            self.inputs, self.outputs = (
                [_buffer(shape) for shape in side.values()] for side in (source.inputs, source.outputs)
            )
        self.enqueue()  # cuDNN sets itself up in the first run, which may not happen during a capture
        gpu.wait()

    @contextmanager
    def _on_stream(self) -> Iterator[None]:
        with torch.cuda.stream(torch.cuda.ExternalStream(self._gpu.stream)):
            yield

    def enqueue(self) -> None:
        with self._on_stream(), torch.cuda.use_mem_pool(self._pool):
            results = self._model(*(buffer.owner for buffer in self.inputs))
            for buffer, result in zip(self.outputs, results, strict=True):
                buffer.owner.copy_(result)


def _buffer(shape: tuple[int, ...]) -> Buffer:
    tensor = torch.zeros(shape, device="cuda")
    return Buffer(tensor.data_ptr(), shape, tensor)


def captured_torch(model: Model, precision: str = "fp16") -> CudaBackend:
    gpu = Gpu()
    return CudaBackend(model, gpu, lambda path: TorchNetwork(gpu, path, precision))
