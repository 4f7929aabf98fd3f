"""How large and how slow each network is, at its published size and as it was trained here."""

import tempfile
import timeit
from pathlib import Path

import numpy as np

from benchmarks.quality.pictures import Table
from export.model_folder import export
from rtshadow.backends.cpu import onnxruntime
from rtshadow.models import open_model
from train.checkpoint import Checkpoint
from train.recipes import RECIPES
from train.settings import Settings


def measure(networks: dict[str, Settings]) -> Table:
    """One run in ONNX Runtime on one thread. The time does not depend on the weights, which are fresh."""
    return [{"network": name} | _measure(settings) for name, settings in networks.items()]


def _measure(settings: Settings) -> dict[str, str | float]:
    network = settings.network()
    with tempfile.TemporaryDirectory() as scratch:
        Checkpoint(settings, 0, network.state_dict(), [], {}).save(folder := Path(scratch))
        export([folder], folder / "model")
        stage = getattr(open_model(folder / "model"), RECIPES[settings.recipe].stage)
        run = onnxruntime.load(stage.path)
    inputs = [np.full(shape, 0.5, np.float32) for shape in stage.input_shapes().values()]
    seconds = timeit.repeat(lambda: run(*inputs), number=1, repeat=7)
    millions = sum(weight.numel() for weight in network.parameters()) / 1e6
    return {"crop": str(stage.size), "million weights": millions, "ms": 1000 * float(np.median(seconds))}
