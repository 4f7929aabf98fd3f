"""`rtshadow enhance` with the shipped model."""

import io
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms
from typer.testing import CliRunner

from rtshadow.cli import app
from tests.batch.photo_files import GAMUTS, SRGB, UNDO, camera_exif, profile, saved, shown
from tests.batch.video_files import as_hdr, clip, decoded, rgb

COMMAND = [sys.executable, "-m", "rtshadow", "enhance"]
FACE = np.s_[70:180, 180:275]
ROOT = Path(__file__).parents[2]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def enhance(*arguments):
    return CliRunner().invoke(app, ["enhance", *map(str, arguments)])


def likeness(change, reference):
    """How much of the reference's change to the face this change has; 1 is as much."""
    change, reference = change[FACE].ravel(), reference[FACE].ravel()
    return change @ reference / (reference @ reference)


def test_every_kind_gains_as_much_as_the_plain_png(shadowed, tmp_path):
    source, target, image = tmp_path / "in", tmp_path / "out", Image.fromarray(shadowed)
    source.mkdir()
    for suffix in ("png", "jpg", "webp", "heic", "avif", "bmp", "gif"):
        image.save(source / f"plain.{suffix}", quality=90)
    image.transpose(UNDO[7]).save(source / "turned.jpg", quality=90, exif=camera_exif(7))
    image.convert("CMYK").save(source / "cmyk.tif")
    (source / "deep.png").write_bytes(imagecodecs.png_encode(shadowed * np.uint16(257)))
    for name in GAMUTS:
        icc = profile(name)
        ImageCms.profileToProfile(image, io.BytesIO(SRGB), io.BytesIO(icc)).save(source / f"{name}.png")
    photos = [path.name for path in source.iterdir()]
    clip(source / "plain.mp4", [shadowed] * 2)
    for transfer in (16, 18):
        tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
        clip(source / f"{transfer}.mov", [as_hdr(shadowed, transfer)] * 2, "libx265", "yuv420p10le", **tags)

    result = enhance(source, "-o", target)
    assert (result.exit_code, result.stdout, result.stderr) == (0, "", f"{len(photos) + 3} enhanced\n")
    changes = {name: shown(target / name) - shown(source / name).astype(float) for name in photos}
    changes["plain.mp4"] = np.subtract(*(rgb(decoded(f / "plain.mp4")[1]) * 1.0 for f in (target, source)))
    shares = {name: likeness(change, changes["plain.png"]) for name, change in changes.items()}
    for transfer in (16, 18):
        old, new = (
            rgb(decoded(folder / f"{transfer}.mov")[1], "rgb48le") * 1.0 for folder in (source, target)
        )
        expected = as_hdr(shown(target / "plain.png"), transfer) * 1.0 - as_hdr(shadowed, transfer)
        shares[transfer] = likeness(new - old, expected)
    assert shares == pytest.approx(dict.fromkeys(shares, 1), abs=0.15)


def test_every_face_of_a_group_is_treated(shadowed, tmp_path):
    group = np.full((1000, 1500, 3), 120, np.uint8)
    places = {(0, 0): 256, (700, 900): 112, (640, 1140): 360}
    for (y, x), side in places.items():
        head = cv2.resize(shadowed[:256, 100:356], (side, side), interpolation=cv2.INTER_AREA)
        group[y : y + side, x : x + side] = head
    assert enhance(saved(tmp_path / "group.png", group)).exit_code == 0
    changed = (shown(tmp_path / "group.enhanced.png") != group).any(axis=2)
    assert all(changed[y : y + side, x : x + side].mean() > 0.05 for (y, x), side in places.items())
    assert not changed[400:, :700].any()


def test_exit_status_and_summary(shadowed, tmp_path):
    face, wall = (
        saved(tmp_path / "face.png", shadowed),
        saved(tmp_path / "[red]wall.png", shadowed[300:, :100]),
    )
    # Either starts a terminal's escape sequence. Windows allows only the second in a name.
    escape = 0x1B if os.name == "posix" else 0x9B
    result = enhance(face, wall, tmp_path / f"gone{escape:c}.png")
    assert result.exit_code == 1
    assert result.stderr.splitlines() == [
        f"{wall}: no face found, left unchanged",
        f"rtshadow: {tmp_path / 'gone'}\\x{escape:x}.png: no such file or directory",
        "1 enhanced, 1 unchanged, 1 failed",
    ]
    assert enhance(face, wall, "-o", tmp_path / "one.png").exit_code == 2
    assert enhance(face, "--quality", 0).exit_code == 2


def test_a_second_run_is_done_unless_a_knob_differs(shadowed, tmp_path):
    source, report = saved(tmp_path / "face.jpg", shadowed), tmp_path / "report.html"
    assert enhance(source, "--report", report).exit_code == 0 and report.read_text().count("<img") == 2
    again = enhance(source, "--report", report)
    assert (again.exit_code, again.stderr) == (0, f"Already done: {tmp_path / 'face.enhanced.jpg'}\n")
    assert enhance(source, "--fill", 0.9).exit_code == 1
    report.write_text("mine")
    assert enhance(source, "--report", report).exit_code == 2 and report.read_text() == "mine"
    assert enhance(source, "--report", source, "--overwrite").exit_code == 2


def test_knobs_at_zero_copy_the_file(shadowed, tmp_path):
    source = saved(tmp_path / "face.jpg", shadowed)
    result = enhance(source, "--remove", 0, "--soften", 0, "--fill", 0)
    assert "all knobs are at 0" in result.stderr
    assert (tmp_path / "face.enhanced.jpg").read_bytes() == source.read_bytes()


def test_a_missing_model_is_one_line(shadowed, tmp_path):
    inputs = [saved(tmp_path / f"{number}.png", shadowed) for number in range(3)]
    done = subprocess.run([*COMMAND, *inputs, "--model", tmp_path / "nope"], cwd=ROOT, capture_output=True)
    assert (done.returncode, done.stderr.count(b"\n"), len(list(tmp_path.iterdir()))) == (1, 1, 3)


def test_help_loads_no_numerical_library():
    done = subprocess.run(
        [COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"], cwd=ROOT, capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "rtshadow.cli.enhance" in loaded
    assert not loaded & {"numpy", "cv2", "av", "PIL", "numba", "onnxruntime", "imagecodecs"}


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupted_video_leaves_nothing(shadowed, tmp_path, stop):
    source, stop = clip(tmp_path / "in.mp4", [shadowed] * 300), getattr(signal, stop)
    # A shell's background job inherits an ignored SIGINT, which a terminal's command does not.
    heeded = partial(signal.signal, stop, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, source], cwd=ROOT, stderr=subprocess.PIPE, preexec_fn=heeded) as process:
        while process.poll() is None and not list(tmp_path.glob(".*")):
            time.sleep(0.005)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + stop and list(tmp_path.iterdir()) == [source]


@posix
def test_a_write_that_fails_midway_leaves_nothing(scene, tmp_path):
    import resource

    inputs = [saved(tmp_path / "in.png", scene.shadowed), clip(tmp_path / "in.mp4", [scene.shadowed] * 3)]
    scene.enhance(inputs[1]).unlink()  # Compiles the kernels while their cache can be written.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        results = scene.run(*inputs)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [result.failure.lower() for result in results] == ["file too large"] * 2
    assert sorted(tmp_path.iterdir()) == sorted(inputs)
