"""Whatever ExifTool or ffprobe finds in an input and not in its output, the summary names."""

import re

import pytest

from tests.batch.photo_files import saved
from tests.batch.witnesses import PICTURE, TONE, ffmpeg, needs_tools, probe, read_tags, set_tags

pytestmark = needs_tools

PHOTOS = (".jpg", ".png", ".webp", ".tif", ".avif", ".heic", ".bmp", ".gif")
VIDEOS = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".ts", ".3gp", ".flv", ".wmv")
#: Each tag's value, and the word in a notice that covers it.
PHOTO_TAGS = {
    "EXIF:Artist": ("Zora", "artist"),
    "EXIF:LensModel": ("Wide 24", "exif"),
    "GPS:GPSMapDatum": ("WGS-84", "gps"),
    "XMP:Subject": ("Anna", "xmp"),
    "IPTC:Caption-Abstract": ("Picnic", "iptc"),
    "Comment": ("Sunday", "comment"),
}


def values(tags):
    return set(map(str, tags.values()))


def test_every_pair_of_photo_formats(scene, tmp_path):
    plain = saved(tmp_path / "plain.png", scene.shadowed[:32, :32])
    sources, results = [], {}
    for before in PHOTOS:
        source = scene.enhance(plain, before).rename(tmp_path / f"in{before}")
        if before != ".bmp":  # Which holds no tags.
            set_tags(source, *(f"{tag}={value}" for tag, (value, _) in PHOTO_TAGS.items()))
        sources.append(source)
        for after in PHOTOS:
            target = scene.enhance(source, after).rename(tmp_path / f"from {before}{after}")
            results[source, target] = " ".join(scene.notices).lower()
    paths = sources + [target for _, target in results]
    found = dict(zip(paths, map(values, read_tags(*paths)), strict=True))
    assert all(value in found[sources[0]] for value, _ in PHOTO_TAGS.values())
    for (source, target), notices in results.items():
        for value, word in PHOTO_TAGS.values():
            if value in found[source]:
                assert (value in found[target]) != (word in notices), (target.name, value, notices)
                assert value in found[target] or source.suffix != target.suffix


def inventory(path):
    """ffprobe's view: the tracks of each type, and the tags that are set below."""
    found = probe(path, "-show_format", "-show_chapters")
    tags = [part.get("tags", {}) for part in (found["format"], *found["streams"], *found["chapters"])]
    return {stream["codec_type"] for stream in found["streams"]}.union(*map(values, tags))


@pytest.mark.parametrize("before", VIDEOS)
def test_every_pair_of_video_formats(scene, tmp_path, before):
    labels = tmp_path / "labels.txt"
    labels.write_text(
        ";FFMETADATA1\ntitle=Picnic\nartist=Zora\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=2\ntitle=One\n"
    )
    codecs = "-c:v libvpx -c:a libopus" if before == ".webm" else "-c:v libx264 -c:a aac"
    options = f"{PICTURE} {TONE} -metadata:s:a language=deu -t 0.2 -s 32x32 -pix_fmt yuv420p {codecs}"
    source = ffmpeg(options, tmp_path / f"in{before}", labels)
    words = {
        "Picnic": "title|service_name",
        "Zora": "artist",
        "deu": "language",
        "One": "chapters",
        "audio": "audio track",
    }
    held = inventory(source) & set(words)
    assert "audio" in held and (before != ".mkv" or held == set(words))
    for after in VIDEOS:
        arrived = inventory(scene.enhance(source, after))
        for value in held - arrived:
            assert re.search(words[value], " ".join(scene.notices)), (after, value, scene.notices)
            assert after != before
