"""The one way in which the backend enters the GPU, and how the GPU's failures come out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rtshadow.errors import DeviceError, Error, one_line

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu


def as_device_error(error: Exception) -> DeviceError:
    """Any failure of the GPU backend as a DeviceError. CuPy, NVRTC and TensorRT share no class of errors."""
    if isinstance(error, Error):
        return DeviceError(error.cause, error.fix)
    return DeviceError(f"{type(error).__name__}: {one_line(error)}")


@contextmanager
def using(gpu: "Gpu", *, callers_stream: bool = False, wait: bool = False) -> Iterator[None]:
    """Select the GPU and a stream for a block. With `wait`, the block's work is done when it ends.

    A failure of CUDA becomes a DeviceError.
    """
    try:
        with gpu.active(callers_stream):
            try:
                yield
            finally:
                if wait:
                    gpu.wait()
    except (RuntimeError, MemoryError) as error:  # the bases of CuPy's errors from the driver and its pools
        raise as_device_error(error) from error
