"""`rtshadow enhance`."""

import signal
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from rtshadow.cli import options
from rtshadow.knobs import Knobs


def enhance(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", readable=False, description="Photos, videos and folders of them."),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE|FOLDER",
            description="Where to write.",
            show_default="NAME.enhanced.EXT beside the input",
        ),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", description="Replace outputs that exist, never inputs.")
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", description="Write before and after side by side.")
    ] = False,
    quality: Annotated[
        int | None,
        typer.Option(
            ge=1,
            le=100,
            description="Of lossy formats. Video is lossless at 100.",
            show_default="a JPEG's own; else no visible loss",
        ),
    ] = None,
    codec: Annotated[
        Literal["h264", "hevc", "vp9", "av1", "prores", "dnxhr", "ffv1"] | None,
        typer.Option(description="Of videos.", show_default="the source's, where it can be written"),
    ] = None,
    remove: options.Remove = None,
    soften: options.Soften = None,
    fill: options.Fill = None,
    brighten: options.Brighten = None,
    faces: options.Faces = None,
    device: options.Device = None,
    model: options.Model = None,
) -> None:
    """Take the shadows off the faces in photos and videos."""
    from rtshadow.batch.plan import UsageError, make_plan

    try:
        plan = make_plan(inputs, output)
    except UsageError as error:
        raise typer.BadParameter(str(error), param_hint="-o") from error

    from rtshadow.batch.report import progress_bar, summary
    from rtshadow.batch.run import Batch
    from rtshadow.enhancer import Enhancer

    strengths = options.given(remove=remove, soften=soften, fill=fill, brighten=brighten)
    knobs = Knobs(**strengths)
    make_enhancer = partial(Enhancer, **strengths, **options.given(faces=faces, device=device, model=model))
    # Like Ctrl-C, this then unwinds the stack, which removes the unfinished output.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    batch = Batch(plan, make_enhancer, overwrite=overwrite, compare=compare, quality=quality, codec=codec)
    try:
        with progress_bar(plan.jobs) as progress:
            batch.run(progress)
    finally:
        for line in summary(plan, batch.results, idle=not (knobs.foreign or knobs.facial)):
            typer.echo(line, err=True)
    if any(result.failure for result in batch.results):
        raise typer.Exit(1)
