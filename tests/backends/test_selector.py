"""Which device runs, and what the user is told."""

import threading

import numpy as np
import pytest
from PIL import Image

from rtshadow import Enhancer
from rtshadow.backends import selector
from rtshadow.errors import DeviceError
from tests.backends.cuda.support import assert_agrees, on_host
from tests.backends.drivers import driver, run

START = """
import logging, threading, numpy, rtshadow
logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
for _ in range(2):
    with rtshadow.Enhancer(wait=sys.argv[1] == "True") as enhancer:
        for thread in threading.enumerate()[1:]:
            thread.join()
        enhancer.process(numpy.zeros((64, 64, 3), numpy.uint8))
        print(enhancer.device)
print(*(name for name in ("cupy", "onnx", "tensorrt_rtx_bindings") if sys.modules.get(name)))
"""


@pytest.fixture
def cuda_extra():
    pytest.importorskip("cupy", reason="needs the cuda extra")


@pytest.mark.parametrize(
    ("card", "without", "cause"),
    [
        (None, (), "there is no NVIDIA driver"),
        ({}, ["cupy"], "CuPy is not installed; run `pip install '.[cuda]'`"),
        ({}, ["tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings"], "TensorRT is not installed"),
        ({"status": 100}, (), "offers no GPU"),
        ({"cuda": 12040}, (), "runs only CUDA 12.4"),
        ({"sm": 61}, (), "the Paper Card is too old"),
        ({}, (), "CUDARuntimeError"),
    ],
)
def test_cuda_fails_with_one_line_and_never_falls_back(cuda_extra, tmp_path, portrait, card, without, cause):
    if card is not None:
        driver(tmp_path, **card)
    Image.fromarray(portrait).save(tmp_path / "face.jpg")
    done = run(tmp_path, "enhance", tmp_path / "face.jpg", "--device", "cuda", without=without)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and line.startswith("rtshadow: cannot use the GPU: ") and cause in line
    assert not list(tmp_path.glob("*enhanced*"))


def test_auto_without_a_driver_says_so_once_and_imports_nothing_for_the_gpu(tmp_path):
    done = run(tmp_path, True, code=START)
    assert done.stderr.splitlines() == ["INFO Running on the CPU: there is no NVIDIA driver"]
    assert done.stdout.split() == ["cpu", "cpu"]


@pytest.mark.parametrize("wait", [True, False])
def test_auto_stays_on_the_cpu_with_a_notice_when_cupy_fails(cuda_extra, tmp_path, wait):
    driver(tmp_path)
    done = run(tmp_path, wait, code=START)
    assert done.returncode == 0 and done.stdout.split()[:3] == ["cpu", "cpu", "cupy"]
    assert done.stderr.splitlines()[-1].startswith("WARNING Running on the CPU: the GPU did not start: ")
    assert "Traceback" not in done.stderr


@pytest.fixture
def slow_gpu(monkeypatch):
    """The GPU path with its kernels on the host. It is ready when the returned function is called."""
    ready = threading.Event()

    def start(model, cancelled):
        ready.wait()
        if cancelled():
            raise DeviceError("cancelled")
        return on_host(model), "the host"

    def finish():
        ready.set()
        for thread in threading.enumerate():
            if thread.name == "rtshadow-gpu":
                thread.join()

    monkeypatch.setattr(selector, "_require", lambda: None)
    monkeypatch.setattr(selector, "start_gpu", start)
    yield finish
    finish()


def test_a_stream_moves_over_without_losing_its_face(slow_gpu, shadowed):
    with Enhancer(wait=False) as moving, Enhancer(device="cpu") as cpu:
        for _ in range(2):
            assert moving.device == "cpu"
            assert np.array_equal(moving.process(shadowed), cpu.process(shadowed))
        slow_gpu()
        assert moving.device == "cuda"
        cpu._planner.drop_states()  # all that the move may lose
        for _ in range(2):
            assert_agrees(moving.process(shadowed), cpu.process(shadowed), shadowed)


def test_closing_cancels_the_start_in_silence(slow_gpu, caplog):
    enhancer = Enhancer(wait=False)
    enhancer.close()
    slow_gpu()
    assert enhancer.device == "cpu" and "did not start" not in caplog.text
