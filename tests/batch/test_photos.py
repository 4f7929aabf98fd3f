import io
import struct

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageSequence, PngImagePlugin

from tests.batch.photo_files import (
    GAMUTS,
    SRGB,
    UNDO,
    XMP,
    assert_camera_exif,
    camera_exif,
    jpeg,
    profile,
    saved,
    segment,
    shown,
)


@pytest.mark.parametrize(
    ("suffix", "mode", "options", "limit"),
    [
        (".png", "RGB", {}, 0.7),
        (".png", "L", {}, 1.5),
        (".bmp", "RGB", {}, 0.7),
        (".bmp", "L", {}, 1.5),
        (".tif", "RGB", {"compression": "tiff_lzw"}, 0.7),
        (".tif", "L", {"compression": "packbits"}, 1.5),
        (".tif", "CMYK", {}, 1),
        (".tif", "RGB", {"compression": "jpeg", "quality": 95}, 6),
        (".webp", "RGB", {"lossless": True}, 0.7),
        (".webp", "RGB", {"quality": 95}, 6),
        (".jpg", "RGB", {"quality": 95}, 6),
        (".jpg", "RGB", {"quality": 95, "keep_rgb": True}, 6),
        (".jpg", "L", {"quality": 95}, 6),
        (".jpg", "CMYK", {"quality": 95}, 6),
        (".heic", "RGB", {"quality": 90}, 6),
        (".heic", "L", {"quality": 90}, 6),
        (".avif", "RGB", {"quality": 95}, 6),
        (".avif", "L", {"quality": 95}, 6),
    ],
)
def test_each_kind_loses_its_shadow_and_stays_its_kind(scene, tmp_path, suffix, mode, options, limit):
    source = saved(tmp_path / f"in{suffix}", scene.shadowed, mode, **options)
    target = scene.enhance(source)
    clean = np.asarray(Image.fromarray(scene.clean).convert(mode).convert("RGB"))
    assert scene.error(shown(source), clean) > 40
    assert scene.error(shown(target), clean) < limit
    with Image.open(source) as before, Image.open(target) as after:
        assert (after.format, after.mode) == (before.format, before.mode)
        assert after.info.get("compression") == before.info.get("compression")
        difference = np.abs(np.asarray(after, float) - np.asarray(before))[scene.outside]
    assert difference.max() == 0 if limit < 2 else difference.mean() < 2
    assert scene.notices == []


@pytest.mark.parametrize("suffix", [".png", ".gif", ".bmp", ".tif"])
def test_a_palette_stays_one_and_keeps_the_colours_outside_the_head(scene, tmp_path, suffix):
    source = tmp_path / f"in{suffix}"
    Image.fromarray(scene.shadowed).quantize(256, Image.Quantize.MEDIANCUT).save(source)
    target = scene.enhance(source)
    with Image.open(target) as image:
        assert image.mode == "P"
    assert scene.error(shown(target)) < 9
    assert np.array_equal(shown(target)[scene.outside], shown(source)[scene.outside])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_and_metadata_are_kept(scene, tmp_path, suffix, orientation):
    stored = Image.fromarray(scene.shadowed)
    stored = stored.transpose(UNDO[orientation]) if orientation > 1 else stored
    source = tmp_path / f"in{suffix}"
    texts = PngImagePlugin.PngInfo()
    texts.add_itxt("XML:com.adobe.xmp", XMP)
    exif = Image.Exif()
    exif.load(camera_exif(orientation))
    if suffix == ".tif":
        exif[ExifTags.Base.XMLPacket] = XMP
    options = {} if suffix == ".tif" else {"quality": 95, "xmp": XMP, "pnginfo": texts}
    stored.save(source, exif=exif.tobytes(), icc_profile=SRGB, **options)
    target = scene.enhance(source)
    assert scene.error(scene.seen[0], scene.shadowed) < 5
    assert scene.error(shown(target)) < 7
    with Image.open(target) as image:
        assert_camera_exif(image)
        assert (image.info["icc_profile"], image.info["xmp"]) == (SRGB, XMP)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".avif", ".heic", ".bmp", ".gif"])
def test_alpha_is_kept(scene, tmp_path, suffix):
    alpha = np.full(scene.outside.shape, 255, np.uint8)
    alpha[:, 150:] = 0
    alpha[120:, :150] = 255 if suffix == ".gif" else 100
    source, rgba = tmp_path / f"in{suffix}", np.dstack([scene.shadowed, alpha])
    if suffix == ".bmp":
        source.write_bytes(imagecodecs.bmp_encode(rgba))
    else:
        saved(source, rgba, **{} if suffix == ".tif" else {"quality": 95})
    result = shown(scene.enhance(source), "RGBA")
    assert scene.error(result[..., :3]) < (20 if suffix == ".gif" else 7)
    assert np.abs(result[..., 3] - alpha.astype(int)).max() <= (3 if suffix in (".avif", ".heic") else 0)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [[1], [1, 3], [0, 1, 2], [0, 1, 2, 3]])
def test_the_low_bits_of_16_survive(scene, tmp_path, suffix, channels):
    noise = np.random.default_rng(0).integers(0, 256, (*scene.outside.shape, 4), np.uint16)
    deep = np.dstack([scene.shadowed, np.full_like(scene.outside, 255, np.uint8)]) * np.uint16(256) + noise
    deep = np.ascontiguousarray(deep[..., channels])
    source = tmp_path / f"in{suffix}"
    if suffix == ".png":
        source.write_bytes(imagecodecs.png_encode(deep.squeeze()))
    else:
        extras = ["unassalpha"] * (3 in channels)
        photometric = "rgb" if 0 in channels else "minisblack"
        tifffile.imwrite(source, deep.squeeze(), photometric=photometric, extrasamples=extras, byteorder=">")
    result = np.atleast_3d(imagecodecs.imread(scene.enhance(source)))
    assert (result.dtype, result.shape) == (np.uint16, deep.shape)
    assert np.array_equal(result[scene.outside], deep[scene.outside])
    if 0 in channels:
        assert np.abs(result[..., :3] - (deep[..., :3] / scene.shade).clip(0, 65535)).max() < 2
    else:
        assert scene.error(result[..., :1] / 256, scene.clean[..., 1:2]) < 2
        assert len(np.unique(result[..., 0][scene.shade[..., 0] < 0.6] % 256)) > 200


@pytest.mark.parametrize("suffix", [".heic", ".avif"])
def test_ten_bits_stay_ten(scene, tmp_path, suffix):
    deep = (scene.clean * scene.shade * (1023 / 255)).round().astype(np.uint16)
    source = tmp_path / f"in{suffix}"
    if suffix == ".avif":
        source.write_bytes(imagecodecs.avif_encode(deep, 98, bitspersample=10, primaries=1, transfer=13))
        result = imagecodecs.avif_decode(scene.enhance(source).read_bytes())
    else:
        pillow_heif.encode(
            "RGB;10", deep.shape[1::-1], deep.tobytes(), source, quality=95, chroma=444, bit_depth=10
        )
        file = pillow_heif.open_heif(scene.enhance(source), convert_hdr_to_8bit=False, hdr_to_16bit=False)
        assert (file.info["bit_depth"], file.info["chroma"]) == (10, 444)
        result = np.asarray(file)
    assert scene.error(result * (255 / 1023)) < 4


@pytest.mark.parametrize("suffix", [".heic", ".avif"])
def test_hdr_stills_keep_their_colour_tags(scene, tmp_path, suffix):
    hlg = np.ascontiguousarray(scene.shadowed * np.uint16(3))
    source = tmp_path / "in.avif"
    source.write_bytes(imagecodecs.avif_encode(hlg, 98, bitspersample=10, primaries=9, transfer=18, matrix=9))
    once = scene.enhance(source, suffix).rename(tmp_path / f"once{suffix}")
    assert b"colrnclx\0\x09\0\x12" in scene.enhance(once).read_bytes()


@pytest.mark.parametrize("gamut", GAMUTS)
@pytest.mark.parametrize("suffix", [".png", ".tif", ".avif", ".heic"])
def test_wide_gamuts_gain_as_much_as_srgb(scene, tmp_path, gamut, suffix):
    icc = profile(gamut)
    wide = ImageCms.profileToProfile(Image.fromarray(scene.shadowed), io.BytesIO(SRGB), io.BytesIO(icc))
    source = tmp_path / f"in{suffix}"
    lossy = {"quality": 95, "subsampling": "4:4:4"} if suffix in (".avif", ".heic") else {}
    wide.save(source, icc_profile=icc, **lossy)
    target = scene.enhance(source)
    assert scene.error(scene.seen[0], scene.shadowed) < (3 if lossy else 1)
    assert scene.error(shown(target)) < (6 if lossy else 2)
    with Image.open(target) as image:
        assert image.info["icc_profile"] == icc
        assert lossy or np.array_equal(np.asarray(image)[scene.outside], np.asarray(wide)[scene.outside])


@pytest.mark.parametrize("options", [{"quality": 60}, {"quality": 98, "subsampling": 1, "progressive": True}])
def test_jpeg_keeps_its_quality_and_every_segment(scene, tmp_path, options):
    data = jpeg(scene.shadowed, comment="hello", dpi=(300, 300), **options)
    source = tmp_path / "in.jpg"
    source.write_bytes(data[:20] + segment(0xE9, b"Vendor\0secret") + data[20:])
    with Image.open(source) as before, Image.open(scene.enhance(source)) as after:
        for name in ("quantization", "layer", "applist", "info"):
            assert getattr(after, name) == getattr(before, name)
    with Image.open(scene.enhance(source, quality=10)) as coarse:
        assert coarse.quantization[0][0] > 2 * before.quantization[0][0]


def test_thumbnails_of_the_old_picture_go(scene, tmp_path):
    old = jpeg(scene.shadowed[::4, ::4].copy())
    make = struct.pack("<HHHI4sI", 1, 271, 2, 4, b"Foo\0", 26)
    second = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(old), 0)
    resources = b"8BIM\x04\x0c\0\0" + struct.pack(">I", len(old)) + old + bytes(len(old) % 2)
    caption = b"8BIM\x04\x04\0\0\0\0\0\x08\x1c\x02\x78\0\x03Hi!"
    xmp = XMP.replace(b"<dc:", b"<xmp:Thumbnails>OLD</xmp:Thumbnails><dc:")
    data = jpeg(scene.shadowed, exif=b"Exif\0\0II*\0\x08\0\0\0" + make + second + old, xmp=xmp)
    source = tmp_path / "in.jpg"
    source.write_bytes(data[:20] + segment(0xED, b"Photoshop 3.0\0" + resources + caption) + data[20:])
    target = scene.enhance(source)
    assert source.read_bytes().count(old) == 2
    assert old[-60:] not in target.read_bytes() and caption in target.read_bytes()
    with Image.open(target) as image:
        assert (dict(image.getexif()), image.getexif().get_ifd(ExifTags.IFD.IFD1)) == ({271: "Foo"}, {})
        assert image.info["xmp"] == XMP


def test_jpeg_keeps_its_gain_map_and_clip_and_renews_its_preview(scene, tmp_path):
    picture = Image.fromarray(scene.shadowed)
    file = io.BytesIO()
    picture.save(
        file, "MPO", save_all=True, append_images=[picture.reduce(2), picture.reduce(4).convert("L")]
    )
    data = bytearray(file.getvalue())
    first_entry = data.index(struct.pack("<I", 0x030000), data.index(b"MPF\0") + 50)
    struct.pack_into("<I", data, first_entry + 16, 0x010001)
    gain_map, clip = data[data.rindex(b"\xff\xd8\xff") :], b"\0\0\0\x10ftypmp42 and so on"
    source = tmp_path / "in.jpg"
    source.write_bytes(data + clip)
    target = scene.enhance(source)
    assert target.read_bytes().endswith(gain_map + clip)
    assert scene.notices == ["the motion clip in it is not enhanced"]
    with Image.open(target) as image:
        main, preview, gain = (np.asarray(frame, float) for frame in ImageSequence.Iterator(image))
    assert np.abs(preview - cv2.resize(main, None, fx=0.5, fy=0.5))[24:40, 28:44].mean() < 10
    assert gain.shape == (36, 48)


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp", ".avif", ".tif", ".heic", ".mpo"])
def test_every_frame_and_page_is_enhanced(scene, tmp_path, suffix):
    frames = [Image.fromarray(scene.shadowed) for _ in range(3)]
    for number, frame in enumerate(frames):
        frame.paste((100 * number, 0, 0), (160, 0, 192, 32))
    source = tmp_path / f"in{suffix}"
    options = {} if suffix == ".tif" else {"quality": 95, "duration": [40, 80, 120], "loop": 3}
    frames[0].save(source, save_all=True, append_images=frames[1:], **options)
    with Image.open(source) as before, Image.open(scene.enhance(source)) as after:
        assert (after.n_frames, after.info.get("loop")) == (3, before.info.get("loop"))
        for number in range(3):
            before.seek(number), after.seek(number), before.load()
            pixels = np.asarray(after.convert("RGB"))
            assert scene.error(pixels) < 9
            assert abs(pixels[8, 180, 0] - 100.0 * number) < 10
            assert after.info.get("duration") == before.info.get("duration")


def test_tiff_keeps_its_tags_and_drops_its_thumbnail(scene, tmp_path):
    source = tmp_path / "in.tif"
    with tifffile.TiffWriter(source, bigtiff=True) as writer:
        planes = scene.shadowed.transpose(2, 0, 1)
        tags = [(315, 2, 0, "Zoë".encode(), False), (65000, 5, 2, (7, 8, 1, 2), False)]
        writer.write(
            planes,
            photometric="rgb",
            planarconfig="separate",
            tile=(32, 32),
            resolution=(300, 300),
            extratags=tags,
        )
        writer.write(scene.shadowed[::4, ::4], subfiletype=1)
    with tifffile.TiffFile(scene.enhance(source)) as file:
        (page,) = file.pages
        assert (page.tags.valueof(315), page.tags.valueof(65000), page.resolution) == (
            "Zoë",
            (7, 8, 1, 2),
            (300, 300),
        )
        assert scene.error(page.asarray()) < 0.7


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic", ".bmp", ".gif"])
def test_another_format_shows_the_same_picture(scene, tmp_path, suffix):
    icc = profile("ProPhoto")
    wide = ImageCms.profileToProfile(Image.fromarray(scene.shadowed), io.BytesIO(SRGB), io.BytesIO(icc))
    source = tmp_path / ("in.tif" if suffix == ".png" else "in.png")
    wide.transpose(UNDO[6]).save(source, exif=camera_exif(6), icc_profile=icc)
    target = scene.enhance(source, suffix)
    assert scene.error(shown(target)) < 7
    with Image.open(target) as image:
        assert image.format == Image.registered_extensions()[suffix]
        if suffix in (".bmp", ".gif"):
            assert scene.notices[1:] == [
                "the camera's EXIF data is left out",
                "the GPS data is left out",
                "these tags are left out: Make",
            ]
        else:
            assert_camera_exif(image)


def test_what_another_format_cannot_hold_is_named(scene, tmp_path):
    pixels = np.dstack([scene.shadowed, 255 * ~scene.outside]).astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "in.tif", np.stack([pixels] * 2), photometric="rgb", metadata=None)
    result = shown(scene.enhance(tmp_path / "in.tif", ".jpg"))
    assert scene.error(result) < 5 and result[130:, 130:].min() > 250
    for notice, words in zip(scene.notices, ("2 frames or pages", "transparency", "16 bits"), strict=True):
        assert words in notice


@pytest.mark.parametrize("orientation", [2, 6])
def test_compare_puts_before_left_of_after(scene, tmp_path, orientation):
    source = tmp_path / "in.png"
    Image.fromarray(scene.shadowed).transpose(UNDO[orientation]).save(source, exif=camera_exif(orientation))
    left, right = np.hsplit(shown(scene.enhance(source, compare=True)), 2)
    assert np.array_equal(left, scene.shadowed) and scene.error(right) < 0.7
