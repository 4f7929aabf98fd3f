"""Puts `rtshadow live` together from its flags and the stored settings, and runs it until it is stopped."""

import json
import logging
import os
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2

from rtshadow.errors import DeviceError, InputError
from rtshadow.knobs import LIMITS
from rtshadow.live.capture import Capture
from rtshadow.live.effect import Effect
from rtshadow.live.holder import Holder
from rtshadow.live.panel.controls import Controls
from rtshadow.live.panel.launch import open_browser, open_preview
from rtshadow.live.saver import Saver
from rtshadow.live.session import try_camera
from rtshadow.live.settings import load_pause, load_settings, settings_file
from rtshadow.live.sinks import RecordingSink, ThreadedSink, VirtualSink
from rtshadow.live.sources import CameraSource, ClipSource, Source, open_source
from rtshadow.live.stopping import stop_requests
from rtshadow.live.stream import Stream
from rtshadow.media.camera.discovery import DEFAULT_MODE
from rtshadow.media.camera.types import Mode
from rtshadow.media.camera.virtual import open_virtual
from rtshadow.media.recording import Recording

if TYPE_CHECKING:
    from rtshadow.enhancer import Enhancer

log = logging.getLogger(__name__)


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
    hold_brightness: bool = False
    #: Whether to show the panel in a browser, where there is a terminal and a desktop.
    browser: bool = True
    #: Keywords for `Enhancer`.
    enhancer: dict[str, Any] = field(default_factory=dict)


@dataclass
class _Writers:
    """The virtual cameras and recordings of a run."""

    sinks: list[ThreadedSink] = field(default_factory=list)
    #: The addresses of the virtual cameras.
    devices: set[str] = field(default_factory=set)
    #: Why there is no virtual camera, unless `--to` asked for none.
    no_calls: str = ""


def run_live(request: Request) -> bool:
    """Run until stopped. Returns False if a sink failed, which has then logged why. Raises Error."""
    # OpenCV's pool costs more in waking and spinning than it saves on one frame.
    cv2.setNumThreads(1)
    stored = load_settings()
    knobs = {name: value for name, value in stored.items() if name in LIMITS}
    _check_stats_file(request)
    wanted = Mode(*(request.size or DEFAULT_MODE[:2]), request.fps or DEFAULT_MODE.fps)

    with stop_requests() as stopped, ExitStack() as last, ExitStack() as stack:
        if request.source is None:
            source: Source = _default_camera(stored.get("camera"), wanted)
        else:
            source = open_source(request.source, wanted, stack, loop=request.loop, fps=request.fps)
        # Opened once before anything else, to fail early and to learn the size.
        mode = source.mode if isinstance(source, ClipSource) else try_camera(source, stopped)
        if mode is None:
            return True
        log.info("%s: %s", source.label, mode)
        writers = _open_writers(request, source, Mode(*(request.size or mode[:2]), mode.fps), stack)

        from rtshadow.enhancer import Enhancer

        enhancer = last.enter_context(Enhancer(**(knobs | request.enhancer), wait=False))
        stream = Stream(
            Capture(source, mode), Effect(enhancer), size=request.size, always_on=request.always_on
        )
        stream.sinks += writers.sinks
        saver = Saver(request.source)
        holder = _add_holder(stream, saver, request, stored)
        panel = request.to is None or request.to.preview
        _warm_up(enhancer, light=panel or holder.on)
        if panel:
            controls = Controls(stream, wanted, writers.devices, saver, holder)
            controls.no_calls = writers.no_calls
            _add_panel(stream, controls, request, stack)

        deadline = time.perf_counter() + (request.seconds or float("inf"))

        def done() -> bool:
            saver.save_if_due()
            return stopped() or time.perf_counter() >= deadline

        stack.callback(saver.save)
        stream.run(done)
        stack.close()

        _report(stream, request.stats)
        if stream.stuck:
            log.error("rtshadow: the effect hung, and never answered again")
            # All is saved and released. A normal exit would wait for the enhancer, or abort inside it.
            os._exit(1)
    return not any(sink.failure.text for sink in stream.sinks)


def _add_holder(stream: Stream, saver: Saver, request: Request, stored: dict[str, Any]) -> Holder:
    holder = Holder(stream.capture, saver, stored.get("levels"))
    stream.effect.after_each = holder.update
    if "brighten" in request.enhancer:
        # The flag wins over a stored hold. With --hold-brightness it sets the level anew.
        holder.switch(request.hold_brightness)
    else:
        holder.on = request.hold_brightness or stored.get("hold_brightness", False)
    return holder


def _warm_up(enhancer: "Enhancer", light: bool) -> None:
    """`light` readies the light on the person too, which takes seconds the first time: too long in a call."""
    knobs = enhancer.knobs
    if light:
        enhancer.knobs = replace(knobs, brighten=1.0)
    enhancer.warm_up()
    enhancer.knobs = knobs


def _add_panel(stream: Stream, controls: Controls, request: Request, stack: ExitStack) -> None:
    # Only a run with a panel stays paused, since nothing else could resume it.
    if load_pause(request.source):
        stream.paused = True
        log.warning("still paused from the last run; press Resume in the panel")
    preview = open_preview(controls, request.port, stack)
    stream.sinks.append(preview)
    if request.browser:
        open_browser(preview)


def _default_camera(stored: str | None, wanted: Mode) -> CameraSource:
    """The stored camera, or the first if none is stored. Never a substitute, which could show too much."""
    try:
        return CameraSource(stored, wanted)
    except DeviceError as error:
        if stored is None:
            raise
        raise DeviceError(error.cause, f"{error.fix} (the choice is stored in {settings_file()})") from error


def _open_writers(request: Request, source: Source, mode: Mode, stack: ExitStack) -> _Writers:
    to = request.to or Destinations(virtual=(None,) if source.is_camera else ())
    writers = _Writers()
    if not request.to and not source.is_camera:
        writers.no_calls = (
            "calls get no picture, since this run began with a clip; restart it without --source"
        )
    for device in to.virtual:
        try:
            camera = open_virtual(device, mode)
        except DeviceError as error:
            if request.to:
                raise
            writers.no_calls = f"calls get no picture: {error}; then restart rtshadow"
            log.warning("%s", writers.no_calls)
            continue
        writers.sinks.append(stack.enter_context(closing(VirtualSink(camera))))
        if isinstance(source, CameraSource) and camera.address in (source.info.address, source.info.name):
            raise DeviceError(f"{camera.name!r} cannot be both the source and the virtual camera")
        writers.devices.add(camera.address)
        log.info("Choose %r as the camera in your call (%s, %s)", camera.name, camera.address, camera.mode)
    for path in to.files:
        writers.sinks.append(stack.enter_context(closing(RecordingSink(Recording(path, mode)))))
    return writers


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
