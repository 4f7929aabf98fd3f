"""What `live` keeps between runs, in the user's config folder."""

import hashlib
import json
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock

from rtshadow.errors import InputError
from rtshadow.files import atomic_write
from rtshadow.knobs import LIMITS, Knobs

VERSION = 1
_NAMES = (*LIMITS, "camera", "hold_brightness", "levels")


def config_folder() -> Path:
    return Path(
        os.environ.get("RTSHADOW_CONFIG") or platformdirs.user_config_path("rtshadow", appauthor=False)
    )


def settings_file() -> Path:
    return config_folder() / "settings.json"


def _locked() -> FileLock:
    """Keeps other copies of rtshadow out while a file is read and then written. Raises OSError."""
    config_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return FileLock(config_folder() / "settings.lock", timeout=1)


def write_private(path: Path, text: str) -> None:
    """Atomically replaces `path` with a file that only its owner can read. Raises OSError."""
    path = path.resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_write(path, 0o600) as draft:
        draft.write_text(text, "utf-8")


def check_setting(name: str, value: object) -> None:
    """Raises InputError unless `value` is fit for the setting `name`."""
    if name in LIMITS:
        # JSON's true is a number to Python.
        knob: dict[str, Any] = {name: str(value).lower() if isinstance(value, bool) else value}
        Knobs(**knob)
    elif name not in _NAMES:
        raise InputError(f"unknown setting {name!r}; there are {', '.join(_NAMES)}")
    elif name == "camera" and not (isinstance(value, str) and value):
        raise InputError(f"camera must be a name in quotes, not {value!r}")
    elif name == "hold_brightness" and not isinstance(value, bool):
        raise InputError(f"hold_brightness must be true or false, not {value!r}")
    elif name == "levels":
        _check_levels(value)


def _check_levels(pairs: object) -> None:
    """`pairs` is a JSON object as `load_settings` reads it."""
    if not isinstance(pairs, tuple):
        raise InputError('levels must be cameras and numbers between { and }, such as {"Webcam": 55}')
    for camera, level in pairs:
        if not isinstance(level, float) or not 0 <= level <= 100:
            raise InputError(f"the level of {camera!r} must be a number from 0 to 100, not {level!r}")
        if sum(camera == other for other, _ in pairs) > 1:
            raise InputError(f"the level of {camera!r} stands twice")


def load_settings() -> dict[str, Any]:
    """The settings that the file holds. Raises InputError with the file and the line."""
    path = settings_file()

    def broken(line: int, cause: object) -> InputError:
        return InputError(f"{path}, line {line}: {cause}", "mend the file or delete it")

    try:
        text = path.read_text("utf-8-sig")
        # Pairs, since a dict would hide a name that stands twice.
        pairs = json.loads(text, object_pairs_hook=tuple, parse_int=float)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise broken(error.object.count(b"\n", 0, error.start) + 1, "not UTF-8 text") from error
    except json.JSONDecodeError as error:
        raise broken(error.lineno, f"not JSON ({error.msg})") from error
    if not isinstance(pairs, tuple):
        raise broken(1, "expected names and values between { and }")

    settings: dict[str, Any] = {}
    position = 0
    for name, value in pairs:
        position = max(position, text.find(json.dumps(name, ensure_ascii=False), position) + 1)
        try:
            if name in settings:
                raise InputError(f"{name} stands twice")
            if name != "version":
                check_setting(name, value)
            elif value != VERSION:
                raise InputError(f"this release reads version {VERSION} only, not {value!r}")
        except InputError as error:
            raise broken(text.count("\n", 0, position) + 1, error) from error
        settings[name] = dict(value) if name == "levels" else value
    settings.pop("version", None)
    return settings


def save_settings(changes: dict[str, Any]) -> None:
    """Changes these settings and keeps the rest, so that a flag lasts for its own run only.

    In `levels` too, the cameras that are not named are kept. A level of None is removed.
    """
    with _locked():
        stored = load_settings()
        settings = {"version": VERSION} | stored | changes
        if "levels" in changes:
            levels = stored.get("levels", {}) | changes["levels"]
            settings["levels"] = {camera: level for camera, level in levels.items() if level is not None}
        write_private(settings_file(), json.dumps(settings, indent=2, ensure_ascii=False) + "\n")


def _pause_file(source: str | None) -> Path:
    """One for each `--source`, so that two copies that run side by side are paused apart."""
    name = "" if source is None else "-" + hashlib.sha256(os.fsencode(source)).hexdigest()[:12]
    return config_folder() / f"paused{name}.json"


def load_pause(source: str | None) -> bool:
    """Whether the last run with this `--source` was left paused."""
    return os.path.exists(_pause_file(source))  # noqa: PTH110 (Path.exists raises in a forbidden folder)


def save_pause(source: str | None, paused: bool) -> None:
    """Raises OSError."""
    if paused:
        write_private(_pause_file(source), json.dumps({"version": 1, "source": source}) + "\n")
    else:
        _pause_file(source).unlink(missing_ok=True)


def new_token() -> str:
    return secrets.token_urlsafe(24)


def view_token() -> str:
    """The token of the picture-only address, made on first use. Raises OSError."""
    path = config_folder() / "view-token"
    if token := _read_token(path):
        return token
    with _locked():
        # Another copy may have made it meanwhile.
        if not (token := _read_token(path)):
            write_private(path, (token := new_token()) + "\n")
    return token


def _read_token(path: Path) -> str | None:
    with suppress(FileNotFoundError):
        token = path.read_text("ascii", "replace").strip()
        if re.fullmatch(r"[\w-]{32,}", token, re.ASCII):
            # A copy or a restored backup may have opened it to others.
            if path.stat().st_mode & 0o077:
                path.chmod(0o600)
            return token
    return None
