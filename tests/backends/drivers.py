"""Processes that see a made-up NVIDIA driver. It answers which GPU there is and can do nothing else, so the
real CuPy and TensorRT then fail on it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.backends.cuda.gpus import need_compiler

_DRIVER = """
#include <string.h>
extern "C" {
int cuInit(unsigned) { return STATUS; }
int cuDriverGetVersion(int* version) { *version = CUDA; return 0; }
int cuDeviceGet(int* device, int) { *device = 0; return 0; }
int cuDeviceGetName(char* name, int length, int) { strncpy(name, "Paper Card", length); return 0; }
int cuDeviceGetAttribute(int* value, int which, int) { *value = which == 75 ? SM / 10 : SM % 10; return 0; }
}
"""


def driver(folder, status=0, cuda=13000, sm=89):
    need_compiler()
    values = [f"-DSTATUS={status}", f"-DCUDA={cuda}", f"-DSM={sm}"]
    command = ["g++", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1"]
    subprocess.run([*command, *values, "-x", "c++", "-"], input=_DRIVER, text=True, check=True)


def run(folder, *arguments, code="from rtshadow.cli import main; main()", without=()):
    """With the driver in `folder`, or with none even on a machine that has one. `without` hides modules."""
    if sys.platform != "linux":
        pytest.skip("swaps the driver through LD_LIBRARY_PATH")
    (folder / "libcuda.so.1").touch()
    hide = f"import sys; sys.modules.update(dict.fromkeys({list(without)}))\n"
    paths = {name: str(folder) for name in ("LD_LIBRARY_PATH", "RTSHADOW_ENGINES", "XDG_CONFIG_HOME")}
    return subprocess.run(
        [sys.executable, "-c", hide + code, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | paths,
        capture_output=True,
        text=True,
    )
