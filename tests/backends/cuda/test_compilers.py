"""The kernels through NVRTC for every architecture, and the other tests again under the sanitizers."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.runners import need_gpu
from rtshadow.backends.cuda.ops import source
from tests.backends.cuda.gpus import SANITIZED, need_compiler

ROOT = Path(__file__).parents[3]
PYTEST = [sys.executable, "-m", "pytest", "-q", "-s", "-p", "no:cacheprovider"]
KERNELS, FRAMES = "tests/backends/cuda/test_kernels.py", "tests/backends/cuda/test_backend.py"
OVERRUN = """
import numpy as np
from rtshadow.backends.cuda.ops import Program
from rtshadow.backends.cuda.memory import Buffer
from tests.backends.cuda.gpus import HostGpu
gpu = HostGpu()
program = Program(gpu)
image, short = (program.put(np.zeros(count, np.float32)) for count in (1001, 1000))
program.correct(image, image, short, image)
program()
gpu.wait()
"""


@pytest.mark.parametrize("architecture", ["75", "80", "86", "89", "90", "100", "120"])
def test_nvrtc_compiles_every_kernel(architecture):
    nvrtc = pytest.importorskip("cupy_backends.cuda.libs.nvrtc", reason="needs the cuda extra")
    # CuPy's own `compile_using_nvrtc` asks for a driver. These are the options that it would add.
    options = [f"-arch=sm_{architecture}", "-ftz=true", "--device-as-default-execution-space"]
    program = nvrtc.createProgram(source(), "kernels.cu", [], [])
    try:
        nvrtc.compileProgram(program, options)
    finally:
        assert nvrtc.getProgramLog(program).strip() == ""
    binary = nvrtc.getCUBIN(program)
    names = re.findall(r"__global__ void (\w+)", source())
    assert binary.startswith(b"\x7fELF") and len(names) == source().count("__global__")
    assert all(f".text.{name}\0".encode() in binary for name in names)


def sanitized(command, **environment):
    environment = os.environ | {SANITIZED: "1"} | environment
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.fixture
def address_sanitizer():
    need_compiler()
    paths = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    if not all(Path(path).is_absolute() for path in paths):
        pytest.skip("needs g++'s AddressSanitizer")
    return {"LD_PRELOAD": " ".join(paths), "ASAN_OPTIONS": "detect_leaks=0"}


def test_address_sanitizer_sees_a_kernel_read_one_value_too_many(address_sanitizer):
    done = sanitized([sys.executable, "-c", OVERRUN], **address_sanitizer)
    assert done.returncode and "heap-buffer-overflow" in done.stderr


def test_clean_under_address_sanitizer(address_sanitizer):
    tests = [KERNELS, f"{FRAMES}::test_two_heads_at_the_edge_match_the_cpu", "-k", "not real_face"]
    done = sanitized([*PYTEST, "-m", "not gpu", *tests], **address_sanitizer)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout + done.stderr


@pytest.mark.gpu
def test_clean_under_compute_sanitizer():
    need_gpu()
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer from the CUDA toolkit")
    tool = ["compute-sanitizer", "--error-exitcode", "1", "--report-api-errors", "no"]
    done = sanitized([*tool, *PYTEST, "-m", "gpu", KERNELS, FRAMES, "-k", "not torch"])
    assert done.returncode == 0, done.stdout + done.stderr
