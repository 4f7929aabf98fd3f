"""Files as devices and other programs save them."""

import re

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
from tests.batch.witnesses import needs_tools, probe, read_tags
from tests.pictures import psnr

FOLDERS = "androidx-media", "exif-orientation-examples", "golang-image", "pillow", "pillow_heif", "pngsuite"
#: ExifTool's groups and tags that only say how the pixels are stored, and so change with the encoder.
ENCODING = re.compile(
    r"(IFD1|Adobe):.*|.*:(.*Thumbnail.*|CompressorName|HandlerDescription|VideoFieldOrder|VideoScanType"
    r"|FillOrder|Tile.*|SampleFormat|Transparency|Rotation|Display(Width|Height)|.*Dimensions|TrackDefault)"
    r"|File:(.*Mask|ColorSpace|RenderingIntent)|.*:(MetaImageSize|HandlerVendorID|Encoder)"
    r"|ExifTool:Warning|Matroska:(MajorBrand|MinorVersion|CompatibleBrands|Duration)"
)
#: ExifTool's tags that the samples lose, and the words in the notice that must then name them.
NAMED = {
    "SignificantBits": "sBIT",
    "BackgroundColor": "bKGD",
    r"Track\d:(Gen|Meta|ContentDescribes|Warning|SampleTime|SampleDuration)": "data track",
    "Ambient": "ambient_viewing_environment",
}

pytestmark = needs_tools


@pytest.fixture
def rewrite(scene, tmp_path):
    """Few samples show a face. This makes each go through its encoder, by darkening one corner a little."""

    def darken(picture):
        box = Box(4, 4, 8)
        return [Correction(box, np.full((6, 8, 8), -0.01, np.float32), box.rect(picture.shape))]

    scene.analyse_still = darken

    done = []

    def run(source):
        batch = Batch(make_plan([source], str(tmp_path)), lambda **_: scene)
        batch.run()
        done.append((source, tmp_path / source.name, batch.results[0]))
        return batch.results[0], tmp_path / source.name

    def assert_no_unnamed_loss():
        written = [entry for entry in done if not entry[2].failure]
        tags = read_tags(*(path for *paths, _ in written for path in paths))
        for (source, _, result), before, after in zip(written, tags[::2], tags[1::2], strict=True):
            arrived = {name.partition(":")[2] for name in after}
            named = [tag for tag, words in NAMED.items() if words in " ".join(result.notices)]
            lost = [name for name in before if name.partition(":")[2] not in arrived]
            lost = [name for name in lost if not ENCODING.fullmatch(name)]
            assert [name for name in lost if not any(re.search(tag, name) for tag in named)] == [], source

    run.assert_no_unnamed_loss = assert_no_unnamed_loss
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
    rewrite.assert_no_unnamed_loss()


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
        old, new = (
            [(s["codec_type"], s["disposition"]["forced"]) for s in probe(path)["streams"]]
            for path in (source, target)
        )
        assert new == [track for track in old if track[0] != "data"], source
        assert sum("data track" in notice for notice in result.notices) == len(old) - len(new), source
        assert not any("tags" in notice for notice in result.notices), source
    rewrite.assert_no_unnamed_loss()
