"""`rtshadow enhance` on files, each beside its baseline. Whole commands are timed, start-up included.

pytest benchmarks/test_files.py
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from pytest_benchmark.fixture import BenchmarkFixture
from skimage.data import astronaut

from rtshadow.media.video import encoders
from rtshadow.media.video.reader import VideoFile

ENHANCE = [sys.executable, "-m", "rtshadow", "enhance", "--overwrite"]
FRAMES, PHOTOS = 300, 40

PILLOW = """
import pathlib, sys
from PIL import Image
for path in pathlib.Path(sys.argv[1]).iterdir():
    Image.open(path).save(pathlib.Path(sys.argv[2], path.name), quality="keep")
"""
LIBRARIES = "import cv2, numba, numpy, onnxruntime, PIL.Image, rich.progress, typer"


def scene(width: int, height: int, shift: int = 0) -> np.ndarray:
    """The portrait, with a face a fifth of the height across, under a band of shade and with sensor noise."""
    zoom = height / 450
    matrix = np.array([[zoom, 0, width / 2 - 225 * zoom + shift], [0, zoom, height / 12]])
    picture: np.ndarray = cv2.warpAffine(
        astronaut(), matrix, (width, height), borderMode=cv2.BORDER_REPLICATE
    )
    left = width // 2 - shift
    picture[:, left : left + height // 14] //= 2
    noise = np.random.default_rng(abs(shift)).integers(0, 8, (height, width, 1), np.uint8)
    return cv2.add(picture, noise.repeat(3, axis=2))


def time_command(benchmark: BenchmarkFixture, *command: str | Path, rounds: int = 3) -> None:
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    options = {"check": True, "capture_output": True, "cwd": Path(__file__).parents[1], "env": environment}
    benchmark.pedantic(subprocess.run, (command,), options, rounds=rounds, warmup_rounds=1)


@pytest.fixture(scope="module")
def video(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Ten seconds at 1080p of a moving head under a moving shadow."""
    path = tmp_path_factory.mktemp("video") / "in.mp4"
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "veryfast", "crf": "20"}, width=1920, height=1080)
        for number in range(FRAMES):
            picture = scene(1920, 1080, round(80 * np.sin(number / 20)))
            file.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
        file.mux(stream.encode())
    return path


@pytest.mark.benchmark(group="1080p video: at most 1.5 times ffmpeg")
@pytest.mark.parametrize("tool", ["rtshadow", "ffmpeg"])
def test_video(benchmark: BenchmarkFixture, video: Path, tmp_path: Path, tool: str) -> None:
    if tool == "rtshadow":
        return time_command(benchmark, *ENHANCE, video, "-o", tmp_path / "out.mp4")
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    with VideoFile(video) as source:
        settings = encoders.options(source, "h264", "mp4", encoders.DEFAULT_QUALITY)
    flags = [word for name, value in settings.items() for word in (f"-{name}", value)]
    time_command(
        benchmark, "ffmpeg", "-nostdin", "-y", "-i", video, "-c:v", "libx264", *flags, tmp_path / "out.mp4"
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """JPEGs of 12 megapixels, as phones take them."""
    path = tmp_path_factory.mktemp("photos")
    for number in range(PHOTOS):
        Image.fromarray(scene(4032, 3024, 10 * number)).save(path / f"{number}.jpg", quality=92)
    return path


@pytest.mark.benchmark(group="folder of photos: at most 1.5 times Pillow on one core")
@pytest.mark.parametrize("tool", ["rtshadow", "pillow"])
def test_folder(benchmark: BenchmarkFixture, folder: Path, tmp_path: Path, tool: str) -> None:
    if tool == "rtshadow":
        time_command(benchmark, *ENHANCE, folder, "-o", tmp_path)
    else:
        time_command(benchmark, sys.executable, "-c", PILLOW, folder, tmp_path)


@pytest.mark.benchmark(group="one photo: at most twice the import of its libraries")
@pytest.mark.parametrize("tool", ["rtshadow", "imports", "help"])
def test_start(benchmark: BenchmarkFixture, tmp_path: Path, tool: str) -> None:
    Image.fromarray(scene(1920, 1080)).save(tmp_path / "in.jpg", quality=92)
    commands = {
        "rtshadow": [*ENHANCE, str(tmp_path / "in.jpg")],
        "imports": [sys.executable, "-c", LIBRARIES],
        "help": [*ENHANCE, "--help"],
    }
    time_command(benchmark, *commands[tool], rounds=7)


@pytest.mark.benchmark(group="one photo of 48 megapixels")
@pytest.mark.parametrize("tool", ["rtshadow", "pillow"])
def test_large_photo(benchmark: BenchmarkFixture, tmp_path: Path, tool: str) -> None:
    source = tmp_path / "in"
    source.mkdir()
    Image.fromarray(scene(8064, 6048)).save(source / "large.jpg", quality=92)
    test_folder(benchmark, source, tmp_path, tool)
