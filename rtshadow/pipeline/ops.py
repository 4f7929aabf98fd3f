"""The pixel operations that a backend provides. `reference` defines what each one computes."""

from typing import Protocol

from rtshadow.pipeline.geometry import Array, Box


class HostCrops(Protocol):
    """The two crops that finding faces needs. They always work on NumPy arrays."""

    def warp(self, frame: Array, box: Box, side: int) -> Array: ...

    def crop(self, frame: Array, box: Box, side: int) -> Array: ...
