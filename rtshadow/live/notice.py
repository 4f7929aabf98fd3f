"""A message about an ongoing fault. It is logged once, and the panel shows it until it is cleared."""

import logging

from rtshadow.errors import one_line

log = logging.getLogger(__name__)


class Notice:
    def __init__(self) -> None:
        self.text = ""

    def show(self, text: str) -> None:
        text = one_line(text)
        if text != self.text:
            log.warning("%s", text)
        self.text = text

    def clear(self, recovered: str = "") -> None:
        """Remove the message. If there was one, log `recovered`."""
        if self.text and recovered:
            log.info("%s", recovered)
        self.text = ""
