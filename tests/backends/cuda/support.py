"""The GPU path through each runner, and pictures for it."""

from functools import cache

import numpy as np
import pytest

from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cuda.backend import CudaBackend
from rtshadow.backends.cuda.tensorrt.builder import read_source
from tests.backends.cuda.gpus import HostGpu, HostNetwork, need_gpu

RUNNERS = ["host", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("tensorrt", "torch"))]
#: Each call of `read_source` checks the whole model.
source_of = cache(read_source)


def real_fp16(path):
    """A runner that rounds to FP16 after every step, as ONNX Runtime on a CPU does not."""
    torch = pytest.importorskip("torch")
    from benchmarks.torch_onnx import TorchModel

    model = TorchModel(source_of(path, "fp16").onnx, "cpu")
    return lambda *inputs: [output.numpy() for output in model(*map(torch.from_numpy, inputs))]


def on_host(model, gpu=None, load=onnxruntime.load):
    gpu = gpu or HostGpu()
    return CudaBackend(model, gpu, lambda path: HostNetwork(gpu, source_of(path, "fp32"), load(path)))


def device_through(runner):
    """What to give `Enhancer` as its device."""
    if runner == "host":
        return on_host
    need_gpu()
    if runner == "tensorrt":
        return "cuda"
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA build of PyTorch")
    from benchmarks.torch_runner import captured_torch

    return captured_torch


def psnr(one, other):
    """Over only the pixels given, so that an untouched background cannot flatter it."""
    error = np.mean((one.astype(float) - other) ** 2) / np.iinfo(one.dtype).max ** 2
    return -10 * np.log10(max(error, 1e-20))


def assert_agrees(result, expected, original):
    changed = (expected != original).any(axis=2)
    count, decibels = changed.sum(), min(psnr(result[changed], expected[changed]), psnr(result, expected))
    assert count > 2000 and decibels >= 45, f"{decibels:.1f} dB over {count} changed pixels"


def drifting(picture, count):
    return [np.roll(picture, (index, 2 * index), (0, 1)) for index in range(count)]
