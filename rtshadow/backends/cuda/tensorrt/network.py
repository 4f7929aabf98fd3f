"""ONNX models on the GPU, through classic TensorRT or TensorRT-RTX."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rtshadow.backends.cuda.memory import Buffer
from rtshadow.backends.cuda.tensorrt import engine_cache
from rtshadow.backends.cuda.tensorrt.builder import OnnxSource, read_source
from rtshadow.backends.cuda.tensorrt.engine_cache import EngineCache
from rtshadow.errors import DeviceError

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu


class TensorRtNetwork:
    """A `Network`. Make it inside `gpu.active()`."""

    def __init__(self, gpu: "Gpu", engines: EngineCache, path: Path) -> None:
        self._gpu, self._builder, self._name = gpu, engines.builder, path.stem
        source = read_source(path, self._builder.precision)
        runtime = self._builder.trt.Runtime(self._builder.logger)
        engine = engines.get(source, runtime.deserialize_cuda_engine)
        #: Each of these must outlive the later ones, and all of them the context.
        self._parents = [runtime, engine]
        if self._builder.rtx:
            self._start_rtx(engine, source, engines.entry(source).with_suffix(".kernels"))
        else:
            self._start(engine.create_execution_context(), source)

    def _start_rtx(self, engine: Any, source: OnnxSource, entry: Path) -> None:
        """TensorRT-RTX compiles an engine's kernels for the GPU as it starts, so keep those too."""
        config = engine.create_runtime_config()
        kernels = config.create_runtime_cache()
        self._parents += [kernels, config]
        stored = engine_cache.read(entry)
        known = stored and kernels.deserialize(stored)
        config.set_runtime_cache(kernels)
        self._start(engine.create_execution_context(config), source)
        if not known and (compiled := kernels.serialize()) is not None:
            with suppress(DeviceError):  # engines can come in a read-only folder
                engine_cache.write(entry, bytes(compiled))

    def _start(self, context: Any, source: OnnxSource) -> None:
        if context is None:
            raise self._builder.failure(f"prepare {self._name}")
        self._context = context
        self.inputs = [self._bind(name, shape) for name, shape in source.inputs.items()]
        self.outputs = [self._bind(name, shape) for name, shape in source.outputs.items()]
        # The first run finishes setting up, which may not happen during a capture.
        self.enqueue()
        self._gpu.wait()
        # Only TensorRT-RTX can be asked. With classic TensorRT, the capture itself fails.
        if self._builder.rtx and not context.is_stream_capturable(self._gpu.stream):
            raise DeviceError(f"the engine for {self._name} cannot be captured in a CUDA graph")

    def _bind(self, name: str, shape: tuple[int, ...]) -> Buffer:
        if tuple(self._context.get_tensor_shape(name)) != shape:
            raise DeviceError(f"{name!r} of {self._name} does not have the shape that its ONNX file declares")
        buffer = Buffer.of(self._gpu.xp.zeros(shape, np.float32))
        if not self._context.set_tensor_address(name, buffer.address):
            raise self._builder.failure(f"bind {name!r} of {self._name}")
        return buffer

    def enqueue(self) -> None:
        if not self._context.execute_async_v3(self._gpu.stream):
            raise self._builder.failure(f"run {self._name}")

    def __del__(self) -> None:
        self._context = None
        while getattr(self, "_parents", None):
            self._parents.pop()
