"""`rtshadow enhance`."""

import signal
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from rtshadow.cli import options
from rtshadow.knobs import Knobs


def _stop(number: int, frame: object) -> None:
    # A closing terminal and its shell each send a hang-up, and the second must not cut the clean-up short.
    if number != signal.SIGTERM:
        signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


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
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", description="Write a page with each face before and after."),
    ] = None,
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
    warmth: options.Warmth = None,
    faces: options.Faces = None,
    device: options.Device = None,
    model: options.Model = None,
) -> None:
    """Take the shadows off the faces in photos and videos."""
    from rtshadow.batch.plan import UsageError, check_report, make_plan

    try:
        plan = make_plan(inputs, output)
    except UsageError as error:
        raise typer.BadParameter(str(error), param_hint="-o") from error
    try:
        if report:
            check_report(report, plan, overwrite)
    except UsageError as error:
        raise typer.BadParameter(str(error), param_hint="--report") from error

    from rtshadow.batch.report import progress_bar, summary
    from rtshadow.batch.report_page import write_report
    from rtshadow.batch.run import Batch
    from rtshadow.enhancer import Enhancer

    strengths = options.given(remove=remove, soften=soften, fill=fill, brighten=brighten, warmth=warmth)
    knobs = Knobs(**strengths)
    make_enhancer = partial(Enhancer, **strengths, **options.given(faces=faces, device=device, model=model))
    # Like Ctrl-C, this then unwinds the stack, which removes the unfinished output.
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        if (
            hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN
        ):  # As by nohup.
            signal.signal(getattr(signal, name), _stop)
    batch = Batch(
        plan,
        make_enhancer,
        overwrite=overwrite,
        compare=compare,
        quality=quality,
        codec=codec,
        report=bool(report),
        settings=repr((knobs, faces, model)),
    )
    idle = not (knobs.foreign or knobs.facial or knobs.light)
    try:
        with progress_bar(plan.jobs) as progress:
            batch.run(progress)
    finally:
        for line in summary(plan, batch.results, idle):
            typer.echo(line, err=True)
        if report and batch.results:
            write_report(report, plan, batch.results, idle)
    if any(result.failure for result in batch.results):
        raise typer.Exit(1)
