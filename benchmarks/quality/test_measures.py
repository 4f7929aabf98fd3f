"""The measures, on pictures whose answer is known."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.quality import measures
from benchmarks.quality.sheets import Case, every_sheet
from benchmarks.quality.targets import target
from rtshadow.pipeline.geometry import Array
from train.data import parts


def halves(top: int, bottom: int, side: int = 224) -> Array:
    """A grey picture with one level in each half."""
    picture = np.full((side, side, 3), bottom, np.uint8)
    picture[: side // 2] = top
    return picture


@pytest.mark.parametrize("side", [224, 448])
def test_harm_is_the_area_that_moves_off_the_face(side: int) -> None:
    labels = halves(parts.HAT, parts.FACE, 128)[..., 0]
    source = halves(40, 120, side)
    # The hat's 64 rows lose two to the erosion.
    assert measures.harm(source, halves(120, 120, side), labels) == pytest.approx(100 * 62 / 128, abs=0.3)
    assert measures.harm(source, halves(45, 120, side), labels) == 0
    assert measures.harm(source, halves(40, 160, side), labels) == 0
    assert measures.harm(source, halves(120, 120, side), halves(parts.UNSURE, parts.FACE, 128)[..., 0]) == 0


def test_step_removed_runs_from_none_to_all() -> None:
    labels, source = np.full((128, 128), parts.FACE, np.uint8), halves(60, 180)
    assert measures.step_removed(source, source, labels) == 0
    assert measures.step_removed(source, halves(180, 180), labels) == pytest.approx(100, abs=0.1)
    # L* + 16 is 41.3, 60.8 and 89.3 at the levels 60, 106 and 180.
    assert measures.step_removed(source, halves(106, 180), labels) == pytest.approx(50, abs=1)


def test_swing_shows_a_result_that_depends_on_the_exposure() -> None:
    source, face = halves(100, 100), np.ones((224, 224), bool)

    def touchy(picture: Array) -> Array:
        return picture + 25 if picture.mean() < 100 else picture

    assert measures.swing(source, source, face, np.copy).range == 0
    assert measures.swing(source, source, face, touchy).range == pytest.approx(10, abs=0.5)


def test_colour_is_that_of_the_worst_pixel() -> None:
    picture = halves(10, 250)
    assert measures.colour(picture) == 0
    picture[3, 4] = (10, 7, 32)
    assert measures.colour(picture) == 25


def test_a_target_includes_its_ends_and_needs_a_figure() -> None:
    met = [target("", figure, 35, 55)["met"] for figure in (34.9, 35, 55, 55.1, np.nan)]
    assert met == ["NO", "yes", "yes", "NO", "NO"]


def test_sheets_hold_every_case_at_its_own_size(tmp_path: Path) -> None:
    red = np.full((600, 400, 3), (255, 0, 0), np.uint8)
    assert every_sheet([Case("red", 1, [red, red])] * 7, "dB", tmp_path / "sheet.png") == 2
    sheets = [np.asarray(Image.open(path)) for path in tmp_path.iterdir()]
    assert max(max(sheet.shape) for sheet in sheets) <= 2000
    assert sum((sheet == (255, 0, 0)).all(2).sum() for sheet in sheets) == 14 * 600 * 400
