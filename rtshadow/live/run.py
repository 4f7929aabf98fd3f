"""Puts `rtshadow live` together from its flags and the stored settings, and runs it until it is stopped."""

import html
import json
import logging
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2

from rtshadow.errors import DeviceError, Error, InputError
from rtshadow.live.capture import Capture
from rtshadow.live.effect import Effect
from rtshadow.live.panel.controls import Controls
from rtshadow.live.panel.server import Preview
from rtshadow.live.settings import (
    config_folder,
    load_settings,
    new_token,
    settings_file,
    view_token,
    write_private,
)
from rtshadow.live.sinks import RecordingSink, ThreadedSink, VirtualSink
from rtshadow.live.sources import CameraSource, Source, open_source
from rtshadow.live.stream import Stream
from rtshadow.media.camera.discovery import DEFAULT_MODE
from rtshadow.media.camera.types import Mode
from rtshadow.media.camera.virtual import open_virtual
from rtshadow.media.recording import Recording

log = logging.getLogger(__name__)

#: Fixed, so that the picture-only address survives a restart.
DEFAULT_PORT = 8673


@dataclass(frozen=True)
class Destinations:
    preview: bool = False
    #: A device each; None takes the first that is free.
    virtual: tuple[str | None, ...] = ()
    files: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Request:
    """The flags. None is a flag that was not given."""

    source: str | None = None
    to: Destinations | None = None
    size: tuple[int, int] | None = None
    fps: float | None = None
    seconds: float | None = None
    stats: Path | None = None
    port: int | None = None
    loop: bool = False
    always_on: bool = False
    #: Keywords for `Enhancer`.
    enhancer: dict[str, Any] = field(default_factory=dict)


def run_live(request: Request) -> bool:
    """Run until stopped. Returns False if a sink failed, which has then logged why. Raises Error."""
    # OpenCV's pool costs more in waking and spinning than it saves on one frame.
    cv2.setNumThreads(1)
    stored = load_settings()
    camera = stored.pop("camera", None)
    _check_stats_file(request)
    wanted = Mode(*(request.size or DEFAULT_MODE[:2]), request.fps or DEFAULT_MODE.fps)

    with _stop_signals() as stopped, ExitStack() as last, ExitStack() as stack:
        if request.source is None:
            source: Source = _default_camera(camera, wanted)
        else:
            source = open_source(request.source, wanted, stack, loop=request.loop, fps=request.fps)
        # Opened once before anything else, to fail early and to learn the size.
        with closing(source.open()) as opened:
            mode = opened.mode
        log.info("%s: %s", source.label, mode)
        writers, devices = _open_writers(request, source, Mode(*(request.size or mode[:2]), mode.fps), stack)

        from rtshadow.enhancer import Enhancer

        enhancer = last.enter_context(Enhancer(**(stored | request.enhancer), wait=False))
        enhancer.warm_up()
        stream = Stream(
            Capture(source, mode), Effect(enhancer), size=request.size, always_on=request.always_on
        )
        stream.sinks += writers
        controls = Controls(stream, wanted, devices)
        if request.to is None or request.to.preview:
            stream.sinks.append(_open_preview(controls, request.port, stack))

        deadline = time.perf_counter() + (request.seconds or float("inf"))

        def done() -> bool:
            controls.save()
            return stopped() or time.perf_counter() >= deadline

        stack.callback(controls.save)
        stream.run(done)
        stack.close()

        _report(stream, request.stats)
        lasted = not any(sink.failure.text for sink in stream.sinks)
        if stream.stuck:
            # All is saved and released. A normal exit would wait for the enhancer, or abort inside it.
            os._exit(int(not lasted))
    return lasted


def _default_camera(stored: str | None, wanted: Mode) -> CameraSource:
    """The stored camera, or the first if none is stored. Never a substitute, which could show too much."""
    try:
        return CameraSource(stored, wanted)
    except DeviceError as error:
        if stored is None:
            raise
        raise DeviceError(error.cause, f"{error.fix} (the choice is stored in {settings_file()})") from error


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether we were asked to stop. A second signal stops at once."""
    received = []

    def note(number: int, _frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]
    # A closed terminal ends the recording properly too, unless nohup has said otherwise.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _open_writers(
    request: Request, source: Source, mode: Mode, stack: ExitStack
) -> tuple[list[ThreadedSink], set[str]]:
    """The virtual cameras and recordings, and the addresses of the former."""
    to = request.to or Destinations(virtual=(None,) if source.is_camera else ())
    sinks: list[ThreadedSink] = []
    devices = set()
    for device in to.virtual:
        try:
            camera = open_virtual(device, mode)
        except DeviceError as error:
            if request.to:
                raise
            log.warning("preview only: %s", error)
            continue
        sinks.append(stack.enter_context(closing(VirtualSink(camera))))
        if isinstance(source, CameraSource) and camera.address in (source.info.address, source.info.name):
            raise DeviceError(f"{camera.name!r} cannot be both the source and the virtual camera")
        devices.add(camera.address)
        log.info("Choose %r as the camera in your call (%s, %s)", camera.name, camera.address, camera.mode)
    for path in to.files:
        sinks.append(stack.enter_context(closing(RecordingSink(Recording(path, mode)))))
    return sinks, devices


def _open_preview(controls: Controls, port: int | None, stack: ExitStack) -> Preview:
    try:
        token = view_token()
    except OSError as error:
        log.warning("the picture-only address is for this run only: %s: %s", config_folder(), error.strerror)
        token = new_token()
    try:
        preview = Preview(controls, token, DEFAULT_PORT if port is None else port)
    except OSError as error:
        if port is not None:
            raise Error(f"port {port} is taken or not permitted", "choose another with --port") from error
        log.warning(
            "port %d is taken (%s), so the addresses are for this run only", DEFAULT_PORT, error.strerror
        )
        preview = Preview(controls, token, 0)
    else:
        # Started at login there is no terminal to read the address from.
        link = config_folder() / "panel.html"
        with suppress(OSError):
            write_private(
                link, f'<meta http-equiv="refresh" content="0;url={html.escape(preview.panel_url)}">\n'
            )
            stack.callback(link.unlink, missing_ok=True)
    stack.callback(preview.close)
    log.info("Panel: %s\nPicture only: %s\nPress Ctrl-C to stop.", preview.panel_url, preview.view_url)
    return preview


def _check_stats_file(request: Request) -> None:
    """Refuse a `--stats` path that cannot be used now, and not after a run that may last all day."""
    if (path := request.stats) is None:
        return
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'no such folder'}")
    if path.is_file() and path.stat().st_size:
        with suppress(OSError, ValueError, TypeError, KeyError):
            if json.loads(path.read_bytes())["frames_in"] >= 0:
                return
        raise InputError(f"{path} exists, and --stats replaces only the figures of an earlier run")


def _report(stream: Stream, path: Path | None) -> None:
    stats = stream.stats()
    if stream.effect.any_face is False:
        log.warning("no face was found, so the picture went out unchanged")
    if stats["frames_out"]:
        log.info("%(frames_out)d frames at %(fps).1f fps, %(dropped)d dropped", stats)
    if path:
        try:
            path.write_text(json.dumps(stats, indent=2) + "\n", "utf-8")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error
