"""Starts the preview's server, and shows the user the way to it."""

import logging
import os
import sys
import threading
import webbrowser
from contextlib import ExitStack, suppress

from rtshadow.errors import Error
from rtshadow.live.panel.controls import Controls
from rtshadow.live.panel.server import Preview
from rtshadow.live.panel.shortcuts import write_shortcuts
from rtshadow.live.settings import config_folder, new_token, view_token

log = logging.getLogger(__name__)

#: Fixed, so that bookmarks and the picture-only address survive a restart.
DEFAULT_PORT = 8673


def open_preview(controls: Controls, port: int | None, stack: ExitStack) -> Preview:
    """Serves until `stack` closes. With no `port` it takes the default one, or any if that is taken."""
    temporary = "--port 0 takes any port" if port == 0 else ""
    try:
        token = view_token()
    except OSError as error:
        token, temporary = new_token(), f"{config_folder()} cannot be written ({error.strerror or error})"
    try:
        preview = Preview(controls, token, DEFAULT_PORT if port is None else port)
    except OSError as error:
        if port is not None:
            raise Error(f"port {port} is taken or not permitted", "choose another with --port") from error
        preview = Preview(controls, token, 0)
        temporary = f"port {DEFAULT_PORT} is taken; choose another with --port"
    stack.callback(preview.close)
    if temporary:
        preview.temporary = temporary
        log.warning("the addresses are for this run only: %s", temporary)
    with suppress(OSError):
        preview.view_file = str(write_shortcuts(preview.panel_url, preview.picture_url, stack))
    log.info("Panel: %s\nPicture only: %s\nPress Ctrl-C to stop.", preview.panel_url, preview.view_url)
    return preview


def open_browser(preview: Preview) -> None:
    """Shows the panel, if rtshadow was started from a terminal on a desktop."""
    if sys.platform in ("win32", "darwin"):
        desktop = "SSH_CONNECTION" not in os.environ
    else:
        desktop = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    if desktop and sys.stderr and sys.stderr.isatty():
        # The address with no token, since other users can read a command line. Some browsers do not return
        # until they are closed.
        threading.Thread(target=webbrowser.open, args=(preview.home_url,), daemon=True).start()
