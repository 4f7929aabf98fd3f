"""python -m export RUN... -o FOLDER"""

from pathlib import Path
from typing import Annotated

import typer

from export.model_folder import export
from train import command


def main(
    runs: Annotated[
        list[Path], typer.Argument(description="Folders that `python -m train` wrote, one a stage.")
    ],
    folder: Annotated[
        Path, typer.Option("-o", "--output", description="The model folder to write or update.")
    ],
    weights: Annotated[
        Path | None, typer.Option(description="Also keep weights to train on from, here.")
    ] = None,
) -> None:
    """Turn training runs into a model folder."""
    export(runs, folder, weights)


if __name__ == "__main__":
    command.run(main, "export")
