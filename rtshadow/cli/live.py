"""`rtshadow live`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rtshadow.cli import options
from rtshadow.cli.options import Size, given, parse_size

if TYPE_CHECKING:
    from rtshadow.live.run import Destinations


def _positive(value: float | None) -> float | None:
    if value is not None and not value > 0:
        raise typer.BadParameter("expected a number above 0")
    return value


def _json_file(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() != ".json":
        raise typer.BadParameter("expected a name that ends in .json")
    return path


def _destinations(words: list[str]) -> "Destinations":
    from rtshadow.live.run import Destinations
    from rtshadow.media.recording import CONTAINERS

    virtual, files = [], []
    for word in dict.fromkeys(words):
        kind, _, device = word.partition(":")
        if kind == "virtual":
            virtual.append(device or None)
        elif Path(word).suffix.lower() in CONTAINERS:
            files.append(Path(word))
        elif word != "preview":
            expected = f"preview, virtual, virtual:DEVICE or a file that ends in {', '.join(CONTAINERS)}"
            raise typer.BadParameter(f"{word!r} is not {expected}", param_hint="--to")
    return Destinations("preview" in words, tuple(virtual), tuple(files))


def live(
    source: Annotated[
        str | None,
        typer.Option(
            metavar="CAMERA|FILE|demo",
            description="A camera's number, device or name, a video file, or 'demo'.",
            show_default="the camera last chosen in the panel, or the first",
        ),
    ] = None,
    to: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHERE",
            description="preview, virtual, virtual:DEVICE, or a new .mp4, .mov or .mkv file. Repeatable.",
            show_default="preview, and virtual for a camera",
        ),
    ] = None,
    size: Annotated[
        Size | None,
        typer.Option(
            parser=parse_size,
            metavar="WxH",
            description="Size of the result; the middle is cut out to fill it.",
            show_default="a file's own, or the camera's nearest to 1280x720",
        ),
    ] = None,
    fps: Annotated[
        float | None,
        typer.Option(
            ge=1,
            le=240,
            callback=_positive,
            description="Rate to ask of a camera (30), or the most to take from a file.",
        ),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(callback=_positive, description="Stop after this long.")
    ] = None,
    stats: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.json", callback=_json_file, description="Write frame counts and latency at the end."
        ),
    ] = None,
    loop: Annotated[bool, typer.Option("--loop", description="Play a file again and again.")] = False,
    always_on: Annotated[
        bool, typer.Option("--always-on", description="Keep the camera on while nothing watches.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(ge=0, le=65535, description="The preview's port; 0 takes any.", show_default="8673"),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", description="Do not open the panel in a browser.")
    ] = False,
    list_cameras: Annotated[
        bool, typer.Option("--list-cameras", description="Print the cameras and exit.")
    ] = False,
    remove: options.Remove = None,
    soften: options.Soften = None,
    fill: options.Fill = None,
    brighten: options.Brighten = None,
    warmth: options.Warmth = None,
    hold_brightness: Annotated[
        bool,
        typer.Option(
            "--hold-brightness",
            description="Keep the face at this camera's stored level, which --brighten sets anew.",
        ),
    ] = False,
    faces: options.Faces = 1,
    device: options.Device = None,
    model: options.Model = None,
) -> None:
    """Take shadows off a camera's picture, for a call, a stream or a recording.

    Knobs and camera are remembered from the panel; a flag overrides them for one run.
    """
    if list_cameras:
        from rtshadow.media.camera import discovery

        cameras = discovery.list_cameras()
        if not cameras:
            typer.echo("no camera found", err=True)
        for label, info in cameras.items():
            typer.echo(f"{info.number}\t{label}")
        return

    from rtshadow.live.run import Request, run_live

    knobs = given(remove=remove, soften=soften, fill=fill, brighten=brighten, warmth=warmth)
    request = Request(
        source=source,
        to=_destinations(to) if to else None,
        size=size,
        fps=fps,
        seconds=seconds,
        stats=stats,
        port=port,
        loop=loop,
        always_on=always_on,
        hold_brightness=hold_brightness,
        browser=not no_browser,
        enhancer=knobs | given(faces=faces, device=device, model=model),
    )
    if not run_live(request):
        raise typer.Exit(1)
