"""Folders of pictures, prepared once into an array of records that is cached."""

import hashlib
import logging
import os
import re
import zlib
from collections.abc import Callable, Sequence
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
from rtshadow.files import atomic_write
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
    folders: Sequence[Path],
    cache: Path,
    preparer: Callable[[], Callable[[Path], Array | None]],
) -> Array:
    """One record for each picture under `folders`, but for those of which the preparer returns None."""
    found = [(path, folder) for folder in folders for path in pictures(folder)]
    files = [path for path, _ in found]
    listing = [(str(path.relative_to(folder)), *stamp(path)) for path, folder in found]
    key = hashlib.sha256(repr((version, listing)).encode()).hexdigest()[:16]

    def prepare_all() -> Array:
        kept = [record for record in in_threads(preparer(), files, name) if record is not None]
        if not kept:
            raise InputError(f"no face in any picture in {', '.join(map(str, folders))}")
        return np.stack(kept)

    loaded = cached(cache / f"{name}-{key}.npy", prepare_all)
    log.info("%d of %d pictures were unreadable or showed no face", len(files) - len(loaded), len(files))
    return loaded


def cached(path: Path, make: Callable[[], Array]) -> Array:
    """The array in a file, mapped into memory. If the file is missing, `make` gives its contents."""
    if not path.exists():
        array = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as draft:
            np.save(draft, array)
    return np.load(path, mmap_mode="c")


def in_threads[T, R](work: Callable[[T], R], items: Sequence[T], name: str) -> list[R]:
    """The result for each item, worked out on all cores behind a progress bar."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(track(pool.map(work, items), name, len(items), console=Console(stderr=True)))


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
