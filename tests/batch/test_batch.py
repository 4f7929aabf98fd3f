import errno
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from rtshadow.batch.plan import UsageError, make_plan
from rtshadow.batch.report import summary
from tests.batch.video_files import clip


@pytest.fixture
def photo(scene, tmp_path, monkeypatch):
    """Makes a PNG under any name in the working folder."""
    monkeypatch.chdir(tmp_path)

    def make(name):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene.shadowed).save(path, "PNG")
        return path

    return make


def files(folder="."):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def failures(results):
    return {result.source.as_posix(): result.failure for result in results if result.failure}


def test_outputs_land_beside_their_inputs_and_are_not_inputs_next_time(scene, photo):
    (
        photo("a/Grüße [1] 100%.PNG"),
        photo("a/b/really a png.jpg"),
        photo("a/b/no suffix"),
        photo("a/.hidden.png"),
    )
    Path("a/notes.txt").write_text("BMW")
    for _ in range(2):
        results = scene.run(Path("a"), overwrite=True)
        assert len(results) == 3 and not failures(results)
    made = ["Grüße [1] 100%.enhanced.PNG", "b/no suffix.enhanced", "b/really a png.enhanced.jpg"]
    assert [name for name in files("a") if "enhanced" in name] == made
    assert all(Path("a", name).read_bytes().startswith(b"\x89PNG") for name in made)


def test_a_folder_keeps_its_tree_even_when_the_output_is_inside_it(scene, photo):
    photo("a/x.png"), photo("a/b/x.png")
    for _ in range(2):
        assert not failures(scene.run(Path("a"), output="a/out", overwrite=True))
    assert files("a/out") == ["b/x.png", "x.png"]


def test_several_folders_keep_their_names(scene, photo):
    scene.run(photo("a/x.png").parent, photo("b/x.png").parent, photo("c/x.png"), output="out")
    assert files("out") == ["a/x.png", "b/x.png", "x.png"]


def test_two_inputs_never_share_an_output(scene, photo):
    first, second = photo("a/x.png"), photo("b/x.png")
    results = scene.run(first, second, first.absolute(), output="out", overwrite=True)
    assert len(results) == 2 and list(failures(results)) == ["b/x.png"]


def test_nothing_is_replaced_without_overwrite(scene, photo):
    Path("x.enhanced.png").write_text("mine")
    assert "--overwrite" in failures(scene.run(photo("x.png")))["x.png"]
    assert Path("x.enhanced.png").read_text() == "mine"
    assert not failures(scene.run(Path("x.png"), overwrite=True))
    assert Path("x.enhanced.png").stat().st_size > 1000


@pytest.mark.parametrize("output", ["x.png", ".", "sub/../x.png", "link.png", "hard.png", None])
def test_an_input_is_never_overwritten(scene, photo, output):
    inputs = [photo("x.png")] + [photo("x.enhanced.png")] * (output is None)
    original = inputs[0].read_bytes()
    Path("sub").mkdir(), Path("link.png").symlink_to("x.png"), Path("hard.png").hardlink_to("x.png")
    if output == "link.png" and not Path(output).is_symlink():
        pytest.skip("needs symbolic links, which Wine only pretends to make")
    assert "is an input" in failures(scene.run(*inputs, output=output, overwrite=True))["x.png"]
    assert all(path.read_bytes() == original for path in inputs)


@pytest.mark.parametrize(("inputs", "output"), [(["a.png", "b.png"], "out.png"), (["a.png"], "out.xyz")])
def test_an_output_that_does_not_fit_is_a_wrong_call(inputs, output):
    with pytest.raises(UsageError):
        make_plan([Path(name) for name in inputs], output)


def test_a_photo_with_no_face_is_copied_and_listed(scene, photo):
    scene.has_face = False
    results = scene.run(photo("x.png"))
    assert Path("x.enhanced.png").read_bytes() == Path("x.png").read_bytes()
    assert "x.png: no face found, left unchanged" in summary(make_plan([Path("x.png")], None), results)


def test_a_private_photo_stays_private(scene, photo):
    photo("x.png").chmod(0o600)
    scene.run(Path("x.png"))
    assert Path("x.enhanced.png").stat().st_mode == Path("x.png").stat().st_mode


def test_pillows_size_limit_is_lifted_only_during_a_batch(scene, photo, monkeypatch):
    path = photo("x.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert not failures(scene.run(path)) and Image.MAX_IMAGE_PIXELS == 100


def png_header(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


def test_each_bad_file_is_named_with_its_cause_and_the_rest_go_on(scene, photo):
    good = photo("good.png")
    tiny = np.zeros((8, 8, 3), np.uint8)
    Path("cut.png").write_bytes(good.read_bytes()[:-2000])
    Path("empty.jpg").touch()
    Path("text.mp4").write_text("not a video")
    Path("huge.png").write_bytes(png_header(20000, 12501))
    Path("raw.cr3").write_bytes(b"\0\0\0\x18ftypcrx " + bytes(64))
    Path("bare").mkdir()
    tifffile.imwrite("raw.NEF", tiny)
    tifffile.imwrite("dng.tif", tiny, extratags=[(50706, 1, 4, (1, 4, 0, 0), False)])
    tifffile.imwrite("float.tif", tiny.astype(np.float32), photometric="rgb")
    clip(Path("wide.mp4"), [np.zeros((16, 8200, 3), np.uint8)])
    causes = {
        "cut.png": "truncated",
        "empty.jpg": "empty",
        "text.mp4": "not a known format",
        "huge.png": "limit of 250 megapixels",
        "raw.cr3": "export a 16-bit TIFF",
        "bare": "no photos or videos",
        "raw.NEF": "export a 16-bit TIFF",
        "dng.tif": "export a 16-bit TIFF",
        "float.tif": "floating-point",
        "wide.mp4": "limit of 8192",
        "missing.png": "no such file",
    }
    failed = failures(scene.run(*map(Path, causes), good, output="out"))
    assert {name: causes[name] in failed[name] for name in failed} == dict.fromkeys(causes, True)
    assert files("out") == ["good.png"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting(scene, photo):
    os.mkfifo("pipe.mp4")
    assert failures(scene.run(Path("pipe.mp4"))) == {"pipe.mp4": "not a regular file"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile real.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_no_other_file(scene, photo, name, text):
    clip(Path("real.ts"), [scene.shadowed] * 3)
    Path(name).write_text(text)
    assert "not a known format" in failures(scene.run(Path(name)))[name]
    assert scene.seen == []


@pytest.mark.skipif(os.name == "nt", reason="needs a colon in a file's name")
def test_a_name_like_a_url_is_only_a_name(scene, photo):
    clip(Path("real.ts"), [scene.shadowed] * 3)
    assert "no such file" in failures(scene.run(Path("concat:real.ts")))["concat:real.ts"]
    clip(Path("other.ts"), [scene.shadowed] * 2).rename("concat:real.ts")
    assert not failures(scene.run(Path("concat:real.ts"), output="cache:out.mkv"))
    assert len(scene.seen) == 2 and Path("cache:out.mkv").is_file()


def test_a_disk_that_fills_leaves_the_old_output(scene, photo, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    Path("x.enhanced.png").write_text("mine")
    assert failures(scene.run(photo("x.png"), overwrite=True)) == {"x.png": "no space left on device"}
    assert files() == ["x.enhanced.png", "x.png"] and Path("x.enhanced.png").read_text() == "mine"
