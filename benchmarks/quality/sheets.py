"""Contact sheets with a caption on each case, and the pictures at their own size."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rtshadow.face.mesh import Face
from rtshadow.pipeline.geometry import Array

#: In pixels: the longest side of a sheet, the height of a caption, and the gap between two cases.
_SIDE, _CAPTION, _GAP = 2000, 18, 4


class Case(NamedTuple):
    """One measurement, and the pictures that show it: the input first, then the result."""

    name: str
    figure: float
    #: H×W×3 uint8, all of one height.
    pictures: list[Array]


def head(picture: Array, face: Face) -> Array:
    """A copy of the part of a picture that holds the whole head."""
    x0, y0, x1, y1 = face.head(1.9).rect(picture.shape)
    return picture[y0:y1, x0:x1].copy()


def worst_sheet(cases: Iterable[Case], unit: str, path: Path, lowest: bool = False) -> None:
    """One sheet of as many cases as fit, from the highest figure down, or from the `lowest` up."""
    ordered = sorted(cases, key=lambda case: case.figure, reverse=not lowest)
    if ordered:
        _save(next(_pages(_cell(case, unit) for case in ordered)), path)


def every_sheet(cases: list[Case], unit: str, path: Path, per_sheet: int = 18) -> int:
    """All the cases in their order, on sheets NAME-1.png, NAME-2.png and so on. Returns how many sheets."""
    for old in path.parent.glob(f"{path.stem}-[0-9]*{path.suffix}"):
        old.unlink()
    cells = [_cell(case, unit) for case in cases]
    pages = [page for start in range(0, len(cells), per_sheet) for page in _pages(cells[start:][:per_sheet])]
    for number, page in enumerate(pages, 1):
        _save(page, path.with_stem(f"{path.stem}-{number}"))
    return len(pages)


def _cell(case: Case, unit: str) -> Image.Image:
    """The pictures side by side under their caption. They shrink only if they would not fit on a sheet."""
    pictures = Image.fromarray(np.hstack(case.pictures))
    pictures.thumbnail((_SIDE - _GAP, _SIDE - _CAPTION))
    cell = Image.new("RGB", (pictures.width + _GAP, pictures.height + _CAPTION))
    cell.paste(pictures, (0, _CAPTION))
    caption = f"{case.name}: {case.figure:.2f} {unit}"
    ImageDraw.Draw(cell).text((2, 1), caption, "white", ImageFont.load_default(_CAPTION - 4))
    return cell


def _pages(cells: Iterable[Image.Image]) -> Iterator[Image.Image]:
    """The cells in rows, as words fill a page. There must be at least one."""
    page, x, y, right, bottom = Image.new("RGB", (_SIDE, _SIDE)), 0, 0, 0, 0
    for cell in cells:
        if x + cell.width > _SIDE:
            x, y = 0, bottom
        if y + cell.height > _SIDE:
            yield page.crop((0, 0, right, bottom))
            page, x, y, right, bottom = Image.new("RGB", (_SIDE, _SIDE)), 0, 0, 0, 0
        page.paste(cell, (x, y))
        x += cell.width
        right, bottom = max(right, x), max(bottom, y + cell.height)
    yield page.crop((0, 0, right, bottom))


def _save(page: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    page.save(path, compress_level=1)
