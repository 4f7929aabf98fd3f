"""Starting a run from trained weights, also where its network is larger than theirs."""

from pathlib import Path

import torch
from torch import nn

from rtshadow.errors import InputError
from train.checkpoint import Checkpoint
from train.paths import WEIGHTS
from train.recipes import RECIPES


def trained(name: str | Path, stage: str) -> Checkpoint:
    """The checkpoint in a run's folder, or for the name `live` that of the shipped network."""
    saved = Checkpoint.load(WEIGHTS / stage if name == "live" else Path(name))
    if (found := RECIPES[saved.settings.recipe].stage) != stage:
        raise InputError(f"{name} holds the stage {found}, not {stage}")
    return saved


@torch.no_grad()
def grow(network: nn.Module, saved: Checkpoint) -> None:
    """Put the saved weights into a new network that has at least their layers and widths.

    What it has beyond them starts with no effect, so that it computes what the saved network did.
    """
    state = network.state_dict()
    for name, old in saved.weights.items():
        if name not in state or any(a > b for a, b in zip(old.shape, state[name].shape, strict=True)):
            raise InputError(
                f"the weights to start from do not fit: this network lacks all or part of {name}"
            )
        # The old channels ignore the new ones.
        if old.ndim > 1:
            state[name][: len(old)] = 0
        state[name][tuple(map(slice, old.shape))] = old
    for name, module in network.named_modules():
        # A new residual layer ends in a batch norm, and adds nothing while that scales by 0.
        if isinstance(module, nn.BatchNorm2d) and f"{name}.weight" not in saved.weights:
            module.weight.zero_()
