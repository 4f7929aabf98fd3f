import io
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from rtshadow.media.video.reader import VideoFile
from tests.batch.video_files import FINE, as_hdr, clip, decoded, description, payloads, rgb

SUBTITLES = b"1\n00:00:00,000 --> 00:00:00,100\nHello\n\n"


@pytest.mark.parametrize(
    ("suffix", "codec", "pix_fmt", "tags"),
    [
        (".mp4", "libx264", "yuv420p", {}),
        (".mp4", "libx264", "yuv420p", {"colorspace": 6, "color_range": 2}),
        (".mp4", "libx265", "yuv420p10le", {"color_primaries": 1, "color_trc": 1}),
        (".mp4", "libsvtav1", "yuv420p", {}),
        (".mov", "libx265", "yuv420p", {"color_range": 2}),
        (".mov", "prores_ks", "yuv422p10le", {}),
        (".mkv", "libx264", "yuv444p", {"colorspace": 9}),
        (".mkv", "ffv1", "gbrp10le", {}),
        (".mkv", "ffv1", "yuv411p", {}),
        (".webm", "libvpx-vp9", "yuv420p", {"color_range": 2}),
        (".webm", "libsvtav1", "yuv420p10le", {}),
        (".avi", "libx264", "yuv420p", {}),
        (".avi", "libvpx-vp9", "yuv420p", {}),
        (".ts", "libx264", "yuv420p", {}),
    ],
)
def test_each_kind_loses_its_shadow_and_stays_its_kind(scene, tmp_path, suffix, codec, pix_fmt, tags):
    source = clip(tmp_path / f"in{suffix}", [scene.shadowed] * 4, codec, pix_fmt, **tags)
    target = scene.enhance(source)
    assert description(target) == description(source) and scene.notices == []
    before, after = decoded(source), decoded(target)
    assert len(after) == 4
    assert scene.error(scene.seen[0], scene.shadowed) < 4
    assert max(scene.error(rgb(frame)) for frame in after) < 8
    assert cv2.PSNR(rgb(after[3])[scene.outside], rgb(before[3])[scene.outside]) > 36


@pytest.mark.parametrize(
    ("suffix", "codec", "pix_fmt", "tags"),
    [
        (".mp4", "libx264", "yuv420p", {}),
        (".mp4", "libx264", "yuv420p", {"color_range": 2}),
        (".mov", "libx265", "yuv420p10le", {"colorspace": 9, "color_primaries": 9, "color_trc": 18}),
        (".mp4", "libsvtav1", "yuv420p", {}),
        (".webm", "libvpx-vp9", "yuv420p", {}),
    ],
)
def test_outside_the_head_the_encoder_gets_the_decoders_values(scene, tmp_path, suffix, codec, pix_fmt, tags):
    source = clip(tmp_path / f"in{suffix}", [scene.shadowed] * 3, codec, pix_fmt, **tags)
    for before, after in zip(decoded(source), decoded(scene.enhance(source, quality=100)), strict=True):
        for step, *planes in zip((1, 2, 2), before.planes, after.planes, strict=True):
            dtype, outside = "<u2" if "10" in pix_fmt else "u1", scene.outside[::step, ::step]
            old, new = (np.frombuffer(p, dtype).reshape(p.height, -1)[:, : p.width] for p in planes)
            assert np.array_equal(old[outside], new[outside]) and not np.array_equal(old, new)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
@pytest.mark.parametrize("times", [[0, 1001, 2002, 3003, 4004], [1001, 1500, 9000, 9700, 20011]])
def test_each_frame_keeps_its_time(scene, tmp_path, suffix, times):
    source = clip(tmp_path / f"in{suffix}", [scene.shadowed] * 5, times=times, sound="aac")
    target = scene.enhance(source)
    assert [frame.time for frame in decoded(target)] == [frame.time for frame in decoded(source)]
    assert scene.times[-5:] == [frame.time for frame in decoded(source)]
    with av.open(source) as before, av.open(target) as after:
        assert next(after.decode(audio=0)).time == next(before.decode(audio=0)).time
    assert decoded(target)[-1].duration > 0
    assert payloads(target, "audio") == payloads(source, "audio")


def test_avi_with_b_frames_keeps_its_order_and_rate(scene, tmp_path):
    pictures = [
        cv2.rectangle(scene.shadowed.copy(), (160, 0), (192, 32), (30 * n,) * 3, -1) for n in range(8)
    ]
    target = scene.enhance(clip(tmp_path / "in.avi", pictures, "mpeg4"))
    frames = decoded(target)
    assert [round(rgb(frame)[8, 180, 1] / 30) for frame in frames] == list(range(8))
    with av.open(target) as file:
        times = [packet.dts * packet.time_base for packet in file.demux() if packet.size]
    assert times == [Fraction(1001 * number, 30000) for number in range(8)]
    assert scene.notices == ["mpeg4 video becomes h264"]


def dressed(file, stream):
    file.metadata["title"] = "Grüße"
    file.set_chapters(
        [{"id": 1, "start": 0, "end": 100, "time_base": Fraction(1, 1000), "metadata": {"title": "One"}}]
    )
    file.add_attachment("font.ttf", "font/ttf", b"glyphs")
    file.add_attachment(
        "cover.png", "image/png", cv2.imencode(".png", np.zeros((8, 8), np.uint8))[1].tobytes()
    )
    with av.open(io.BytesIO(SUBTITLES), format="srt") as source:
        subtitles = file.add_stream_from_template(source.streams[0], opaque=True)
        subtitles.metadata["language"], subtitles.disposition = "deu", av.stream.Disposition.forced
        packet = next(source.demux())
        packet.stream = subtitles
    return [packet]


def test_subtitles_chapters_and_attachments_are_copied(scene, tmp_path):
    target = scene.enhance(clip(tmp_path / "in.mkv", [scene.shadowed] * 4, sound="flac", dress=dressed))
    assert payloads(target, "subtitles") == [b"Hello"] and scene.notices == []
    with av.open(target) as file:
        subtitles = file.streams.subtitles[0]
        assert (subtitles.language, subtitles.disposition.name) == ("deu", "forced")
        assert (file.metadata["title"], file.chapters()[0]["metadata"]["title"]) == ("Grüße", "One")
        assert file.streams.attachments[0].data == b"glyphs"
        assert file.streams.video[1].disposition.name == "attached_pic"


def test_a_title_that_is_not_utf8_keeps_its_bytes(scene, tmp_path):
    source = clip(
        tmp_path / "in.avi", [scene.shadowed] * 4, dress=lambda file, _: file.metadata.update(title="Gr??e")
    )
    title = "Grüße".encode("latin-1")
    source.write_bytes(source.read_bytes().replace(b"Gr??e", title))
    assert title in scene.enhance(source).read_bytes()


@pytest.mark.parametrize(
    ("suffix", "sound", "left_out"), [(".webm", "opus", 3), (".mov", "aac", 3), (".avi", "aac", 4)]
)
def test_another_container_gets_new_sound_and_names_the_rest(scene, tmp_path, suffix, sound, left_out):
    source = clip(
        tmp_path / "in.mkv", [scene.shadowed] * 4, sound="tta" if suffix != ".avi" else "alac", dress=dressed
    )
    target = scene.enhance(source, suffix)
    with av.open(target) as file:
        assert file.streams.audio[0].codec_context.codec.canonical_name == sound
        samples = np.hstack([frame.to_ndarray() for frame in file.decode(audio=0)])
        assert len(file.chapters()) == (suffix != ".avi")
    assert 9600 <= samples.shape[1] < 12000 and samples[:, 2000:8000].std() == pytest.approx(0.35, abs=0.03)
    assert sum("left out" in notice for notice in scene.notices) == left_out
    assert scene.error(rgb(decoded(target)[0])) < 8
    if suffix == ".mov":  # Whose chapters are also a track, and must not come out twice.
        with av.open(scene.enhance(target.rename(tmp_path / "again.mov"))) as file:
            assert (len(file.chapters()), len(file.streams), scene.notices) == (1, 3, [])


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
@pytest.mark.parametrize(
    ("turns", "mirror"), [(0, True), (1, False), (1, True), (2, False), (3, False), (3, True)]
)
def test_rotation_and_mirroring(scene, tmp_path, suffix, turns, mirror):
    stored = np.rot90(scene.shadowed[:, ::-1] if mirror else scene.shadowed, -turns).copy()
    source = clip(
        tmp_path / "in.mp4", [stored], dress=lambda _, stream: stream.set_display_rotation(90 * turns, mirror)
    )
    target = scene.enhance(source, suffix)
    assert scene.error(scene.seen[0], scene.shadowed) < 4
    with VideoFile(target) as video:
        assert scene.error(next(video.pictures())[1]) < 8
    with VideoFile(scene.enhance(source, suffix, compare=True)) as video:
        left, right = np.hsplit(next(video.pictures())[1], 2)
    assert scene.error(left, scene.shadowed) < 8 and scene.error(right) < 8


@pytest.mark.parametrize("suffix", [".webm", ".mp4", ".mov"])
def test_odd_sizes_are_kept(scene, tmp_path, suffix):
    source = clip(tmp_path / "in.webm", [scene.shadowed[:121, :161].copy()] * 2, "libvpx-vp9")
    picture = rgb(decoded(scene.enhance(source, suffix))[1])
    assert picture.shape == (121, 161, 3) and cv2.PSNR(picture, scene.clean[:121, :161]) > 31
    assert decoded(scene.enhance(source, suffix, compare=True))[0].width == 322


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".avi"])
def test_the_picture_keeps_its_shape(scene, tmp_path, suffix):
    source = clip(tmp_path / "in.mp4", [scene.shadowed], sample_aspect_ratio=Fraction(4, 3))
    with av.open(scene.enhance(source, suffix)) as file:
        stream = file.streams.video[0]
        codec = stream.codec_context
        assert codec.width * (stream.sample_aspect_ratio or 1) / codec.height == pytest.approx(16 / 9)


def test_transparent_webm_stays_transparent(scene, tmp_path):
    source = tmp_path / "in.webm"
    with av.open(source, "w") as file:
        stream = file.add_stream(
            "libvpx-vp9", 30, FINE["libvpx-vp9"], width=192, height=144, pix_fmt="yuva420p"
        )
        rgba = np.dstack([scene.shadowed, np.uint8(255) * ~scene.outside])
        file.mux(stream.encode(av.VideoFrame.from_ndarray(rgba, "rgba")) + stream.encode())
    with VideoFile(scene.enhance(source)) as video:
        assert np.abs(rgb(video.first, "rgba")[..., 3] - rgba[..., 3].astype(int)).mean() < 1


@pytest.mark.parametrize("transfer", [16, 18])
@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_hdr_stays_hdr_and_loses_its_shadow(scene, tmp_path, transfer, suffix):
    master = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    options = {"x265-params": f"log-level=none:{master}:max-cll=900,300"}
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer, "options": options}
    source = clip(
        tmp_path / "in.mp4", [as_hdr(scene.shadowed, transfer)] * 2, "libx265", "yuv420p10le", **tags
    )
    target = scene.enhance(source, suffix)
    assert description(target)[2:] == description(source)[2:]
    assert scene.error(scene.seen[0], scene.shadowed) < 6
    clean = as_hdr(scene.clean, transfer) / 257
    before, after = (scene.error(rgb(decoded(path)[0], "rgb48le") / 257, clean) for path in (source, target))
    assert after < before / 6
    side_data = decoded(target)[0].side_data
    assert struct.unpack_from("2I", side_data["CONTENT_LIGHT_LEVEL"]) == (900, 300)
    mastering = np.frombuffer(side_data["MASTERING_DISPLAY_METADATA"], np.int32, 20)
    expected = [0.68, 0.32, 0.265, 0.69, 0.15, 0.06, 0.3127, 0.329, 0.005, 1000]
    assert mastering[::2] / mastering[1::2] == pytest.approx(expected, abs=1e-4)


def test_tracking_resets_at_a_cut_and_not_in_a_pan(scene, tmp_path):
    pan = [np.roll(scene.shadowed, 3 * number, axis=1) for number in range(8)]
    scene.enhance(clip(tmp_path / "in.mp4", pan + [scene.shadowed[::-1].copy()] * 3), ".mkv")
    assert scene.resets == [0, 8]


def test_frames_that_change_size_are_all_kept(scene, tmp_path):
    large = clip(tmp_path / "large.webm", [cv2.resize(scene.shadowed, (384, 288))] * 2, "libvpx-vp9")

    def large_frames_after(_, stream):
        packets = [av.Packet(data) for data in payloads(large, "video")]
        for number, packet in enumerate(packets, 2):
            packet.stream, packet.time_base, packet.pts, packet.dts = stream, Fraction(1, 30), number, number
        return packets

    source = clip(tmp_path / "in.webm", [scene.shadowed] * 2, "libvpx-vp9", dress=large_frames_after)
    assert [frame.width for frame in decoded(scene.enhance(source))] == [384] * 4
    assert "change size" in scene.notices[0]


def test_quality_sets_the_size(scene, tmp_path):
    source = clip(tmp_path / "in.mp4", [scene.shadowed] * 2)
    low, usual, high = (scene.enhance(source, quality=quality).stat().st_size for quality in (50, None, 100))
    assert low < usual < high


def test_a_video_with_no_face_is_copied(scene, tmp_path):
    scene.has_face = False
    source = clip(tmp_path / "in.mp4", [scene.shadowed] * 3)
    assert scene.enhance(source).read_bytes() == source.read_bytes() and len(scene.seen) == 3


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi", ".ts"])
@pytest.mark.parametrize("has_face", [True, False])
def test_a_truncated_video_fails_wherever_it_is_cut(scene, tmp_path, suffix, has_face):
    scene.has_face = has_face
    source = clip(tmp_path / f"in{suffix}", [np.roll(scene.shadowed, n, axis=0) for n in range(12)])
    data = source.read_bytes()
    with av.open(source) as file:
        boundary = [packet.pos for packet in file.demux() if packet.size][8]
    # A transport stream has no length, so one that ends between two frames is a whole, shorter one.
    for size in (len(data) // 2 + 1, len(data) - 9, boundary + (suffix == ".ts")):
        source.write_bytes(data[:size])
        (result,) = scene.run(source)
        assert "truncated" in result.failure
        assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_an_unfinished_download_padded_with_zeros_fails(scene, tmp_path, suffix):
    source = clip(tmp_path / f"in{suffix}", [np.roll(scene.shadowed, n, axis=0) for n in range(45)])
    data = source.read_bytes()
    with av.open(source) as file:
        boundary = [packet.pos for packet in file.demux() if packet.size][15]
    source.write_bytes(data[: boundary - 8].ljust(len(data), b"\0"))
    (result,) = scene.run(source)
    assert "truncated" in result.failure
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_bytes_after_the_end_are_no_truncation(scene, tmp_path, suffix):
    source = clip(tmp_path / f"in{suffix}", [scene.shadowed] * 3)
    source.write_bytes(source.read_bytes() + b"MadeWithSomeApp")
    assert len(decoded(scene.enhance(source))) == 3
