"""What the panel shows of a running stream, and what it may change."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from rtshadow.errors import DeviceError, InputError, one_line
from rtshadow.knobs import DEFAULTS, LIMITS
from rtshadow.live.saver import Saver
from rtshadow.live.settings import check_setting
from rtshadow.live.sources import CameraSource
from rtshadow.live.stream import Stream
from rtshadow.media.camera.discovery import list_cameras
from rtshadow.media.camera.types import Mode


class Controls:
    def __init__(
        self, stream: Stream, wanted: Mode, own_devices: set[str], saver: Saver | None = None
    ) -> None:
        """`own_devices` are the virtual cameras that we write, which must not be offered as sources."""
        self.saver = saver or Saver()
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
            "ranges": {name: (0, highest) for name, highest in LIMITS.items()},
            "defaults": asdict(DEFAULTS),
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
        """Sets a knob, `enabled`, `paused` or `camera`. Raises Error for anything else."""
        if name in ("enabled", "paused"):
            if not isinstance(value, bool):
                raise InputError(f"{name} must be true or false")
            if name == "enabled":
                self._stream.effect.enabled = value
                return
            self._stream.paused = value
        else:
            check_setting(name, value)
            if name in LIMITS:
                setattr(self._stream.effect.enhancer, name, value)
            elif value in self._clips:
                self._stream.capture.source = self._clips[str(value)]
                return
            else:
                self._use_camera(str(value))
        self.saver.put(name, value)

    def _use_camera(self, label: str) -> None:
        if label == self._stream.capture.source.label:
            return
        if label not in self._cameras:
            raise InputError(f"camera {label!r} not found")
        self._stream.capture.source = CameraSource(label, self._wanted)
