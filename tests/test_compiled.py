import os
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys
import numpy as np
from rtshadow.backends.cpu import ops as cpu
image = np.full((1, 3, 2, 2), 0.25, np.float32)
print(cpu.correct(image, image * 8, image, 1.0).mean(), "numba.np.arraymath" in sys.modules)
"""


def test_a_cached_loop_runs_without_the_compiler(tmp_path):
    options = {"cwd": Path(__file__).parents[1], "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    first, second = (subprocess.check_output([sys.executable, "-c", SCRIPT], **options) for _ in range(2))
    assert first.split() == [b"0.75", b"True"]
    assert second.split() == [b"0.75", b"False"]
