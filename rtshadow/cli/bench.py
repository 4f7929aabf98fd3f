"""`rtshadow bench`."""

from typing import Annotated

import typer

from rtshadow.cli import options


def bench(
    size: Annotated[str, typer.Option(metavar="WxH", description="The frame's size.")] = "1920x1080",
    frames: Annotated[int, typer.Option(ge=1, description="How many frames to time.")] = 300,
    as_json: Annotated[bool, typer.Option("--json", description="Print the figures as JSON.")] = False,
    remove: options.Remove = None,
    soften: options.Soften = None,
    fill: options.Fill = None,
    brighten: options.Brighten = None,
    warmth: options.Warmth = None,
    device: options.Device = None,
    model: options.Model = None,
) -> None:
    """Time a frame and each of its stages on this machine, with the demo clip."""
    width, height = options.parse_size(size)
    from rtshadow.diagnostics.bench import measure

    given = options.given(
        remove=remove, soften=soften, fill=fill, brighten=brighten, warmth=warmth, device=device, model=model
    )
    report = measure(width, height, frames, **given)
    typer.echo(report.json() if as_json else report.text())
