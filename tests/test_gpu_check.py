"""The one command that is run on a GPU, as far as it can be tried without one."""

import re
import subprocess
import sys

from scripts import gpu_check

#: The product's and the tests' libraries that a machine with a GPU need not have.
ABSENT = ["aiohttp", "av", "imagecodecs", "PIL", "platformdirs", "rich", "skimage", "tifffile", "typer"]
COLLECT = f"""
import sys, pytest
sys.modules.update(dict.fromkeys({ABSENT}))
import rtshadow.backends.cuda.tensorrt.network
sys.exit(pytest.main(sys.argv[1:]))
"""


def test_it_goes_on_past_a_failure_a_crash_and_a_hang(tmp_path):
    steps = {
        "fails": ["-c", "raise SystemExit('no good')"],
        "crashes": ["-c", "import os; os.abort()"],
        "hangs": ["-c", "print('so far'); import time; time.sleep(600)"],
        "works": ["-c", "import rtshadow.kernels as k; print('median 1 ms'); print(k.__file__)"],
    }
    assert not gpu_check.check(steps, tmp_path / "report.md", timeout=4)
    report = (tmp_path / "report.md").read_text()
    assert re.findall(r"^\| (\w+) \| (YES|no) \| \d+ \| (.*) \|$", report, re.MULTILINE) == [
        ("fails", "YES", "no good"),
        ("crashes", "YES", "ended by signal 6"),
        ("hangs", "YES", "stopped after 4 s"),
        ("works", "no", "median 1 ms"),
    ]
    assert "so far" in report and "rtshadow/kernels/__init__.py" in report


def test_no_gpu_test_lies_outside_the_files_that_it_runs():
    sources = [
        path for folder in ("tests", "benchmarks") for path in (gpu_check.ROOT / folder).rglob("test_*.py")
    ]
    marked = re.compile(r"mark\.gpu\b|\bRUNNERS\b|\bHOST_AND_GPU\b")
    found = {
        path.relative_to(gpu_check.ROOT).as_posix() for path in sources if marked.search(path.read_text())
    }
    assert gpu_check.TIMINGS in found and found <= {*gpu_check.TESTS, gpu_check.TIMINGS}


def test_its_tests_load_without_the_libraries_for_files_and_commands():
    arguments = [
        "--disable-plugin-autoload",
        "--collect-only",
        "-m",
        "gpu",
        *gpu_check.TESTS,
        gpu_check.TIMINGS,
    ]
    done = subprocess.run(
        [sys.executable, "-c", COLLECT, *arguments], cwd=gpu_check.ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
