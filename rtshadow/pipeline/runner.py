"""How the pipeline calls a network, whichever library runs it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

#: Takes a model's inputs in order, and returns its outputs in order.
Runner = Callable[..., list[Any]]
#: Makes the runner of an ONNX file.
Loader = Callable[[Path], Runner]
