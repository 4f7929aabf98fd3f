"""python -m benchmarks.quality [PART]..."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.quality.pictures import report
from train import command
from train.paths import DATA

PARTS = ["pairs", "tones", "streams", "knobs"]


def main(
    parts: Annotated[
        list[str] | None, typer.Argument(help=f"Any of {', '.join(PARTS)}; all by default.")
    ] = None,
    model: Annotated[str, typer.Option(help="'live' or a model folder.")] = "live",
    pairs: Annotated[Path, typer.Option(help="A folder with shadow/ and clean/.")] = DATA / "ucb",
    out: Annotated[Path, typer.Option("-o", "--output", help="For the sheets and figures.")] = Path(
        "runs/quality"
    ),
) -> None:
    """Measure picture quality, and draw contact sheets."""
    if unknown := set(parts or []) - set(PARTS):
        raise typer.BadParameter(f"no part is called {unknown.pop()!r}")
    for part in parts or PARTS:
        data = pairs if part == "pairs" else DATA
        report(import_module(f"benchmarks.quality.{part}").measure(data, model, out), out / f"{part}.json")


command.run(main, "quality")
