"""Checkpoints to a model folder, checked against PyTorch."""

import io
import json
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtshadow import models
from rtshadow.backends.cpu.onnxruntime import OnnxRunner
from rtshadow.errors import InputError, ModelError
from train.checkpoint import Checkpoint
from train.recipes import RECIPES

#: The most that A or B may differ from PyTorch's, relative to their size: a quarter of an 8-bit step.
_TOLERANCE = 1e-3


def export(runs: list[Path], folder: Path) -> None:
    """Write one stage from each run. The folder is touched only once every stage has passed its check."""
    saved = [Checkpoint.load(run) for run in runs]
    stages = {RECIPES[one.settings.recipe].stage: one for one in saved}
    if len(stages) < len(saved):
        raise InputError("two of the runs are of the same stage")
    if len({one.settings.margin for one in saved}) > 1:
        raise InputError("the runs were trained on crops with different margins")
    card: dict[str, Any] = {"format": models.FORMAT, "margin": saved[0].settings.margin, "stages": {}}
    if (folder / models.CARD).exists():
        card["stages"] = _kept_stages(folder, card["margin"], set(stages))
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for stage, one in stages.items():
            card["stages"][stage] = _write_stage(one, stage, Path(scratch, f"{stage}.onnx"))
        Path(scratch, models.CARD).write_text(json.dumps(card, indent=2) + "\n")
        for path in Path(scratch).iterdir():
            path.replace(folder / path.name)


def _kept_stages(folder: Path, margin: float, replaced: set[str]) -> dict[str, Any]:
    models.open_model(folder)
    card = json.loads((folder / models.CARD).read_bytes())
    kept = {stage: entry for stage, entry in card["stages"].items() if stage not in replaced}
    if kept and card["margin"] != margin:
        raise InputError(f"{folder} holds a stage with another margin; choose another folder")
    return kept


def _write_stage(saved: Checkpoint, stage: str, path: Path) -> dict[str, Any]:
    settings, names = saved.settings, models.FORMAT_1_INPUTS[stage]
    # A network that was trained without the mirror image saw the crop in its place.
    given = ["image" if name in settings.without else name for name in names]
    network = saved.network()
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter warns that it is old. Unlike the new one, it folds batch norms unaided.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            _example(names, settings.size, 0),
            graph,  # type: ignore[arg-type]
            input_names=names,
            output_names=["scale", "offset"],
            opset_version=17,
            dynamo=False,
        )
    path.write_bytes(graph.getvalue())
    _check(network, path, _example(names, settings.size, 1))
    training = asdict(settings) | {
        "steps_done": saved.step,
        "validation": {k: round(v, 2) for k, v in saved.figures.items()},
    }
    return {
        "size": settings.size,
        "inputs": given,
        "knobs": RECIPES[settings.recipe].knobs,
        "training": training,
    }


def _example(names: list[str], size: int, seed: int) -> tuple[Tensor, ...]:
    generator = torch.Generator().manual_seed(seed)

    def blotches() -> Tensor:
        return nn.functional.interpolate(torch.rand(1, 3, 12, 12, generator=generator), size, mode="bilinear")

    return tuple(torch.rand(1, 3, generator=generator) if name == "knobs" else blotches() for name in names)


@torch.no_grad()
def _check(network: nn.Module, path: Path, inputs: tuple[Tensor, ...]) -> None:
    for ours, theirs in zip(OnnxRunner(path)(*(x.numpy() for x in inputs)), network(*inputs), strict=True):
        if not np.allclose(ours, theirs.numpy(), _TOLERANCE, _TOLERANCE):
            raise ModelError(f"{path.name} differs from PyTorch by {np.abs(ours - theirs.numpy()).max():.3g}")
