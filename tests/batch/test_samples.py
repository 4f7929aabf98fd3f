"""Files as devices and other programs save them."""

import av
import numpy as np
import pytest

from rtshadow.batch.plan import make_plan
from rtshadow.batch.run import Batch
from rtshadow.correction import Correction
from rtshadow.media.photo.formats import identify
from rtshadow.media.photo.page import PagePicture
from rtshadow.media.video.reader import VideoFile
from rtshadow.pipeline.geometry import Box
from tests.pictures import psnr

FOLDERS = "androidx-media", "exif-orientation-examples", "golang-image", "pillow", "pillow_heif", "pngsuite"


@pytest.fixture
def rewrite(scene, tmp_path):
    """Few samples show a face. This makes each go through its encoder, by darkening one corner a little."""

    def darken(picture):
        box = Box(4, 4, 8)
        return [Correction(box, np.full((6, 8, 8), -0.01, np.float32), box.rect(picture.shape))]

    scene.analyse_still = darken

    def run(source):
        batch = Batch(make_plan([source], str(tmp_path)), lambda **_: scene)
        batch.run()
        return batch.results[0], tmp_path / source.name

    return run


def samples(folder, photos):
    files = (path for path in sorted(folder.iterdir()) if path.suffix not in ("", ".md"))
    return [path for path in files if bool(identify(path, path.read_bytes()[:64])) == photos]


def read(path):
    data = path.read_bytes()
    kind = identify(path, data[:64])
    return kind, kind.read(data)


def other_tracks(path):
    with av.open(path) as file:
        packets = [p for p in file.demux() if p.size and p.stream.type in ("audio", "subtitle")]
        packets.sort(key=lambda packet: packet.stream.type)
        return [float(p.pts * p.time_base) for p in packets], [bytes(p) for p in packets]


def timeline(photo):
    """The number of the page that shows at each 10 ms, as encoders merge repeated frames."""
    ticks = [round(page.duration / 10) if photo.animated else 1 for page in photo.pages]
    return np.repeat(np.arange(len(ticks)), ticks)


@pytest.mark.parametrize("folder", FOLDERS)
def test_photos(data, rewrite, folder):
    for source in samples(data / "formats" / folder, photos=True):
        result, target = rewrite(source)
        assert (result.failure, result.changed) == (None, True), source
        (old_kind, old), (new_kind, new) = read(source), read(target)
        assert (new_kind, new.plays, new.primary) == (old_kind, old.plays, old.primary), source
        assert len(new.pages) == len(old.pages) or "merged" in result.notices[0], source
        for numbers in set(zip(timeline(old), timeline(new), strict=True)):
            before, after = old.pages[numbers[0]], new.pages[numbers[1]]
            for name in ("bits", "colours", "orientation", "icc", "xmp"):
                assert getattr(after, name) == getattr(before, name), (source, name)
            assert bool(after.exif) == bool(before.exif), source
            visible = before.orientation.upright(before.pixels[..., -1] > 0) if before.alpha else np.s_[:]
            assert psnr(*(PagePicture(page)[:, :][visible] for page in (before, after))) > 30, source
            if before.alpha and before.pixels[..., -1].min() == 0:
                assert psnr(before.pixels[..., -1], after.pixels[..., -1]) > 40, source


def test_videos(data, rewrite):
    for source in samples(data / "formats" / "androidx-media", photos=False):
        result, target = rewrite(source)
        if source.name == "sample_audio_only.mp4":
            assert result.failure == "audio only, no video"
            continue
        assert (result.failure, result.changed) == (None, True), source
        with VideoFile(source) as old, VideoFile(target) as new:
            assert (new.muxer, new.display_matrix) == (old.muxer, old.display_matrix), source
            for before, after in zip(old.frames(), new.frames(), strict=True):
                for name in ("time", "width", "height", "colorspace", "color_trc", "color_primaries"):
                    assert getattr(after, name) == getattr(before, name), (source, name)
                assert (after.color_range == 2) == (before.color_range == 2), source
        (old_times, old_packets), (new_times, new_packets) = other_tracks(source), other_tracks(target)
        assert new_packets == old_packets and new_times == pytest.approx(old_times, abs=1e-3), source
