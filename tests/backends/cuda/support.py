"""The GPU path through each runner, and pictures for it."""

from functools import cache

import numpy as np
import pytest

from benchmarks.runners import CustomEnhancer, enhancer_on
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cuda.backend import CudaBackend
from rtshadow.backends.cuda.tensorrt.builder import read_source
from tests.backends.cuda.gpus import HostGpu, HostNetwork
from tests.pictures import psnr

RUNNERS = ["host", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("tensorrt", "torch-captured"))]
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


def enhancer_through(runner, **keywords):
    """An enhancer on the GPU backend, through one of RUNNERS."""
    return CustomEnhancer(on_host, **keywords) if runner == "host" else enhancer_on(runner, **keywords)


def assert_agrees(result, expected, original):
    """Also over only the changed pixels, so that an untouched background cannot flatter the figure."""
    changed = (expected != original).any(axis=2)
    count, decibels = changed.sum(), min(psnr(result[changed], expected[changed]), psnr(result, expected))
    assert count > 2000 and decibels >= 45, f"{decibels:.1f} dB over {count} changed pixels"


def drifting(picture, count):
    return [np.roll(picture, (index, 2 * index), (0, 1)) for index in range(count)]
