"""`rtshadow enhance` on files, each beside its baseline. Whole commands are timed, start-up included.

pytest benchmarks/test_files.py [-k "test_video or test_folder"]
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from pytest_benchmark.fixture import BenchmarkFixture
from skimage.data import astronaut

from benchmarks.verdicts import verdict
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


Command = Sequence[str | Path]


def _run(command: Command) -> tuple[float, float]:
    """The seconds that a command takes, and its CPU time."""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    start, cpu = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, check=True, capture_output=True, cwd=Path(__file__).parents[1], env=environment)
    return time.perf_counter() - start, sum(os.times()[2:4]) - cpu


@pytest.fixture
def compare(benchmark: BenchmarkFixture, capsys: pytest.CaptureFixture[str]) -> Callable[..., None]:
    """Times our command in turns with a baseline, and prints their ratio beside its target, `most`."""

    def timed(measure: str, ours: Command, theirs: Command, most: float | None, rounds: int = 2) -> None:
        our_times, their_times = [], []
        benchmark.pedantic(
            lambda: our_times.append(_run(ours)),
            setup=lambda: their_times.append(_run(theirs)),
            rounds=rounds,
            warmup_rounds=1,
        )
        (seconds, cpu), (their_seconds, their_cpu) = np.mean([our_times[1:], their_times[1:]], 1)
        details = f"{seconds:.3g} s against {their_seconds:.3g}; CPU time {cpu:.3g} s against {their_cpu:.3g}"
        ratio = seconds / their_seconds
        with capsys.disabled():
            print(
                "",
                verdict(measure, ratio, most, details) if most else f"{measure}: {ratio:.3g} ({details})",
                sep="\n",
            )

    return timed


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


def test_video(compare: Callable[..., None], video: Path, tmp_path: Path) -> None:
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    with VideoFile(video) as source:
        settings = encoders.options(source, "h264", "mp4", encoders.DEFAULT_QUALITY)
    flags = [word for name, value in settings.items() for word in (f"-{name}", value)]
    ffmpeg: Command = [
        "ffmpeg",
        "-nostdin",
        "-y",
        "-i",
        video,
        "-c:v",
        "libx264",
        *flags,
        tmp_path / "plain.mp4",
    ]
    compare("10 s of 1080p video, × ffmpeg", [*ENHANCE, video, "-o", tmp_path / "out.mp4"], ffmpeg, 1.3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """JPEGs of 12 megapixels, as phones take them."""
    path = tmp_path_factory.mktemp("photos")
    for number in range(PHOTOS):
        Image.fromarray(scene(4032, 3024, 10 * number)).save(path / f"{number}.jpg", quality=92)
    return path


def _with_pillow(source: Path, target: Path) -> tuple[Command, Command]:
    """Our command for a folder of photos, and the baseline: Pillow decoding and encoding them on one core."""
    return [*ENHANCE, source, "-o", target], [sys.executable, "-c", PILLOW, source, target]


def test_folder(compare: Callable[..., None], folder: Path, tmp_path: Path) -> None:
    compare(f"{PHOTOS} photos of 12 megapixels, × Pillow", *_with_pillow(folder, tmp_path), 1.5)


def test_start(compare: Callable[..., None], tmp_path: Path) -> None:
    Image.fromarray(scene(1920, 1080)).save(tmp_path / "in.jpg", quality=92)
    ours, imports = [*ENHANCE, tmp_path / "in.jpg"], [sys.executable, "-c", LIBRARIES]
    compare("One small photo, × importing the libraries", ours, imports, 2, rounds=7)


def test_large_photo(compare: Callable[..., None], tmp_path: Path) -> None:
    source = tmp_path / "in"
    source.mkdir()
    Image.fromarray(scene(8064, 6048)).save(source / "large.jpg", quality=92)
    compare("One photo of 48 megapixels, × Pillow", *_with_pillow(source, tmp_path), None)
