"""Remembers which outputs are finished and which were begun, so that a batch can be run again.

There is a small file for each output in the user's cache. Without one, an output is only a file that exists,
so a cache that is full or was cleared fails nothing and replaces nothing.
"""

import ctypes
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

#: Part of every record's name, so records of another format are never read.
FORMAT = 1


def stamp(path: Path) -> str:
    """Changes whenever the file is replaced or written to, even if its date is then set back."""
    status = path.stat()
    return f"{os.path.realpath(path)} {status.st_size} {status.st_mtime_ns} {_change_time(path)}"


def _change_time(path: Path) -> int:
    if sys.platform == "win32":
        import msvcrt

        # Here st_ctime is the time of creation. FILE_BASIC_INFO has that of the last change, fourth.
        info = (ctypes.c_int64 * 5)()
        with path.open("rb") as file:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 0, info, ctypes.sizeof(info))
        return int(info[3])
    else:
        return path.stat().st_ctime_ns


class Journal:
    def __init__(self, settings: str) -> None:
        """`settings` names everything but the input that decides what an output is."""
        self._settings = settings
        self._folder = platformdirs.user_cache_path("rtshadow", appauthor=False) / "outputs"

    @contextmanager
    def begun(self, target: Path, draft: Path) -> Iterator[None]:
        """While the hidden file that will become `target` is written. Only a killed run leaves the record."""
        self._write(target, "begun", draft.name)
        try:
            yield
        finally:
            with suppress(OSError):
                self._record(target, "begun").unlink()

    def remove_draft(self, target: Path) -> None:
        """Remove the hidden file that another run began for `target`."""
        with suppress(OSError, ValueError, TypeError):
            target.with_name(self._read(target, "begun")).unlink()

    def finish(self, source: str, target: Path, outcome: dict[str, Any]) -> None:
        """`source` is the input's `stamp` from before it was read."""
        with suppress(OSError):
            self._write(target, "done", {"proof": self._proof(source, target), "outcome": outcome})

    def outcome(self, source: str, target: Path) -> dict[str, Any] | None:
        """What `finish` was given, if both files and the settings are as they were then."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            record = self._read(target, "done")
            if record["proof"] == self._proof(source, target):
                return dict(record["outcome"])
        return None

    def _proof(self, source: str, target: Path) -> str:
        return _digest(json.dumps([source, stamp(target), self._settings]))

    def _record(self, target: Path, state: str) -> Path:
        return self._folder / f"{_digest(os.path.realpath(target))}.{state}.v{FORMAT}.json"

    def _read(self, target: Path, state: str) -> Any:
        return json.loads(self._record(target, state).read_bytes())

    def _write(self, target: Path, state: str, contents: object) -> None:
        with suppress(OSError):  # A record that is cut short is no valid JSON, and so counts as none.
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._record(target, state).write_text(json.dumps(contents))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:32]
