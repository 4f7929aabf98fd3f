"""Starting the GPU backend: engines, kernels, graphs, and a check against the CPU."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from rtshadow.backends.cpu.backend import CpuBackend
from rtshadow.backends.cuda.backend import CudaBackend
from rtshadow.backends.cuda.context import as_device_error, using
from rtshadow.backends.cuda.host_runner import ADVICE, compare_with_cpu
from rtshadow.backends.cuda.network import Network
from rtshadow.backends.cuda.onnx_files import FACE_MODELS
from rtshadow.backends.cuda.requirements import GpuInfo
from rtshadow.backends.cuda.runtime import EXCLUSIVE, Gpu
from rtshadow.backends.cuda.tensorrt.builder import Builder, builders
from rtshadow.backends.cuda.tensorrt.engine_cache import EngineCache
from rtshadow.backends.cuda.tensorrt.network import TensorRtNetwork
from rtshadow.backends.self_test import run_test_frame
from rtshadow.errors import DeviceError
from rtshadow.knobs import Knobs
from rtshadow.models import Model, face_model

#: Root mean square, in levels of 255. This is 36 dB: it catches a path that is broken, not FP16's rounding.
_TOLERANCE = 4.0


def start(model: Model, info: GpuInfo, cancelled: Callable[[], bool]) -> tuple[CudaBackend, str]:
    """The backend through the first TensorRT that works on this GPU, and a description of it.

    If none works, the DeviceError says why each one failed.
    """
    failures = []
    for builder in builders(info):
        gpu = Gpu()  # with new streams, in case a failed capture has spoilt the last ones
        try:
            return _start_with(builder, gpu, model, cancelled), f"{info.name}, {builder}"
        except Exception as error:
            failures.append(as_device_error(error).within(builder.label))
    with suppress(DeviceError), using(gpu):
        gpu.release_memory()
    fixes = dict.fromkeys(failure.fix for failure in failures if failure.fix)
    raise DeviceError(" | ".join(failure.cause for failure in failures), ", or ".join(fixes))


def _start_with(builder: Builder, gpu: Gpu, model: Model, cancelled: Callable[[], bool]) -> CudaBackend:
    def load(path: Path) -> Network:
        if cancelled():
            raise DeviceError("the start was cancelled")
        with EXCLUSIVE:
            return TensorRtNetwork(gpu, engines, path)

    engines = EngineCache(builder)
    backend = CudaBackend(model, gpu, load)
    verify(backend, model)
    return backend


def verify(backend: CudaBackend, model: Model) -> None:
    """Raise unless the backend agrees with the CPU. This also captures the graphs for one face."""
    # The test picture holds no face, so the face models are judged by their raw outputs.
    for name, side in FACE_MODELS.items():
        compare_with_cpu(backend.host_runner(face_model(name)), face_model(name), side)
    with closing(CpuBackend(model)) as cpu:
        for knobs in (Knobs(1, 0.5, 0.5), Knobs(1, 0, 0, 0), Knobs(0, 0.5, 0.5), Knobs(0, 0, 0, 0)):
            on_gpu, on_cpu = run_test_frame(backend, model, knobs), run_test_frame(cpu, model, knobs)
            off = np.sqrt(np.mean((on_gpu - on_cpu.astype(float)) ** 2))
            if off > _TOLERANCE:
                raise DeviceError(f"a test picture differs from the CPU's by {off:.0f} levels", ADVICE)
