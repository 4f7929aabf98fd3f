"""A real GPU, or the kernels' own source compiled for the host.

The host stands in for `cuda.runtime.Gpu` alone. It tests the kernels' arithmetic and indexing and all
the Python around them. It proves nothing about CuPy, TensorRT, graphs, or threads that really run at once.
"""

import ctypes
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.runners import need_gpu
from rtshadow.backends.cuda.memory import Buffer
from rtshadow.backends.cuda.ops import source

#: Set by the tests that run other tests again under a sanitizer.
SANITIZED = "RTSHADOW_TEST_SANITIZED"
HOST_AND_GPU = ["host", pytest.param("gpu", marks=pytest.mark.gpu)]
_BLOCKS, _THREADS = 2, 3


def need_compiler():
    if not shutil.which("g++"):
        pytest.skip("needs g++")


def make_gpu(kind):
    if kind == "host":
        return HostGpu()
    need_gpu()
    from rtshadow.backends.cuda.runtime import Gpu

    if SANITIZED in os.environ:
        Gpu.xp.cuda.set_allocator(None)  # an overrun inside CuPy's pool would go unseen
    return Gpu()


@cache
def _library():
    need_compiler()
    checks = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    with tempfile.TemporaryDirectory() as folder:
        command = ["g++", "-O2", "-shared", "-fPIC", "-Wall", "-Werror", "-o", f"{folder}/kernels.so"]
        command += ["-include", Path(__file__).with_name("host.h"), "-x", "c++", "-"]
        subprocess.run(command + checks * (SANITIZED in os.environ), input=source(), text=True, check=True)
        return ctypes.CDLL(f"{folder}/kernels.so")


def _poisoned(shape, dtype):
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8)[...] = 0xFF  # NaN as float32
    return array


class OnHostGpu:
    """What a caller's GPU array is to `HostGpu`."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return 2, 0


class HostGpu:
    """Like a stream, it only queues. Nothing runs before `wait`, so a missing one shows."""

    xp = SimpleNamespace(
        empty=_poisoned,
        **{name: getattr(np, name) for name in ("ndarray", "array", "zeros", "copyto", "may_share_memory")},
    )

    def __init__(self):
        self._library, self.queue, self.released = _library(), [], False

    def active(self, callers_stream=False):
        return nullcontext()

    def pinned(self, nbytes):
        return _poisoned(nbytes, np.uint8)

    def release_memory(self):
        self.released = True

    def adopt(self, array):
        return array.array

    def fetch(self, array):
        self.wait()
        return array.copy()

    def copy(self, target, source, nbytes):
        self.queue.append(lambda: ctypes.memmove(target, source, nbytes))

    def launch(self, kernel, threads, *arguments):
        values = [np.ctypeslib.as_ctypes_type(argument.dtype)(argument) for argument in arguments]

        def run():
            for block, thread in reversed(list(itertools.product(range(_BLOCKS), range(_THREADS)))):
                self._library.become(block, thread, _BLOCKS, _THREADS)
                self._library[kernel](*values)

        assert threads > 0
        self.queue.append(run)

    def in_parallel(self, one, other):
        other()
        one()

    def capture(self, program):
        waiting, self.queue = self.queue, []
        program()
        graph, self.queue = self.queue, waiting
        return lambda: self.queue.extend(graph)

    def wait(self):
        steps, self.queue = self.queue, []
        for step in steps:
            step()


class HostNetwork:
    """A `Network` on `HostGpu`, around any runner of NumPy arrays."""

    def __init__(self, gpu, source, run):
        self._gpu, self._run = gpu, run
        self.inputs, self.outputs = (
            [Buffer.of(_poisoned(shape, np.float32)) for shape in side.values()]
            for side in (source.inputs, source.outputs)
        )

    def enqueue(self):
        def run():
            results = self._run(*(buffer.owner for buffer in self.inputs))
            for buffer, result in zip(self.outputs, results, strict=True):
                buffer.owner[...] = result

        self._gpu.queue.append(run)
