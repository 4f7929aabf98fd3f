"""Which backend an enhancer runs on, and the move to the GPU once that is ready."""

import logging
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from rtshadow.backends.base import Backend
from rtshadow.backends.cpu.backend import CpuBackend
from rtshadow.backends.cuda import requirements
from rtshadow.errors import DeviceError, Error, InputError, one_line
from rtshadow.models import Model

log = logging.getLogger(__name__)


@cache
def announce(message: str, level: int = logging.INFO) -> None:
    """Once in a process, though a batch makes an enhancer for each thread."""
    log.log(level, message)


def on_cpu(reason: str) -> str:
    return f"Running on the CPU: {reason}"


def _require() -> None:
    requirements.driver()
    requirements.require(*requirements.LIBRARIES)


def start_gpu(model: Model, cancelled: Callable[[], bool] = lambda: False) -> tuple[Backend[Any], str]:
    """The GPU path, loaded and checked, and what it runs on. Every failure is a DeviceError."""
    try:
        _require()
        info = requirements.find_gpu()
        from rtshadow.backends.cuda.startup import start

        return start(model, info, cancelled)
    except Error as error:
        raise DeviceError(error.cause, error.fix) from error
    except Exception as error:  # CuPy, NVRTC and TensorRT share no base class of errors
        raise DeviceError(f"{type(error).__name__}: {one_line(error)}") from error


class BackendSelector:
    """`backend` is the one to use for the next frame. With `wait` False, "auto" changes it later."""

    def __init__(self, wanted: str, model: Model, wait: bool) -> None:
        if wanted not in ("auto", "cpu", "cuda"):
            raise InputError(f"device must be 'auto', 'cpu' or 'cuda', not {wanted!r}")
        # First in every case, so that a broken model is reported as such and not as a GPU's failure.
        self._cpu = CpuBackend(model)
        self.backend: Backend[Any] = self._cpu
        self._closed = threading.Event()
        if wanted == "cuda":
            try:
                self.backend = start_gpu(model)[0]
            except DeviceError as error:
                raise error.within("cannot use the GPU") from error
        elif wanted == "auto":
            self._choose(model, wait)

    def _choose(self, model: Model, wait: bool) -> None:
        try:
            _require()
        except DeviceError as error:
            announce(on_cpu(error.cause))
            return
        if wait:
            self._move(model)
        else:
            announce(on_cpu("the GPU takes over when it is ready"))
            # Not a daemon: a process that ends in the middle of TensorRT's work can crash.
            threading.Thread(target=self._move, args=[model], name="rtshadow-gpu").start()

    def _move(self, model: Model) -> None:
        def cancelled() -> bool:
            return self._closed.is_set() or not threading.main_thread().is_alive()

        try:
            self.backend, description = start_gpu(model, cancelled)
        except DeviceError as error:
            if not cancelled():
                announce(on_cpu(f"the GPU did not start: {error}"), logging.WARNING)
        else:
            announce(f"Running on the GPU: {description}")

    @property
    def closed(self) -> bool:
        return self._closed.is_set()

    def close(self) -> None:
        self._closed.set()
        self._cpu.close()
        self.backend.close()
