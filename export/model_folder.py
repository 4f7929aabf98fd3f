"""Checkpoints to a model folder, checked against PyTorch."""

import io
import json
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rtshadow import models
from rtshadow.backends.cpu.onnxruntime import OnnxRunner
from rtshadow.errors import InputError, ModelError
from rtshadow.files import atomic_write
from train.checkpoint import Checkpoint
from train.recipes import RECIPES

#: The most that A or B may differ from PyTorch's, relative to their size: a quarter of an 8-bit step.
_TOLERANCE = 1e-3
#: An output cannot have the name of an input.
_OUTPUTS = {"parts": ["parts"], "fine": ["fine_scale", "fine_offset"]}


def export(runs: list[Path], folder: Path, weights: Path | None = None) -> None:
    """Write one stage from each run. The folder is touched only once every stage has passed its check.

    `weights` is a folder that gets each stage's checkpoint, without the optimiser's state.
    """
    saved = [Checkpoint.load(run) for run in runs]
    stages = {RECIPES[one.settings.recipe].stage: one for one in saved}
    if len(stages) < len(saved):
        raise InputError("two of the runs are of the same stage")
    if len({one.settings.margin for one in saved}) > 1:
        raise InputError("the runs were trained on crops with different margins")
    margin = saved[0].settings.margin
    kept = _kept_stages(folder, margin, set(stages)) if (folder / models.CARD).exists() else {}
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        new = {
            stage: _write_stage(one, stage, Path(scratch, f"{stage}.onnx")) for stage, one in stages.items()
        }
        # The card never describes a file that is being replaced, wherever the export is interrupted.
        _write_card(folder, margin, kept)
        for path in Path(scratch).iterdir():
            path.replace(folder / path.name)
        _write_card(folder, margin, kept | new)
    for stage, one in stages.items() if weights else ():
        replace(one, optimiser=[]).save(Path(weights, stage))  # type: ignore[arg-type]


def _write_card(folder: Path, margin: float, stages: dict[str, Any]) -> None:
    if not stages:
        (folder / models.CARD).unlink(missing_ok=True)
        return
    card = {"format": models.FORMAT, "margin": margin, "stages": dict(sorted(stages.items()))}
    with atomic_write(folder / models.CARD) as draft:
        draft.write_text(json.dumps(card, indent=2) + "\n")


def _kept_stages(folder: Path, margin: float, replaced: set[str]) -> dict[str, Any]:
    models.open_model(folder)
    card = json.loads((folder / models.CARD).read_bytes())
    kept = {stage: entry for stage, entry in card["stages"].items() if stage not in replaced}
    if kept and card["margin"] != margin:
        raise InputError(f"{folder} holds a stage with another margin; choose another folder")
    return kept


def _write_stage(saved: Checkpoint, stage: str, path: Path) -> dict[str, Any]:
    settings = saved.settings
    names = [name for name in models.INPUTS[stage] if name != "parts" or settings.guides]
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
            output_names=_OUTPUTS.get(stage, ["scale", "offset"]),
            opset_version=17,
            dynamo=False,
        )
    path.write_bytes(graph.getvalue())
    _check(network, path, _example(names, settings.size, 1))
    return {
        "size": settings.size,
        "inputs": given,
        "knobs": RECIPES[settings.recipe].knobs,
        "training": saved.summary() | {"lineage": saved.lineage},
    }


def _example(names: list[str], size: int, seed: int) -> tuple[Tensor, ...]:
    generator = torch.Generator().manual_seed(seed)

    def blotches(channels: int, side: int) -> Tensor:
        coarse = torch.rand(1, channels, 12, 12, generator=generator)
        return nn.functional.interpolate(coarse, side, mode="bilinear")

    _, classes, side, _ = models.PARTS_SHAPE
    others = {
        "knobs": torch.rand(1, 3, generator=generator),
        "noise": torch.rand(1, 1, generator=generator),
        "parts": (9 * blotches(classes, side)).softmax(1),
        "scale": 0.8 + blotches(3, size // 2),
        "offset": 0.1 * blotches(3, size // 2),
    }
    return tuple(others[name] if name in others else blotches(3, size) for name in names)


@torch.no_grad()
def _check(network: nn.Module, path: Path, inputs: tuple[Tensor, ...]) -> None:
    for ours, theirs in zip(OnnxRunner(path)(*(x.numpy() for x in inputs)), network(*inputs), strict=True):
        if not np.allclose(ours, theirs.numpy(), _TOLERANCE, _TOLERANCE):
            raise ModelError(f"{path.name} differs from PyTorch by {np.abs(ours - theirs.numpy()).max():.3g}")
