"""Two files in the config folder that wait for rtshadow to run, and then lead to its pages on any port."""

import json
from contextlib import ExitStack
from importlib import resources
from pathlib import Path
from string import Template

from filelock import FileLock

from rtshadow.live.settings import config_folder, write_private

_WAITING = "rtshadow is not running. Start <code>rtshadow live</code>, and the panel will open here."


def write_shortcuts(panel_url: str, picture_url: str, stack: ExitStack) -> Path:
    """Writes panel.html and picture.html, and returns the path of the latter.

    They belong to this run until `stack` closes. Raises OSError, also if another running copy has them.
    """
    folder = config_folder()
    stack.enter_context(FileLock(folder / "shortcuts.lock", timeout=0))
    template = Template((resources.files(__package__) / "page" / "shortcut.template").read_text("utf-8"))
    # Whatever the picture's page says would go on air.
    for name, url, message in (("panel.html", panel_url, _WAITING), ("picture.html", picture_url, "")):
        write_private(folder / name, template.substitute(address=json.dumps(url), message=message))
    return folder / "picture.html"
