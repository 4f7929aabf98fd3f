"""Options that several commands share. `None` means that the flag was not given."""

import math
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import typer

from rtshadow.knobs import DEFAULTS, LIMITS, LOWEST


class DeviceName(StrEnum):
    auto = "auto"
    cpu = "cpu"
    cuda = "cuda"


class Size(NamedTuple):
    width: int
    height: int


def parse_size(text: str) -> Size:
    """Parser for a `--size WxH` option."""
    width, _, height = text.lower().partition("x")
    if not (width.isdecimal() and height.isdecimal() and all(16 <= int(n) <= 8192 for n in (width, height))):
        raise typer.BadParameter("expected WIDTHxHEIGHT, each from 16 to 8192, such as 1280x720")
    return Size(int(width), int(height))


def _not_nan(value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise typer.BadParameter("expected a number")
    return value


def _knob(name: str, text: str) -> Any:
    default = f"{getattr(DEFAULTS, name):g}"
    return typer.Option(
        ge=LOWEST[name], le=LIMITS[name], callback=_not_nan, description=text, show_default=default
    )


Remove = Annotated[float | None, _knob("remove", "How much of a cast shadow goes.")]
Soften = Annotated[float | None, _knob("soften", "Size of the key light: softens the face's own shadows.")]
Fill = Annotated[float | None, _knob("fill", "Power of the fill light, as a share of the key's.")]
Brighten = Annotated[
    float | None, _knob("brighten", "Stops of light on the person, for a dim room or a window behind.")
]
Warmth = Annotated[float | None, _knob("warmth", "Colour of the light on the person, from cool to warm.")]
Faces = Annotated[int | None, typer.Option(ge=1, description="Most faces to treat, largest first.")]
Device = Annotated[DeviceName | None, typer.Option(description="Where to run.", show_default="auto")]
Model = Annotated[str | None, typer.Option(description="'live' or a model folder.", show_default="live")]


def given(**options: Any) -> dict[str, Any]:
    """The options that were given, as keywords for `Enhancer`."""
    return {name: value for name, value in options.items() if value is not None}
