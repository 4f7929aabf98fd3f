"""Stores the panel's changes in batches, since a slider sends far more of them than a disk needs."""

import threading
import time
from typing import Any

from rtshadow.errors import Error
from rtshadow.live.notice import Notice
from rtshadow.live.settings import save_pause, save_settings

#: Seconds before a save that failed is tried again.
RETRY_AFTER = 2.0


class Saver:
    def __init__(self, source: str | None = None) -> None:
        """`source` is the run's `--source`, under which a pause is stored."""
        self.notice = Notice()
        self._source = source
        self._unsaved: dict[str, Any] = {}
        self._levels: dict[str, float | None] = {}
        self._lock = threading.Lock()
        self._retry = float("-inf")

    def put(self, name: str, value: object) -> None:
        """Notes a new value of a setting or of `paused`. Can be called from any thread."""
        with self._lock:
            self._unsaved[name] = value
            self._retry = float("-inf")

    def put_level(self, camera: str, level: float | None) -> None:
        """Notes the brightness that is held for one camera. None removes it."""
        self._levels = self._levels | {camera: level}
        self.put("levels", self._levels)

    def save_if_due(self) -> None:
        if time.perf_counter() >= self._retry:
            self.save()

    def save(self) -> None:
        """Stores what has changed. What cannot be stored is kept for the next call."""
        with self._lock:
            changes, self._unsaved = self._unsaved, {}
        if not changes:
            return
        settings = dict(changes)
        try:
            # The pause first: a broken settings file must not put the camera on air.
            if "paused" in settings:
                save_pause(self._source, settings.pop("paused"))
            if settings:
                save_settings(settings)
            self.notice.clear("the settings are saved")
        except (OSError, Error) as error:
            cause = getattr(error, "strerror", None) or error
            self.notice.show(f"the settings are not saved: {cause}. rtshadow keeps trying")
            with self._lock:
                self._unsaved = changes | self._unsaved
                self._retry = time.perf_counter() + RETRY_AFTER
