"""Folders of pictures, prepared once into an array of records that is cached."""

import hashlib
import logging
import os
import re
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from rich.console import Console
from rich.progress import track

from rtshadow.cores import cores
from rtshadow.errors import InputError
from rtshadow.face.finder import Finder, still_passes
from rtshadow.face.mesh import Face
from rtshadow.pipeline.geometry import Array

log = logging.getLogger(__name__)

_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".heif"}


def pictures(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES and path.is_file())
    if not files:
        raise InputError(f"no pictures in {folder}")
    return files


def stamp(path: Path) -> tuple[int, int]:
    """Changes when the file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def records(
    name: str,
    version: object,
    folder: Path,
    cache: Path,
    preparer: Callable[[], Callable[[Path], Array | None]],
) -> Array:
    """One record for each picture under `folder`, but for those of which the preparer returns None."""
    files = pictures(folder)
    listing = [(str(path.relative_to(folder)), *stamp(path)) for path in files]
    stored = cache / f"{name}-{hashlib.sha256(repr((version, listing)).encode()).hexdigest()[:16]}.npy"
    if not stored.exists():
        with ThreadPoolExecutor(cores()) as pool:
            results = track(pool.map(preparer(), files), name, len(files), console=Console(stderr=True))
            kept = [record for record in results if record is not None]
        if not kept:
            raise InputError(f"no face in any picture in {folder}")
        cache.mkdir(parents=True, exist_ok=True)
        np.save(partial := stored.with_suffix(f".{os.getpid()}.npy"), np.stack(kept))
        partial.replace(stored)
    loaded = np.load(stored, mmap_mode="c")
    log.info("%d of %d pictures were unreadable or showed no face", len(files) - len(loaded), len(files))
    return loaded


def read(path: Path) -> Array | None:
    """Upright 8-bit RGB, or None for a file that is not a picture."""
    bgr = cv2.imread(str(path))
    return None if bgr is None else bgr[..., ::-1]


def largest_face(finder: Finder, picture: Array | None) -> Face | None:
    faces = [] if picture is None else finder.find(picture, still_passes(picture.shape))
    return faces[0] if faces else None


def held_out(path: Path) -> bool:
    """One person in twenty validates. Files named NNN_anything in one folder show the same person."""
    person = re.sub(r"^(\d+)_.*", r"\1", path.stem)
    return zlib.crc32(os.fsencode(f"{path.parent.name}/{person}")) % 20 == 0
