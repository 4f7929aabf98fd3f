"""The summary and the page show what happened to each file."""

import io
import os
import re
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

from rtshadow.batch.plan import make_plan
from rtshadow.batch.report import summary
from rtshadow.batch.report_page import write_report
from tests.batch.photo_files import saved
from tests.batch.video_files import clip


def page(tmp_path, results):
    write_report(tmp_path / "report.html", make_plan([r.source for r in results], None), results, idle=False)
    return (tmp_path / "report.html").read_text("utf-8")


def test_a_photo_whose_faces_need_nothing_is_copied(scene, tmp_path):
    scene.shade = np.maximum(scene.shade, np.float32(0.995))
    source = saved(tmp_path / "in.jpg", scene.clean)
    lines = summary(make_plan([source], None), scene.run(source))
    assert lines[0] == f"{source}: its faces need nothing, left unchanged"
    assert (tmp_path / "in.enhanced.jpg").read_bytes() == source.read_bytes()


def test_the_page_shows_the_most_changed_face_first(scene, tmp_path):
    inputs = [
        saved(tmp_path / "dim.png", scene.shadowed // 2),
        clip(tmp_path / "lit.mp4", [scene.shadowed] * 9),
    ]
    text = page(tmp_path, scene.run(*inputs, report=True))
    assert text.index("lit.mp4") < text.index("dim.png")
    pictures = [Image.open(io.BytesIO(b64decode(data))) for data in re.findall(r'base64,([^"]*)', text)]
    x0, y0, x1, y1 = scene.box.rect(scene.clean.shape)
    expected = (scene.shadowed, scene.clean, scene.shadowed // 2, scene.clean // 2)
    for picture, whole in zip(pictures, expected, strict=True):
        assert np.abs(np.asarray(picture, float) - whole[y0:y1, x0:x1]).mean() < 4.5
    assert re.findall(r'(?:src|href)="(?!data:)', text) == []


@pytest.mark.skipif(os.name == "nt", reason="needs < and > in a file's name")
def test_the_page_lists_the_other_files_and_their_names_stay_text(scene, tmp_path):
    scene.has_face = False
    source = saved(tmp_path / "<script>&\udcff.jpg", scene.shadowed, comment="hello")
    results = scene.run(source, output=tmp_path / "out.png", report=True) + scene.run(tmp_path / "<i>.png")
    text = page(tmp_path, results)
    assert "<script" not in text and "<i>" not in text and text.count("&lt;script&gt;&amp;\\udcff.jpg") == 2
    assert all(words in text for words in ("no face found", "the comment is left out", "no such file"))
