"""The one way in which the backend enters the GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rtshadow.backends.cuda.runtime import Gpu


@contextmanager
def using(gpu: "Gpu", *, callers_stream: bool = False, wait: bool = False) -> Iterator[None]:
    """Select the GPU and a stream for a block. With `wait`, the block's work is done when it ends."""
    with gpu.active(callers_stream):
        try:
            yield
        finally:
            if wait:
                gpu.wait()
