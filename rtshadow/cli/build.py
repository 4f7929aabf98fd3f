"""`rtshadow build`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rtshadow.cli import options
from rtshadow.errors import InputError


class Precision(StrEnum):
    fp16 = "fp16"
    fp32 = "fp32"


def build(
    model: options.Model = None,
    precision: Annotated[
        Precision | None,
        typer.Option(description="Of the convolutions.", show_default="RTSHADOW_PRECISION, or fp16"),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="smNN",
            description="A compute capability, such as sm89. This needs no GPU.",
            show_default="this machine's GPU",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FOLDER",
            description="Where to write.",
            show_default="RTSHADOW_ENGINES, or the user's cache",
        ),
    ] = None,
) -> None:
    """Build the TensorRT engines now, so that the first run on the GPU need not."""
    from rtshadow.backends.cuda.tensorrt.prebuild import build_engines
    from rtshadow.models import open_model

    try:
        typer.echo(build_engines(open_model(model or "live"), precision, target, output), err=True)
    except InputError as error:
        raise typer.BadParameter(str(error)) from error
