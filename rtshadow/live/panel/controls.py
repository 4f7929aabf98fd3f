"""What the panel shows of a running stream, and what it may change."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from rtshadow.errors import DeviceError, InputError, one_line
from rtshadow.knobs import LIMITS, LOOKS, LOWEST
from rtshadow.live.holder import Holder
from rtshadow.live.saver import Saver
from rtshadow.live.settings import check_setting
from rtshadow.live.sources import CameraSource
from rtshadow.live.stream import Stream
from rtshadow.media.camera.discovery import list_cameras
from rtshadow.media.camera.types import Mode


class Controls:
    def __init__(
        self,
        stream: Stream,
        wanted: Mode,
        own_devices: set[str],
        saver: Saver | None = None,
        holder: Holder | None = None,
    ) -> None:
        """`own_devices` are the virtual cameras that we write, which must not be offered as sources."""
        self.saver = saver or Saver()
        self.holder = holder or Holder(stream.capture, self.saver)
        #: Why a camera's picture reaches no call, if the user would expect it to.
        self.no_calls = ""
        self._stream = stream
        self._wanted = wanted
        self._own_devices = own_devices
        source = stream.capture.source
        self._clips = {} if source.is_camera else {source.label: source}
        self._cameras: list[str] = []

    def find_cameras(self) -> None:
        """Refresh the list of cameras. This queries every device, so `state` does not do it."""
        with suppress(DeviceError):
            cameras = list_cameras().items()
            self._cameras = [
                label for label, info in cameras if not self._own_devices & {info.address, info.name}
            ]

    def state(self) -> dict[str, Any]:
        stream, capture, effect = self._stream, self._stream.capture, self._stream.effect
        status = stream.status
        fps, latency = (status == "live" and stream.meter.recent()) or (None, None)
        no_calls = self.no_calls if capture.source.is_camera else ""
        return {
            "knobs": asdict(effect.enhancer.knobs),
            "ranges": {name: (LOWEST[name], highest) for name, highest in LIMITS.items()},
            "looks": {name: asdict(knobs) for name, knobs in LOOKS.items()},
            "hold_brightness": self.holder.on,
            "enabled": effect.enabled,
            "paused": stream.paused,
            "camera": capture.source.label,
            "cameras": list(dict.fromkeys([*self._clips, *self._cameras, capture.source.label])),
            "mode": str(capture.mode),
            "size": stream.shape,
            "status": status,
            "no_calls": bool(no_calls),
            "fps": fps,
            "latency_ms": latency,
            "device": effect.enhancer.device,
            "face": effect.face if status == "live" else None,
            "outputs": [sink.name for sink in stream.sinks if not sink.failure.text],
            "notices": [text for text in (*stream.notices, no_calls, self.saver.notice.text) if text],
        }

    def why_ended(self) -> str:
        """What ended the stream and what to do about it, or "" if it was asked to stop."""
        end = self._stream.end
        if isinstance(end, EOFError):
            return "the clip has ended; start rtshadow with --loop to repeat it"
        if isinstance(end, InputError):
            return f"{end}; start rtshadow with another file"
        return f"{one_line(end)}; the terminal has the details" if end else ""

    def change(self, name: str, value: object) -> None:
        """Sets a knob, `enabled`, `paused`, `hold_brightness` or `camera`. Raises Error for anything else."""
        if name in LIMITS:
            self._set_knob(name, value)
        elif name == "camera":
            check_setting(name, value)
            self._use_source(str(value))
        elif name not in ("enabled", "paused", "hold_brightness"):
            raise InputError(f"unknown control {name!r}")
        elif not isinstance(value, bool):
            raise InputError(f"{name} must be true or false")
        elif name == "enabled":
            self._stream.effect.enabled = value
        elif name == "paused":
            self._stream.paused = value
            self.saver.put(name, value)
        else:
            self._switch_hold(value)

    def _set_knob(self, name: str, value: object) -> None:
        check_setting(name, value)
        setattr(self._stream.effect.enhancer, name, value)
        self.saver.put(name, value)
        if name == "brighten" and self.holder.on:
            self.holder.take_new_level()

    def _switch_hold(self, on: bool) -> None:
        if self.holder.on and not on:
            # The next run starts with the knob where the hold has left it.
            self.saver.put("brighten", self._stream.effect.enhancer.brighten)
        self.holder.switch(on)
        self.saver.put("hold_brightness", on)

    def _use_source(self, label: str) -> None:
        capture = self._stream.capture
        if label in self._clips:
            capture.source = self._clips[label]
            return
        if label != capture.source.label:
            if label not in self._cameras:
                raise InputError(f"camera {label!r} not found")
            capture.source = CameraSource(label, self._wanted)
        self.saver.put("camera", label)
