"""Reading, measuring and laying out pictures for the quality benchmarks."""

import json
from pathlib import Path

import cv2
import numpy as np
import rich
import rich.table
from PIL import Image, ImageOps
from rich.markup import escape

from rtshadow.enhancer import Enhancer
from rtshadow.face.mesh import Face
from rtshadow.pipeline.geometry import Array

#: The knobs for measuring the foreign stage alone.
REMOVE_ONLY = {"remove": 1.0, "soften": 0.0, "fill": 0.0, "brighten": 0.0}
#: A table: its rows, each with the same columns.
Table = list[dict[str, str | float]]


def read(path: Path) -> Array:
    return np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))


def still(enhancer: Enhancer, rgb: Array) -> Array:
    """As `rtshadow.enhance`, but the faces stay in `enhancer.last_faces`."""
    out = rgb.copy()
    for correction in enhancer.analyse_still(rgb):
        correction.apply(out)
    return out


def psnr(one: Array, other: Array) -> float:
    """In dB between 8-bit values, and at most 80."""
    return float(10 * np.log10(255**2 / max(np.mean((one.astype(float) - other) ** 2), 255**2 / 1e8)))


def lab(rgb: Array) -> Array:
    return cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def resized(image: Array, shape: tuple[int, ...], interpolation: int = cv2.INTER_AREA) -> Array:
    """The image at the height and width of `shape`."""
    return cv2.resize(image, (shape[1], shape[0]), interpolation=interpolation)


def inside(face: Face, shape: tuple[int, ...]) -> Array:
    """The mask of the landmarks' convex hull."""
    hull = cv2.convexHull(face.landmarks[:, :2].astype(np.int32))
    return cv2.fillConvexPoly(np.zeros(shape[:2], np.uint8), hull, (1,)).astype(bool)


def sheet(groups: list[list[Array]], across: int, path: Path, side: int = 256) -> None:
    """Each group side by side, `across` groups to a row."""
    cells = [np.hstack([resized(p, (side, side)) for p in group]) for group in groups]
    cells += [np.zeros_like(cells[0])] * (-len(cells) % across)
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [np.hstack(cells[start : start + across]) for start in range(0, len(cells), across)]
    Image.fromarray(np.vstack(rows)).save(path, quality=93)


def report(tables: dict[str, Table], path: Path) -> None:
    """Print the tables, and write them as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(tables, indent=1, default=float))
    for title, rows in tables.items():
        table = rich.table.Table(*rows[0], title=title, box=None, title_justify="left")
        for row in rows:
            table.add_row(*map(_text, row.values()))
        rich.print(table, "")


def _text(value: str | float) -> str:
    return escape(str(value)) if isinstance(value, str | int) else f"{value:.{3 if abs(value) < 1 else 2}f}"
