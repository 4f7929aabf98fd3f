"""A run's one file of state. It holds only tensors and plain values, so loading it runs no code."""

import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from rtshadow.errors import InputError
from train.settings import Settings

FORMAT = 1
NAME = "checkpoint.pt"


@dataclass(frozen=True)
class Checkpoint:
    settings: Settings
    step: int
    weights: dict[str, Any]
    optimiser: list[dict[str, Any]]
    #: Figures on the validation pairs at this step.
    figures: dict[str, float]

    def network(self) -> nn.Module:
        """The trained network, ready to run."""
        network = self.settings.network().eval()
        network.load_state_dict(self.weights)
        return network

    def save(self, run: Path) -> None:
        partial = run / f"{NAME}.partial"
        torch.save({"format": FORMAT, **vars(self), "settings": asdict(self.settings)}, partial)
        partial.replace(run / NAME)

    @classmethod
    def load(cls, run: Path) -> "Checkpoint":
        try:
            state = torch.load(run / NAME, "cpu", weights_only=True)
        except OSError as error:
            raise InputError(f"cannot read {run / NAME}: {error.strerror}") from error
        except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise InputError(f"{run / NAME} is damaged, or holds more than weights") from error
        if not isinstance(state, dict) or state.pop("format", None) != FORMAT:
            raise InputError(f"{run / NAME} is not a checkpoint of format {FORMAT}")
        return cls(Settings(**state.pop("settings")), **state)
