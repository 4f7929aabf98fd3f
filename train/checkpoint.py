"""A run's one file of state. It holds only tensors and plain values, so loading it runs no code."""

import hashlib
import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from rtshadow.errors import InputError
from rtshadow.files import atomic_write
from train.settings import Settings

FORMAT = 2
NAME = "checkpoint.pt"


@dataclass(frozen=True)
class Checkpoint:
    settings: Settings
    step: int
    weights: dict[str, Any]
    #: Empty where only the weights were kept.
    optimiser: list[dict[str, Any]]
    #: Figures on the validation pairs at this step.
    figures: dict[str, float]
    #: The `summary` of each run that this one's weights came through, the oldest first.
    lineage: list[dict[str, Any]] = field(default_factory=list)

    def network(self) -> nn.Module:
        """The trained network, ready to run."""
        network = self.settings.network().eval()
        network.load_state_dict(self.weights)
        return network

    def digest(self) -> str:
        """A short name for exactly these weights."""
        values = b"".join(weight.cpu().numpy().tobytes() for weight in self.weights.values())
        return hashlib.sha256(values).hexdigest()[:12]

    def summary(self) -> dict[str, Any]:
        """What a model card says of this run."""
        figures = {name: round(value, 2) for name, value in self.figures.items()}
        return asdict(self.settings) | {
            "steps_done": self.step,
            "validation": figures,
            "weights": self.digest(),
        }

    def save(self, run: Path) -> None:
        run.mkdir(parents=True, exist_ok=True)
        with atomic_write(run / NAME) as draft, draft.open("wb") as file:
            torch.save({"format": FORMAT, **vars(self), "settings": asdict(self.settings)}, file)

    @classmethod
    def load(cls, run: Path) -> "Checkpoint":
        try:
            state = torch.load(run / NAME, "cpu", weights_only=True)
        except OSError as error:
            raise InputError(f"cannot read {run / NAME}: {error.strerror}") from error
        except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
            raise InputError(f"{run / NAME} is damaged, or holds more than weights") from error
        version = state.pop("format", None) if isinstance(state, dict) else None
        if version not in (1, FORMAT):
            raise InputError(f"{run / NAME} is not a checkpoint of format 1 or {FORMAT}")
        if version == 1:
            _upgrade(state, run)
        return cls(Settings(**state.pop("settings")), **state)


def _upgrade(state: dict[str, Any], run: Path) -> None:
    """Turn format 1 into format 2. Its networks took no `parts`."""
    recipe, shape = state["settings"]["recipe"], state["settings"]["shape"]
    if recipe == "live-foreign" and not (shape.pop("balanced", False) and shape.pop("healing", False)):
        raise InputError(f"{run / NAME} holds a network from before the first release; train it again")
    if recipe.startswith("live-"):
        shape["parts"] = False
