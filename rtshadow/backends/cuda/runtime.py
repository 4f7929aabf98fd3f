"""Every call to CuPy that needs a GPU. Work is queued on the current stream, and only `wait` waits."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from types import ModuleType

import cupy
import cupyx
import numpy as np

from rtshadow.backends.cuda.ops import source
from rtshadow.errors import InputError
from rtshadow.pipeline.geometry import Array

_BLOCK = 128
#: Loading an engine or freeing memory can wait for the whole GPU, and so break another enhancer's capture.
EXCLUSIVE = threading.RLock()


@cache
def _kernels() -> dict[str, "cupy.RawKernel"]:
    code = source()
    module = cupy.RawModule(code=code)
    return {name: module.get_function(name) for name in re.findall(r"__global__ void (\w+)", code)}


@contextmanager
def _on(stream: "cupy.cuda.Stream") -> Iterator[None]:
    before = cupy.cuda.get_current_stream()
    try:
        with stream:
            yield
    finally:
        before.use()  # `with` alone would forget a stream that the caller chose with `use`


def capture_graph(stream: "cupy.cuda.Stream", program: Callable[[], None]) -> "cupy.cuda.Graph":
    """The graph of what `program` queues on `stream`."""
    stream.begin_capture()
    try:
        program()
    except BaseException:
        # The capture must end. That fails too once it is invalid, and would hide the error that says why.
        with suppress(RuntimeError):
            stream.end_capture()
        raise
    return stream.end_capture()


class Gpu:
    """The first GPU that CUDA shows, for one enhancer."""

    #: Makes and copies arrays, under NumPy's names.
    xp: ModuleType = cupy

    def __init__(self) -> None:
        with cupy.cuda.Device(0):
            self._kernels = _kernels()  # now, so that nothing is compiled or loaded during a capture
            self._stream, self._side = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
            self._forked, self._joined = (cupy.cuda.Event(disable_timing=True) for _ in range(2))

    @contextmanager
    def active(self, callers_stream: bool = False) -> Iterator[None]:
        """Every other method needs this. It selects the GPU, and our own stream or the caller's."""
        with cupy.cuda.Device(0), nullcontext() if callers_stream else _on(self._stream):
            yield

    @property
    def stream(self) -> int:
        """The current stream's handle."""
        return cupy.cuda.get_current_stream().ptr

    def pinned(self, nbytes: int) -> Array:
        return cupyx.empty_pinned(nbytes, np.uint8)

    def adopt(self, array: object) -> Array:
        """Another library's array as CuPy's, with no copy. The current stream waits for its producer."""
        adopted = array if isinstance(array, cupy.ndarray) else cupy.from_dlpack(array)
        if adopted.device.id != 0:
            raise InputError("an array must be on the first GPU", "CUDA_VISIBLE_DEVICES says which that is")
        return adopted

    def fetch(self, array: "cupy.ndarray") -> Array:
        """A copy on the host, now."""
        return array.get()

    def copy(self, target: int, source: int, nbytes: int) -> None:
        """Between any two addresses on the GPU or in pinned memory."""
        cupy.cuda.runtime.memcpyAsync(target, source, nbytes, cupy.cuda.runtime.memcpyDefault, self.stream)

    def launch(self, kernel: str, threads: int, *arguments: np.generic) -> None:
        self._kernels[kernel]((-(-threads // _BLOCK),), (_BLOCK,), arguments)

    def in_parallel(self, one: Callable[[], None], other: Callable[[], None]) -> None:
        """Queue `one` on a second stream. Captured, the two become branches of the graph."""
        main = cupy.cuda.get_current_stream()
        self._side.wait_event(main.record(self._forked))
        with _on(self._side):
            one()
        other()
        main.wait_event(self._side.record(self._joined))

    def capture(self, program: Callable[[], None]) -> Callable[[], None]:
        """What `program` queues as one graph, without running it. Keep the program, which owns the memory."""
        with EXCLUSIVE, _on(self._stream):
            return capture_graph(self._stream, program).launch

    def release_memory(self) -> None:
        """Give the driver the memory that CuPy's two pools hold and nothing uses."""
        with EXCLUSIVE:
            cupy.get_default_memory_pool().free_all_blocks()
            cupy.get_default_pinned_memory_pool().free_all_blocks()

    def wait(self) -> None:
        cupy.cuda.get_current_stream().synchronize()
