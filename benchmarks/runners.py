"""An `Enhancer` on each way of running a frame. The GPU's tests and its benchmark share these."""

from collections.abc import Callable
from typing import Any

import pytest

from rtshadow import Enhancer
from rtshadow.backends.base import Backend
from rtshadow.backends.cuda import requirements
from rtshadow.errors import DeviceError
from rtshadow.models import Model


class CustomEnhancer(Enhancer):
    """An enhancer on the backend that `make_backend` gives for its model."""

    def __init__(self, make_backend: Callable[[Model], Backend[Any]], **keywords: Any) -> None:
        super().__init__(device="cpu", **keywords)
        self._selector.backend = make_backend(self._model)


def need_gpu(*libraries: str) -> requirements.GpuInfo:
    """Skip the test unless there is a GPU, with CuPy and these others of `requirements.LIBRARIES`."""
    try:
        info = requirements.find_gpu()
        requirements.require("CuPy", *libraries)
    except DeviceError as error:
        pytest.skip(f"needs a GPU: {error.cause}")
    return info


def need_torch_on_gpu() -> None:
    need_gpu()
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a CUDA build of PyTorch")


def enhancer_on(runner: str, **keywords: Any) -> Enhancer:
    """`runner` is "cpu", "tensorrt", "torch-captured" or "torch-eager". Skips the test if it cannot run."""
    if runner == "cpu":
        return Enhancer(device="cpu", **keywords)
    if runner == "tensorrt":
        need_gpu("TensorRT")
        return Enhancer(device="cuda", **keywords)
    need_torch_on_gpu()
    from benchmarks.torch_eager import EagerBackend
    from benchmarks.torch_runner import captured_torch

    if runner == "torch-captured":
        return CustomEnhancer(captured_torch, **keywords)
    return CustomEnhancer(EagerBackend, **keywords)
