"""python -m train RECIPE -o RUN"""

from pathlib import Path
from typing import Annotated, Any

import torch
import typer

from rtshadow.errors import InputError
from train import command, loop
from train.recipes import RECIPES, SYNTHESES
from train.settings import Settings

_OWN = "the recipe's"
_STYLES = ", ".join(name for name in SYNTHESES if name != "pairs")


def main(
    recipe: Annotated[str, typer.Argument(description=", ".join(RECIPES))],
    run: Annotated[
        Path, typer.Option("-o", "--output", description="The run's folder. A run there resumes.")
    ],
    faces: Annotated[
        list[Path] | None, typer.Option(description="A folder of portraits. May be repeated.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(description="Begin with the weights of 'live' or of a run.")
    ] = None,
    parts: Annotated[
        str, typer.Option(description="The parts network to train with: 'live' or a run.")
    ] = "live",
    foreign: Annotated[
        str, typer.Option(description="The foreign network to train a fine one for: 'live' or a run.")
    ] = "live",
    pairs: Annotated[
        Path | None, typer.Option(description="A folder with shadow/ and clean/ to train on.")
    ] = None,
    synthesis: Annotated[
        str | None, typer.Option(description=f"One of {_STYLES}.", show_default=_OWN)
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(description="A part or a module to switch off.")
    ] = None,
    steps: Annotated[int | None, typer.Option(ge=1, show_default=_OWN)] = None,
    batch: Annotated[
        int | None, typer.Option(ge=2, description="Over all processes.", show_default=_OWN)
    ] = None,
    rate: Annotated[
        float | None, typer.Option(ge=1e-9, description="Learning rate.", show_default=_OWN)
    ] = None,
    width: Annotated[float | None, typer.Option(ge=0.01, le=8, description="A factor on the widths.")] = None,
    size: Annotated[
        int | None, typer.Option(ge=32, le=256, description="The crop.", show_default=_OWN)
    ] = None,
    seed: Annotated[int | None, typer.Option(ge=0, show_default="0")] = None,
    save_every: Annotated[int, typer.Option(ge=1, description="Steps between checkpoints.")] = 1000,
    compiled: Annotated[
        bool, typer.Option("--compile/--no-compile", description="Needs a C++ compiler.")
    ] = True,
) -> None:
    """Train one network. Under torchrun, the processes share each batch."""
    if pairs and (faces or synthesis):
        raise typer.BadParameter("ready pairs take neither --faces nor --synthesis", param_hint="--pairs")
    given: dict[str, Any] = {
        "steps": steps,
        "batch": batch,
        "seed": seed,
        "without": without or None,
        "rate": rate,
    }
    given |= {"width": width, "size": size, "synthesis": "pairs" if pairs else synthesis}
    options = {name: value for name, value in given.items() if value is not None}
    try:
        Settings.of(recipe, **options)
    except InputError as error:
        raise typer.BadParameter(str(error)) from error
    with torch.compiler.set_stance("default" if compiled else "force_eager"):
        loop.train(recipe, options, run, [pairs] if pairs else faces or [], start, parts, foreign, save_every)


if __name__ == "__main__":
    command.run(main, "train")
