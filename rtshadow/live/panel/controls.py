"""What the panel shows of a running stream, and what it may change."""

import threading
from dataclasses import asdict
from typing import Any

from rtshadow.errors import Error, InputError
from rtshadow.knobs import DEFAULTS, LIMITS
from rtshadow.live.notice import Notice
from rtshadow.live.settings import check_setting, save_settings
from rtshadow.live.sources import CameraSource
from rtshadow.live.stream import Stream
from rtshadow.media.camera.discovery import list_cameras
from rtshadow.media.camera.types import Mode


class Controls:
    def __init__(self, stream: Stream, wanted: Mode, own_devices: set[str]) -> None:
        """`own_devices` are the virtual cameras that we write, which must not be offered as sources."""
        self._stream = stream
        self._wanted = wanted
        self._own_devices = own_devices
        source = stream.capture.source
        self._clips = {} if source.is_camera else {source.label: source}
        self._cameras: list[str] = []
        self._unsaved: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._notice = Notice()

    def find_cameras(self) -> None:
        """Refresh the list of cameras. This queries every device, so `state` does not do it."""
        cameras = list_cameras().items()
        self._cameras = [
            label for label, info in cameras if not self._own_devices & {info.address, info.name}
        ]

    def state(self) -> dict[str, Any]:
        stream, capture, effect = self._stream, self._stream.capture, self._stream.effect
        fps, latency = (capture.flowing and stream.meter.recent()) or (None, None)
        return {
            "knobs": asdict(effect.enhancer.knobs),
            "limits": LIMITS,
            "defaults": asdict(DEFAULTS),
            "enabled": effect.enabled,
            "paused": stream.paused,
            "camera": capture.source.label,
            "cameras": list(dict.fromkeys([*self._clips, *self._cameras, capture.source.label])),
            "mode": str(capture.mode),
            "flowing": capture.flowing,
            "fps": fps,
            "latency_ms": latency,
            "device": effect.enhancer.device,
            "face": effect.face if capture.flowing else None,
            "outputs": [sink.name for sink in stream.sinks if not sink.failure.text],
            "notices": stream.notices + ([self._notice.text] if self._notice.text else []),
        }

    def change(self, name: str, value: object) -> None:
        """Sets a knob, `enabled`, `paused` or `camera`. Raises Error for anything else."""
        if name in ("enabled", "paused"):
            if not isinstance(value, bool):
                raise InputError(f"{name} must be true or false")
            setattr(self._stream if name == "paused" else self._stream.effect, name, value)
            return
        check_setting(name, value)
        if name in LIMITS:
            setattr(self._stream.effect.enhancer, name, value)
        elif value in self._clips:
            self._stream.capture.source = self._clips[str(value)]
            return
        elif value in self._cameras:
            self._stream.capture.source = CameraSource(str(value), self._wanted)
        else:
            raise InputError(f"camera {value!r} not found")
        with self._lock:
            self._unsaved[name] = value

    def save(self) -> None:
        """Stores what has changed since the last call. A slider sends far more changes than a disk needs."""
        with self._lock:
            changes, self._unsaved = self._unsaved, {}
        if changes:
            try:
                save_settings(changes)
                self._notice.clear()
            except (OSError, Error) as error:
                self._notice.show(f"the settings are not saved: {getattr(error, 'strerror', None) or error}")
