import errno
import os
import subprocess
import sys
from pathlib import Path

import numba
from numba.core.caching import IndexDataCacheFile

from rtshadow.compiled import compiled

SCRIPT = """
import sys
import numpy as np
from rtshadow.backends.cpu import ops as cpu
image = np.full((1, 3, 2, 2), 0.25, np.float32)
print(cpu.correct(image, image * 8, image, 1.0).mean(), "numba.np.arraymath" in sys.modules)
"""
CONSTANTS = """
import sys
import numpy as np
from rtshadow.pipeline import reference, state
if sys.argv[1] == "changed":
    state.STILL, state.MOVED, reference.LEAST_SIGMA, reference.OWN_WEIGHT = 0.1, 0.4, 9.0, 1e-3
from rtshadow.backends.cpu import ops as cpu
average, image = np.random.default_rng(0).random((2, 7, 8, 8), np.float32)
steady = average, image[:6], image[None, :3], 0.1
assert np.allclose(cpu.steady(*steady), reference.steady(*steady), atol=1e-4)
field = 2 * image[0, :, :2], np.arange(8, dtype=np.int32)[::-1].copy(), 8
assert np.allclose(cpu.mirror_field(*field), reference.mirror_field(*field, reference.OWN_WEIGHT), atol=1e-2)
"""


def run(cache, *arguments):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.check_output(
        [sys.executable, "-c", *arguments], cwd=Path(__file__).parents[1], env=environment
    )


def test_cached_loops_follow_a_changed_constant(tmp_path):
    run(tmp_path, CONSTANTS, "as shipped")
    cached = sorted(tmp_path.rglob("*.nbc"))
    run(tmp_path, CONSTANTS, "changed")
    assert cached and cached == sorted(tmp_path.rglob("*.nbc"))


def test_a_cached_loop_runs_without_the_compiler(tmp_path):
    first, second = (run(tmp_path, SCRIPT) for _ in range(2))
    assert first.split() == [b"0.75", b"True"]
    assert second.split() == [b"0.75", b"False"]


def test_a_full_disk_does_not_stop_a_loop(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(IndexDataCacheFile, "save", full)
    assert compiled(lambda x: x + 1)(2) == 3
