"""What a photo holds besides its pixels arrives or is named, and a damaged photo fails."""

import struct

import numpy as np
import pytest
from PIL import Image

from tests.batch.photo_files import jpeg, saved, segment, shown
from tests.batch.witnesses import needs_tools, read_tags, set_tags

CLIP = b"\0\0\0\x18ftypmp42\x12\xff\xf1\x34\xff\xd9" + bytes(99)
MOTION_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description GCamera:MotionPhoto="1" dc:format="kept">'
    b'<Container:Directory><Container:Item Item:Semantic="MotionPhoto"/></Container:Directory>'
    b"</rdf:Description></x:xmpmeta>"
)


def box(kind, body):
    return struct.pack(">I4s", len(body) + 8, kind) + body


def samsung_trailer(body):
    block = struct.pack("<HHI", 0, 0xA30, 16) + b"MotionPhoto_Data" + body
    index = b"SEFH" + struct.pack("<IIHHII", 106, 1, 0, 0xA30, len(block), len(block))
    return block + index + struct.pack("<I", len(index)) + b"SEFT"


def appended(path, data):
    path.write_bytes(path.read_bytes() + data)
    return path


def test_a_heic_motion_photo_keeps_its_clip_where_its_trailer_says(scene, tmp_path):
    source = saved(tmp_path / "in.heic", scene.shadowed, xmp=MOTION_XMP)
    pointer = b"mpv2" + struct.pack(">II", source.stat().st_size + 8, len(CLIP))
    appended(source, box(b"mpvd", CLIP) + box(b"sefd", samsung_trailer(pointer)))
    data = scene.enhance(source).read_bytes()
    start, size = struct.unpack_from(">II", data, data.rindex(b"mpv2") + 4)
    assert data[start : start + size] == CLIP and MOTION_XMP in data
    assert scene.notices == ["the motion clip in it is not enhanced"]


@pytest.mark.parametrize(("suffix", "settings"), [(".png", {}), (".jpg", {"compare": True})])
def test_a_clip_that_is_dropped_is_named_and_no_longer_promised(scene, tmp_path, suffix, settings):
    source = appended(saved(tmp_path / "in.jpg", scene.shadowed, xmp=MOTION_XMP), CLIP)
    data = scene.enhance(source, suffix, **settings).read_bytes()
    assert b"MotionPhoto" not in data and b'dc:format="kept"' in data
    assert scene.notices == ["the motion clip is left out"]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".gif", ".heic", ".avif"])
def test_a_trailer_is_kept_in_the_same_format_and_named_in_another(scene, tmp_path, suffix):
    source = appended(saved(tmp_path / f"in{suffix}", scene.shadowed), b"Made with an app")
    assert scene.enhance(source).read_bytes().endswith(b"Made with an app") and scene.notices == []
    scene.enhance(source, ".tif")
    assert scene.notices == ["the trailer is left out"]


def test_a_part_that_nobody_listed_is_named(scene, tmp_path):
    data = jpeg(scene.shadowed)
    source = tmp_path / "in.jpg"
    source.write_bytes(data[:20] + segment(0xE9, b"Vendor\0secret") + data[20:])
    scene.enhance(source, ".png")
    assert scene.notices == ["the APP9 segment Vendor is left out"]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp"])
def test_the_print_resolution_is_kept_or_named(scene, tmp_path, suffix):
    source = saved(tmp_path / f"in{suffix}", scene.shadowed, dpi=(300, 300))
    with Image.open(scene.enhance(source, ".png")) as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1) and scene.notices == []
    scene.enhance(source, ".webp")
    assert scene.notices == ["the print resolution is left out"]


def test_webp_keeps_an_unknown_chunk(scene, tmp_path):
    source, chunk = saved(tmp_path / "in.webp", scene.shadowed), b"ACME\4\0\0\0lens"
    body = source.read_bytes()[8:] + chunk
    source.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    target = scene.enhance(source)
    assert target.read_bytes().endswith(chunk) and scene.error(shown(target)) < 9 and scene.notices == []


@needs_tools
@pytest.mark.parametrize(("before", "after"), [(".tif", ".jpg"), (".jpg", ".tif")])
def test_iptc_goes_between_jpeg_and_tiff(scene, tmp_path, before, after):
    source = set_tags(saved(tmp_path / f"in{before}", scene.shadowed), "IPTC:Caption-Abstract=Picnic")
    assert read_tags(scene.enhance(source, after))[0]["IPTC:Caption-Abstract"] == "Picnic"
    assert not any("IPTC" in notice for notice in scene.notices)


@pytest.mark.parametrize("body", [b"1600000000000", CLIP])
def test_a_samsung_panorama_has_no_end_marker_and_is_whole(scene, tmp_path, body):
    source = tmp_path / "in.jpg"
    source.write_bytes(jpeg(scene.shadowed, quality=95)[:-2] + samsung_trailer(body))
    target = scene.enhance(source)
    assert (
        target.read_bytes().endswith(b"\xff\xd9" + samsung_trailer(body)) and scene.error(shown(target)) < 6
    )


@pytest.mark.parametrize(
    "options", [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}]
)
@pytest.mark.parametrize("filling", [b"", bytes(2048)], ids=["missing", "zeros"])
def test_a_jpeg_with_a_hole_fails(scene, tmp_path, options, filling):
    data, source = jpeg(scene.shadowed, quality=95, **options), tmp_path / "in.jpg"
    source.write_bytes(data[:4000] + filling + data[6048:])
    assert "damaged" in scene.run(source)[0].failure and list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("padding", [b"", bytes(600), b"left over by a camera" * 9])
@pytest.mark.parametrize("flat", [True, False])
def test_flat_areas_and_padding_are_no_hole(scene, tmp_path, padding, flat):
    picture = Image.new("RGB", (1024, 1024), (128, 128, 128)) if flat else Image.new("RGB", (192, 144))
    picture.paste(Image.fromarray(scene.shadowed))
    data, source = jpeg(np.asarray(picture), optimize=flat), tmp_path / "in.jpg"
    assert (bytes(256) in data) == flat
    source.write_bytes(data[:-2] + padding + data[-2:])
    assert shown(scene.enhance(source)).shape == np.shape(picture)
