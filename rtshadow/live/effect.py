"""Wraps the enhancer: it can be switched off, and frames pass through unchanged when it fails."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from rtshadow.live.notice import Notice
from rtshadow.live.patches import corrected
from rtshadow.media.camera.picture import CameraPicture, Pixels

if TYPE_CHECKING:
    from rtshadow.enhancer import Enhancer

#: Seconds before a failed enhancer is tried again, so that the effect does not flicker on and off.
RETRY_AFTER = 2.0
#: After a longer break, in seconds, the faces are no longer where they were.
_BREAK = 1.0


class Effect:
    def __init__(self, enhancer: Enhancer) -> None:
        self.enhancer = enhancer
        self.enabled = True
        self.notice = Notice()
        #: Called after each frame with the enhancer, the untouched picture and its time.
        self.after_each: Callable[[Enhancer, Pixels, float], None] = lambda *_: None
        #: Whether the last frame held a face; None if the enhancer did not run.
        self.face: bool | None = None
        #: The same for the whole run.
        self.any_face: bool | None = None
        self._last = self._retry = float("-inf")

    def apply(self, rgb: Pixels, seconds: float) -> Pixels:
        """A new picture, or `rgb` itself when the effect is off or has failed."""
        if not self.enabled or seconds < self._retry:
            self.face = None
            return rgb
        try:
            if seconds - self._last > _BREAK:
                self.enhancer.reset()
            self._last = seconds
            result = self._enhanced(rgb, seconds)
            self.after_each(self.enhancer, rgb, seconds)
        except Exception as error:
            self.notice.show(
                f"the effect failed, so the plain picture goes out ({type(error).__name__}: {error})"
            )
            self._retry, self.face = seconds + RETRY_AFTER, None
            return rgb
        self.notice.clear("the effect works again")
        self.face = bool(self.enhancer.last_faces)
        self.any_face = self.any_face or self.face
        return result

    def _enhanced(self, rgb: Pixels, seconds: float) -> Pixels:
        """Never in place: a failure half way through must leave the plain picture whole."""
        # The light on a person covers so much that converting the whole frame is faster.
        if isinstance(rgb, CameraPicture) and not self.enhancer.knobs.light:
            return corrected(rgb, self.enhancer.analyse(rgb, seconds))
        return self.enhancer.process(np.asarray(rgb), timestamp=seconds)
