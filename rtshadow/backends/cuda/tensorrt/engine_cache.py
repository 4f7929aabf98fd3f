"""Engines on disk. An entry is one file: a line with the format, the SHA-256 of the rest, and the engine."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from rtshadow.backends.cuda.tensorrt.builder import Builder, OnnxSource
from rtshadow.errors import DeviceError
from rtshadow.files import atomic_write

log = logging.getLogger(__name__)

FORMAT = 1
_HEADER = f"rtshadow engine {FORMAT}\n".encode()


def default_folder() -> Path:
    if folder := os.environ.get("RTSHADOW_ENGINES"):
        return Path(folder)
    from platformdirs import user_cache_path  # Only here, so that the GPU check runs without it.

    return user_cache_path("rtshadow", appauthor=False) / "engines"


def read(entry: Path) -> bytes | None:
    """What an entry holds, unless it is missing or damaged."""
    try:
        stored = entry.read_bytes()
    except OSError:
        return None
    payload = stored[len(_HEADER) + hashlib.sha256().digest_size :]
    return payload if stored == _with_header(payload) else None


def _with_header(payload: bytes) -> bytes:
    return _HEADER + hashlib.sha256(payload).digest() + payload


@contextmanager
def _locked(entry: Path) -> Iterator[None]:
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{entry}.lock"):
            yield
    except OSError as error:
        raise DeviceError(
            f"cannot write engines to {entry.parent} ({error.strerror})", "set RTSHADOW_ENGINES to a folder"
        ) from error


def _replace(entry: Path, payload: bytes) -> None:
    """Readers take no lock, so they must see the old file or the whole new one."""
    with atomic_write(entry) as draft:
        draft.write_bytes(_with_header(payload))


def write(entry: Path, payload: bytes) -> None:
    with _locked(entry):
        _replace(entry, payload)


class EngineCache:
    def __init__(self, builder: Builder, folder: Path | None = None) -> None:
        self.builder, self.folder = builder, folder or default_folder()

    def entry(self, source: OnnxSource) -> Path:
        key = hashlib.sha256(
            json.dumps([FORMAT, *self.builder.identity()]).encode() + source.onnx
        ).hexdigest()
        return (
            self.folder
            / f"{source.path.stem}-{self.builder.precision}-{self.builder.target}-{key[:24]}.engine"
        )

    def get(self, source: OnnxSource, load: Callable[[bytes], Any] = bytes) -> Any:
        """What `load` makes of the engine, built first if need be. `load` gives None for a stale one."""
        entry, name = self.entry(source), source.path.stem
        first = read(entry)
        if first and (loaded := load(first)) is not None:
            return loaded
        with _locked(entry):
            engine = read(entry)
            # Another process may have built it while this one waited for the lock.
            if engine is None or engine == first:
                if entry.exists():
                    log.warning(
                        "The engine for %s is %s; building it again", name, "stale" if first else "damaged"
                    )
                else:
                    log.info("Building the engine for %s, once only", name)
                engine = self.builder.build(source)
                _replace(entry, engine)
        if (loaded := load(engine)) is None:
            raise self.builder.failure(f"load the engine for {name}")
        return loaded
