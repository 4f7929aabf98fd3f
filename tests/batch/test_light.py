"""`brighten` and `warmth` through `rtshadow enhance`, with the real enhancer."""

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from rtshadow.cli import app
from tests.batch.video_files import as_hdr, clip, decoded, rgb

FACE, CHEST, WALL = np.s_[90:160, 195:255], np.s_[270:330, 120:280], np.s_[:140, 340:]


def enhance(source, *flags):
    target = source.with_stem("out")
    done = CliRunner().invoke(app, ["enhance", str(source), "-o", str(target), "--device", "cpu", *flags])
    assert done.exit_code == 0, done.output
    return target


def test_a_deep_photo_is_lit_with_the_other_knobs_at_0_and_shown_in_the_report(portrait, tmp_path):
    before = portrait[..., ::-1] * np.uint16(131)
    cv2.imwrite(str(tmp_path / "in.png"), before)
    flags = f"--remove 0 --soften 0 --fill 0 --brighten 1 --warmth -1 --report {tmp_path / 'report.html'}"
    after = cv2.imread(str(enhance(tmp_path / "in.png", *flags.split())), cv2.IMREAD_UNCHANGED)
    blue, _, red = after[FACE].mean((0, 1)) / before[FACE].mean((0, 1))
    assert blue > red + 0.15 > 1.25 and len(np.unique(after[FACE])) > 2000
    assert np.array_equal(after[WALL], before[WALL])
    assert (tmp_path / "report.html").read_text().count("data:image/jpeg") == 2


@pytest.mark.parametrize("transfer", [None, 18], ids=["sdr", "hlg"])
def test_a_video_is_lit(portrait, tmp_path, transfer):
    dim = portrait[:352, :416] // 2
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer} if transfer else {}
    frames = [as_hdr(dim, transfer) if transfer else dim] * 3
    source = clip(tmp_path / "in.mkv", frames, "ffv1", "yuv420p10le" if transfer else "yuv420p", **tags)
    target = enhance(source, "--brighten", "1.5", "--quality", "100")
    before, after = (rgb(decoded(path)[-1], "rgb48le") for path in (source, target))
    assert min(after[part].mean() / before[part].mean() for part in (FACE, CHEST)) > 1.3
    assert np.array_equal(after[WALL], before[WALL])
