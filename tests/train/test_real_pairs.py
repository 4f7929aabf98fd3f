"""From a tripod video to a folder of pairs, and from that to training and to the benchmark."""

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import rtshadow
from benchmarks.quality import pairs as benchmark
from benchmarks.quality.pictures import psnr, read
from benchmarks.quality.shadows import band
from rtshadow.pipeline.geometry import Box
from train import capture
from train.data import pair_folder, photos

FACE = Box(225, 125, 100)


def film(path, portrait, offsets):
    """A head that sways by a few pixels, under a band of shade at each offset that is not None."""
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 4, {"crf": "12"}, width=512, height=512)
        for index, offset in enumerate(offsets):
            picture = portrait if offset is None else band(portrait, FACE, offset)
            sway = cv2.getRotationMatrix2D((225, 300), 0.3 * index, 1)
            file.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(
                        cv2.warpAffine(picture, sway, (512, 512), None, cv2.INTER_CUBIC)
                    )
                )
            )
        file.mux(stream.encode())
    return path


@pytest.fixture
def folder(tmp_path, portrait):
    video = film(tmp_path / "sitting.mp4", portrait, [None, None, -0.25, -0.1, 0.1, 0.25])
    capture.main(video, tmp_path / "pairs", "Zoë, left")
    return tmp_path / "pairs"


def test_each_shadowed_frame_gets_a_lit_one_that_fits(folder):
    pairs = pair_folder.listing(folder)
    assert [pair.subject for pair in pairs] == ["Zoë, left"] * 4
    first = read(pairs[0].clean)[100:290, 100:290]
    for pair in pairs[1:]:
        shadow, clean = (read(path)[100:290, 100:290] for path in pair[:2])
        lit = (
            cv2.erode(
                (cv2.blur(cv2.subtract(clean, shadow), (15, 15)).max(-1) < 12).astype("u1"), np.ones((15, 15))
            )
            > 0
        )
        assert 0.2 < lit.mean() < 0.8
        assert psnr(shadow[lit], clean[lit]) > max(33, psnr(shadow[lit], first[lit]) + 3)


def test_a_second_video_adds_to_the_folder_and_nothing_is_replaced(folder, portrait, tmp_path):
    with pytest.raises(rtshadow.Error, match="already holds"):
        capture.main(tmp_path / "sitting.mp4", folder)
    capture.main(film(tmp_path / "other.mp4", portrait, [None, None, 0]), folder)
    assert sorted(pair.subject for pair in pair_folder.listing(folder)) == ["Zoë, left"] * 4 + ["other"]


def test_a_video_that_gives_no_pairs_says_why(tmp_path, portrait):
    for picture, cause in ((portrait, "with a shadow"), (portrait * 0, "no face")):
        with pytest.raises(rtshadow.Error, match=cause):
            capture.main(film(tmp_path / "in.mp4", picture, [None] * 3), tmp_path / "pairs")
    assert not (tmp_path / "pairs").exists()


def test_the_benchmark_and_the_trainer_read_the_folder(folder, tmp_path, train):
    (folder / pair_folder.INDEX).unlink()
    everyone = benchmark.measure(folder, "live", tmp_path)["By person"][-1]
    assert everyone["pairs"] == "4" and everyone["gain"] > 3
    saved = train(tmp_path / "run", folder=folder, synthesis="pairs", size=64, steps=60, batch=4)
    assert saved.settings.portraits == 4 and saved.figures["gain_db"] > 0.5


def test_a_folder_that_is_not_paired_names_the_file(folder, tmp_path):
    pair = pair_folder.listing(folder)[0]
    Image.open(pair.shadow).resize((100, 100)).save(pair.shadow)
    with pytest.raises(rtshadow.Error, match="differ in size"):
        photos.load_pairs([folder], tmp_path)
    pair.clean.unlink()
    with pytest.raises(rtshadow.Error, match=r"0000\.png has no partner"):
        pair_folder.listing(folder)
