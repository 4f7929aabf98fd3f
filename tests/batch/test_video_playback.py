"""What a player shows and plays of the input is what it shows and plays of the output."""

import os
import struct
import sys

import av
import numpy as np
import pytest

from rtshadow.media.video import boxes
from tests.batch.video_files import decoded, rgb
from tests.batch.witnesses import PICTURE, TONE, ffmpeg, needs_tools, probe, read_tags, set_tags, sound

pytestmark = needs_tools
H264 = "-preset ultrafast -pix_fmt yuv420p"


def rewritten(data, change):
    """An MP4 whose index comes last, with `change(kind, body)` applied to each box of that index."""
    parents = (b"moov", b"trak", b"edts", b"mdia", b"minf", b"stbl")
    children = boxes.parse(data)
    return boxes.pack([(k, rewritten(b, change) if k in parents else change(k, b)) for k, b in children])


@pytest.fixture(scope="module")
def trimmed(tmp_path_factory):
    """One second of silence, after a loud second that an edit list hides."""
    folder = tmp_path_factory.mktemp("trimmed")
    whole = ffmpeg(f"{PICTURE} {TONE} -t 2 -af volume=0:enable='gte(t,0.9)' {H264}", folder / "whole.mp4")
    return ffmpeg("-c copy", folder / "in.mp4", whole, before="-ss 1")


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".ts", ".webm", ".mov"])
def test_sound_that_was_trimmed_off_is_not_in_the_output(scene, trimmed, suffix):
    assert np.abs(sound(trimmed, "-ignore_editlist", "1")).max() > 0.1
    target = scene.enhance(trimmed, suffix)
    samples = sound(target, *["-ignore_editlist", "1"] * (suffix == ".mov"))
    assert np.abs(samples).max() < 1e-3 and len(samples) == pytest.approx(48000, abs=3000)
    assert len(decoded(target)) == 10
    with av.open(target) as file:  # A newer FFmpeg also skips what the file calls the codec's delay.
        assert sum(frame.samples for frame in file.decode(audio=0)) == pytest.approx(48000, abs=3000)


@pytest.mark.parametrize("suffix", [".mov", ".mkv", ".webm"])
def test_a_part_cut_from_the_middle_stays_out(scene, tmp_path, suffix):
    loud_middle = "-af volume=0:enable='not(between(t,0.6,1.3))'"
    source = ffmpeg(f"{PICTURE} {TONE} -t 2 {loud_middle} {H264}", tmp_path / "in.mov")
    clocks = iter((10240, 48000))

    def two_edits(kind, body):
        if kind != b"elst":
            return body
        start = int.from_bytes(body[12:16])
        return body[:4] + struct.pack(">7I", 2, 500, start, 65536, 500, start + next(clocks) * 3 // 2, 65536)

    source.write_bytes(rewritten(source.read_bytes(), two_edits))
    target = scene.enhance(source, suffix)
    assert np.diff([frame.time for frame in decoded(target)]) == pytest.approx([0.1] * 9, abs=2e-3)
    samples = sound(target)
    assert np.abs(samples).max() < 1e-3 and len(samples) == pytest.approx(48000, abs=3000)


@pytest.mark.parametrize("names", [("0.ts", "1.ts"), ("0.ts", "0.ts")], ids=["one clock", "clock restarts"])
@pytest.mark.parametrize("suffix", [".ts", ".mp4"])
def test_joined_segments_play_one_after_the_other(scene, tmp_path, names, suffix):
    ffmpeg(f"{PICTURE} {TONE} -t 2 -g 10 {H264} -c:v libx264 -f segment -segment_time 1", tmp_path / "%d.ts")
    source = tmp_path / "in.ts"
    source.write_bytes(b"".join((tmp_path / name).read_bytes() for name in names))
    target = scene.enhance(source, suffix)
    assert np.diff([frame.time for frame in decoded(target)]) == pytest.approx([0.1] * 19, abs=0.05)
    assert len(sound(target)) == pytest.approx(96000, abs=4000)


def test_a_long_pause_in_the_sound_alone_is_no_join(scene, tmp_path):
    pause = "-af aselect='not(between(t,0.5,12))' -r 1 -s 32x32 -c:v libx264"
    source = ffmpeg(f"{PICTURE} {TONE} -t 13 {pause} {H264}", tmp_path / "in.ts")
    before, after = (
        [
            float(packet["pts_time"])
            for packet in probe(path, "-show_packets", "-select_streams", "a")["packets"]
        ]
        for path in (source, scene.enhance(source))
    )
    assert (
        after[-1] - after[0] == pytest.approx(before[-1] - before[0], abs=0.05) and max(np.diff(after)) > 11
    )


def test_a_transport_stream_with_a_hole_fails(scene, tmp_path):
    source = ffmpeg(f"{PICTURE} {TONE} -t 1 {H264} -c:v libx264", tmp_path / "in.ts")
    packets = np.frombuffer(source.read_bytes(), np.uint8).reshape(-1, 188)
    inside_sound = np.flatnonzero((packets[:, 1] == 1) & (packets[:, 2] == 1))
    source.write_bytes(np.delete(packets, inside_sound[1], axis=0).tobytes())
    assert "damaged" in scene.run(source)[0].failure


@pytest.mark.parametrize("suffix", [".wmv", ".flv", ".ts"])
def test_half_a_download_fails_and_the_whole_passes(scene, tmp_path, suffix):
    source = ffmpeg(f"{PICTURE} {TONE} -t 3 -ar 44100", tmp_path / f"in{suffix}")
    assert len(decoded(scene.enhance(source))) == 30
    data = source.read_bytes()
    for half in (data[: len(data) // 2 + 1], data[: len(data) // 2].ljust(len(data), b"\0")):
        source.write_bytes(half)
        assert "truncated" in scene.run(source)[0].failure


@pytest.mark.parametrize("suffix", [".mp4", ".h264"])
def test_a_raw_stream_keeps_its_rate(scene, tmp_path, suffix):
    source = ffmpeg(f"{PICTURE} -r 30 -frames 6 {H264}", tmp_path / "in.h264")
    (stream,) = probe(scene.enhance(source, suffix), "-count_frames")["streams"]
    assert (stream["nb_read_frames"], stream["avg_frame_rate"]) == ("6", "30/1")


def test_frames_of_another_shape_are_neither_shrunk_nor_stretched(scene, tmp_path):
    white = "-f lavfi -i color=white:rate=10:size={} -t 0.3 -c:v libx264 " + H264
    segments = [ffmpeg(white.format(size), tmp_path / f"{size}.ts") for size in ("128x128", "512x256")]
    source = tmp_path / "in.ts"
    source.write_bytes(b"".join(path.read_bytes() for path in segments))
    first, *_, last = (rgb(frame)[..., 1] > 128 for frame in decoded(scene.enhance(source, ".mp4")))
    assert last.shape == (256, 512) and last.all()
    assert first[:, 128:384].all() and first.sum() == 256 * 256


def test_a_crop_is_applied(scene, tmp_path):
    source = ffmpeg(f"{PICTURE} -t 0.2 {H264}", tmp_path / "in.mov")
    whole = rgb(decoded(source)[0])

    def cropped(kind, body):
        if kind != b"stsd":
            return body
        ((codec, entry),) = boxes.parse(body[8:])
        clap = boxes.pack([(b"clap", struct.pack(">8i", 160, 1, 120, 1, 0, 1, 0, 1))])
        return body[:8] + boxes.pack([(codec, entry[:78] + clap + entry[78:])])

    source.write_bytes(rewritten(source.read_bytes(), cropped))
    picture = rgb(decoded(scene.enhance(source, quality=100))[0])
    assert picture.shape == (120, 160, 3) and np.array_equal(picture[4:-4, 128:-4], whole[16:-16, 144:172])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-s 720x480 -r 30000/1001 -pix_fmt yuv411p -c:v dvvideo", {"pix_fmt": "yuv420p"}),
        (
            "-vf setfield=tff -top 1 -flags +ildct -c:v v210",
            {"pix_fmt": "yuv422p10le", "interlaced_frame": 1},
        ),
        ("-c:v prores_ks -profile:v 5 -pix_fmt yuva444p10le", {"profile": "XQ", "pix_fmt": "yuva444p12le"}),
        ("-s 256x128 -c:v dnxhd -profile:v dnxhr_sq -pix_fmt yuv422p", {"profile": "DNXHR SQ"}),
        ("-s 256x128 -c:v dnxhd -profile:v dnxhr_hqx -pix_fmt yuv422p10le", {"profile": "DNXHR HQX"}),
    ],
)
def test_tape_and_editing_formats(scene, tmp_path, options, expected):
    found = probe(
        scene.enhance(ffmpeg(f"{PICTURE} -frames 2 {options}", tmp_path / "in.mov")), "-show_frames"
    )
    assert (found["streams"][0] | found["frames"][0]).items() >= expected.items()


@pytest.mark.parametrize("codec", ["h264", "hevc", "vp9", "av1", "prores", "dnxhr", "ffv1"])
def test_the_codec_can_be_chosen(scene, tmp_path, codec):
    scene.has_face = False
    source = ffmpeg(
        f"{PICTURE} -frames 1 -s 256x128 {H264}", tmp_path / f"in.{'mov' if codec == 'dnxhr' else 'mkv'}"
    )
    assert probe(scene.enhance(source, codec=codec))["streams"][0]["codec_name"] == codec.replace("hr", "hd")


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="SVT-AV1 raises only root's priority")
def test_writing_av1_leaves_the_priority_as_it_was(scene, tmp_path):
    scene.enhance(ffmpeg(f"{PICTURE} -frames 1 {H264}", tmp_path / "in.mkv"), codec="av1")
    assert os.sched_getscheduler(0) == os.SCHED_OTHER


def test_a_codec_that_does_not_fit_is_refused(scene, tmp_path):
    source = ffmpeg(f"{PICTURE} -frames 1 {H264}", tmp_path / "in.mp4")
    assert "mp4 files do not hold prores" in scene.run(source, codec="prores")[0].failure
    assert "192×144" in scene.run(source, output=tmp_path / "out.mov", codec="dnxhr")[0].failure


def test_a_lost_interlace_flag_is_named(scene, tmp_path):
    source = ffmpeg(f"{PICTURE} -frames 2 -flags +ildct {H264}", tmp_path / "in.mp4")
    scene.enhance(source, ".webm")
    assert "the interlace flag is left out" in scene.notices


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
def test_xmp_and_names_are_kept_or_named(scene, tmp_path, suffix):
    names = "-metadata:s:a title=Mic" + " -timecode 01:00:00:00 -metadata:s:v reel_name=A001" * (
        suffix == ".mov"
    )
    source = ffmpeg(f"{PICTURE} {TONE} -t 0.3 {H264} {names}", tmp_path / f"in{suffix}")
    set_tags(source, "XMP:Subject=Anna", "UserData:Make=Canon", "Keys:Title=Picnic")
    target = scene.enhance(source)
    assert scene.notices == [] and np.array_equal(sound(target), sound(source))
    assert {"Anna", "Canon", "Picnic", "Mic"} <= set(map(str, read_tags(target)[0].values()))
    assert suffix == ".mp4" or probe(target)["streams"][2]["tags"]["reel_name"] == "A001"
    assert probe(scene.enhance(source, ".mkv"))["streams"][1]["tags"]["title"] == "Mic"
    assert "XMP is left out" in scene.notices


@pytest.mark.parametrize("suffix", [".mp4", ".mov"])
def test_a_cover_picture_is_kept(scene, tmp_path, suffix):
    cover = ffmpeg(f"{PICTURE} -frames 1", tmp_path / "cover.jpg")
    source = set_tags(ffmpeg(f"{PICTURE} -frames 2 {H264}", tmp_path / "in.mp4"), f"CoverArt<={cover}")
    streams = probe(scene.enhance(source, suffix))["streams"]
    assert [stream["disposition"]["attached_pic"] for stream in streams] == [0, 1] and scene.notices == []


def test_an_unknown_box_is_kept_unless_it_holds_a_preview(scene, tmp_path):
    source = ffmpeg(f"{PICTURE} -frames 2 {H264}", tmp_path / "in.mp4")
    unknown, preview = boxes.pack([(b"acme", b"lens 7")]), boxes.pack([(b"thum", b"\xff\xd8\xff\xdb old")])
    source.write_bytes(source.read_bytes() + unknown + preview)
    data = scene.enhance(source).read_bytes()
    assert unknown in data and preview not in data and scene.notices == ["the thum box is left out"]
