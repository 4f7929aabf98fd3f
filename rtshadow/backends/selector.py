"""Which backend an enhancer runs on, the move to the GPU once that is ready, and back if it fails."""

import logging
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from rtshadow.backends.base import Backend
from rtshadow.backends.cpu.backend import CpuBackend
from rtshadow.backends.cuda import requirements
from rtshadow.backends.cuda.context import as_device_error
from rtshadow.errors import DeviceError, InputError
from rtshadow.models import Model

log = logging.getLogger(__name__)


@cache
def announce(message: str, level: int = logging.INFO) -> None:
    """Log a message only once in a process, however many enhancers it makes."""
    log.log(level, message)


def on_cpu(reason: str) -> str:
    return f"Running on the CPU: {reason}"


def _require() -> None:
    requirements.driver()
    requirements.require(*requirements.LIBRARIES)


def start_gpu(model: Model, cancelled: Callable[[], bool] = lambda: False) -> tuple[Backend[Any], str]:
    """The GPU backend, loaded and checked, and a description of it. Every failure is a DeviceError."""
    try:
        _require()
        info = requirements.find_gpu()
        from rtshadow.backends.cuda.startup import start

        return start(model, info, cancelled)
    except Exception as error:
        raise as_device_error(error) from error


class BackendSelector:
    """`backend` is the one to use for the next frame. With "auto" it can change between frames."""

    def __init__(self, wanted: str, model: Model, wait: bool) -> None:
        """`wanted` is the keyword `device`. With `wait` False, "auto" starts the GPU on another thread."""
        if not isinstance(wanted, str) or wanted not in ("auto", "cpu", "cuda"):
            raise InputError(f"device must be 'auto', 'cpu' or 'cuda', not {wanted!r}")
        # First in every case, so that a broken model is reported as such and not as a GPU's failure.
        self._cpu = CpuBackend(model)
        self.backend: Backend[Any] = self._cpu
        self.closed = False
        self._auto, self._lock = wanted == "auto", threading.Lock()
        if wanted == "cuda":
            try:
                self.backend = start_gpu(model)[0]
            except DeviceError as error:
                raise error.within("cannot use the GPU") from error
        elif self._auto:
            self._choose(model, wait)

    @property
    def can_fall_back(self) -> bool:
        """Whether the GPU is in use, and the caller did not ask for it by name."""
        return self._auto and self.backend is not self._cpu

    def fall_back(self, reason: str) -> None:
        """Close the GPU backend and use the CPU from now on."""
        with self._lock:
            if self.closed:
                return
            failed, self.backend = self.backend, self._cpu
        log.warning(on_cpu(f"the GPU failed: {reason}"))
        failed.close()

    def close(self) -> None:
        with self._lock:
            if self.closed:
                return
            self.closed = True
        for backend in {self._cpu, self.backend}:
            backend.close()

    def _choose(self, model: Model, wait: bool) -> None:
        try:
            _require()
        except DeviceError as error:
            announce(on_cpu(error.cause))
            return
        if wait:
            self._move_to_gpu(model)
        else:
            announce(on_cpu("the GPU takes over when it is ready"))
            # Not a daemon: a process that ends in the middle of TensorRT's work can crash.
            threading.Thread(target=self._move_to_gpu, args=[model], name="rtshadow-gpu").start()

    def _move_to_gpu(self, model: Model) -> None:
        def cancelled() -> bool:
            return self.closed or not threading.main_thread().is_alive()

        try:
            backend, description = start_gpu(model, cancelled)
        except DeviceError as error:
            if not cancelled():
                announce(on_cpu(f"the GPU did not start: {error}"), logging.WARNING)
            return
        with self._lock:
            if self.closed:  # while the GPU was starting
                backend.close()
                return
            self.backend = backend
        announce(f"Running on the GPU: {description}")
