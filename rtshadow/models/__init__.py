"""Model folders: ONNX files and one card, which is all that the product knows of a network."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rtshadow.errors import ModelError

FORMAT = 2
CARD = "card.json"
#: What each stage can be given. A card lists those that its network takes, in the network's order.
INPUTS = {
    "foreign": ["image", "parts"],
    "fine": ["image", "scale", "offset", "noise", "parts"],
    "facial": ["image", "mirror", "knobs", "parts"],
    "parts": ["image"],
}
#: The same for a card of format 1, which has no `parts` and no `fine`.
_FORMAT_1_INPUTS = {"foreign": ["image"], "facial": ["image", "mirror", "knobs"]}
#: The output of `parts`: for each place in the head crop, the probabilities of seven classes. In order, they
#: are anything else, face (with ears and neck), hair, beard, hat, sunglasses and hand.
PARTS_SHAPE = (1, 7, 64, 64)
#: The order of the values in the input `knobs`.
FACIAL_KNOBS = ["soften", "fill", "brighten"]
_SHIPPED = Path(__file__).parent


@dataclass(frozen=True)
class Stage:
    """One network. It takes 1×3×size×size crops, and returns A and B of that shape, or `PARTS_SHAPE`."""

    path: Path
    size: int
    inputs: tuple[str, ...]
    #: The highest value that it knows of each knob that it has.
    knobs: dict[str, float]

    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each input, in the network's order."""
        return {name: input_shape(name, self.size) for name in self.inputs}


def input_shape(name: str, size: int) -> tuple[int, ...]:
    """The shape of an input of a stage whose crop has `size`."""
    side = size // 2 if name in ("scale", "offset") else size
    others = {"knobs": (1, len(FACIAL_KNOBS)), "noise": (1, 1), "parts": PARTS_SHAPE}
    return others.get(name, (1, 3, side, side))


@dataclass(frozen=True)
class Model:
    #: The crop's side, as a multiple of the longer side of the landmarks' box.
    margin: float
    foreign: Stage
    facial: Stage
    parts: Stage | None = None
    #: Fits the foreign stage's maps to a shadow's edge, on a finer crop.
    fine: Stage | None = None

    @property
    def stages(self) -> list[Stage]:
        """The networks that can run. `parts` is among them only if another stage takes its output."""
        stages = [self.foreign, self.facial, *filter(None, [self.fine])]
        return [*stages, self.parts] if self.parts and _take_parts(stages) else stages

    @property
    def size(self) -> int:
        """The side of the joined maps, where the fine stage does not run."""
        return max(self.foreign.size, self.facial.size)


def is_shipped(path: Path) -> bool:
    """Whether a file is one of the package's own."""
    return path.parent.parent == _SHIPPED


def face_model(name: str) -> Path:
    """The ONNX file of `detector_near`, `detector_far`, `mesh`, or `person`, which only training uses."""
    path = _SHIPPED / "face" / f"{name}.onnx"
    if not path.is_file():
        raise ModelError(f"{path} is missing", "the package's build makes it, so install rtshadow with pip")
    return path


def open_model(model: str | os.PathLike[str]) -> Model:
    """The model `live`, or a model folder. A folder takes each stage that it lacks and needs from `live`.

    A fine stage is trained for one foreign stage, so the two are taken together.
    """
    if not isinstance(model, str | os.PathLike):
        raise ModelError(f"model must be 'live' or the path of a model folder, not {model!r}")
    margin, stages = _read(_SHIPPED / "live" if model == "live" else Path(model))
    for name in ("foreign", "facial", "parts"):
        if name in stages or (name == "parts" and not _take_parts(stages.values())):
            continue
        live_margin, live_stages = _read(_SHIPPED / "live")
        if name not in live_stages:
            raise ModelError(f"{model} needs the stage {name}, which neither it nor the model 'live' has")
        if margin != live_margin:
            raise ModelError(
                f"{model} takes {name} from 'live', so its margin must be {live_margin}, not {margin}"
            )
        stages[name] = live_stages[name]
        if name == "foreign" and "fine" in live_stages:
            stages.setdefault("fine", live_stages["fine"])
    return Model(margin, **stages)


def _take_parts(stages: Iterable[Stage]) -> bool:
    return any("parts" in stage.inputs for stage in stages)


def _read(folder: Path) -> tuple[float, dict[str, Stage]]:
    path = folder / CARD
    try:
        card = json.loads(path.read_bytes())
        if card["format"] not in (1, FORMAT):
            raise ValueError(f"its format is {card['format']!r}, and this release reads 1 and {FORMAT}")
        inputs = _FORMAT_1_INPUTS if card["format"] == 1 else INPUTS
        if not isinstance(card["margin"], int | float) or not 1 <= card["margin"] <= 4:
            raise ValueError("margin must be a number from 1 to 4")
        if not card["stages"] or not set(card["stages"]) <= set(inputs):
            raise ValueError(f"stages must hold one or more of {', '.join(inputs)}")
        stages = {name: _stage(folder, name, entry, inputs[name]) for name, entry in card["stages"].items()}
        return card["margin"], stages
    except OSError as error:
        raise ModelError(f"no model at {folder}: cannot read {CARD} ({error.strerror})") from error
    except KeyError as error:
        raise ModelError(f"{path} lacks the entry {error}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} cannot be used: {error}") from error


def _stage(folder: Path, name: str, entry: dict[str, Any], allowed: list[str]) -> Stage:
    path, size, inputs = folder / f"{name}.onnx", entry["size"], tuple(entry["inputs"])
    if not path.is_file():
        raise ValueError(f"{path.name} is missing")
    if size not in range(32, 1025):
        raise ValueError(f"the size of {name} must be a whole number from 32 to 1024")
    if not set(inputs) <= set(allowed):
        raise ValueError(f"the inputs of {name} must be among {', '.join(allowed)}")
    knobs = {knob: float(highest) for knob, (_, highest) in entry["knobs"].items()}
    return Stage(path, int(size), inputs, knobs)
