"""Runs every GPU test and timing, and writes one report.

    python -m scripts.gpu_check [-o gpu-report.md] [--timeout 240]

It needs this tree with its converted face models, but rtshadow need not be installed. Each step is a process
of its own, so a crash or a hang ends only that step. Exits with 1 if a step fails or there is no GPU.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
#: Every test with the mark `gpu` is in one of these files.
TESTS = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("tests/backends/cuda/test_*.py"))
TIMINGS = "benchmarks/test_gpu_latency.py"
_PYTEST = ["-m", "pytest", "-m", "gpu", "-q", "-rfEs", "--tb=short", "-p", "no:cacheprovider"]
_FIND_GPU = """
import sys
from rtshadow.backends.cuda.requirements import find_gpu
from rtshadow.errors import Error
try:
    print(find_gpu())
except Error as error:
    sys.exit(str(error))
"""
#: Python's arguments for each step. What says most in the least time comes first.
STEPS = {
    "GPU": ["-c", _FIND_GPU],
    "Kernels": [*_PYTEST, *TESTS, "-k", "not tensorrt and not torch and not sanitizer"],
    "Timing: tensorrt": [*_PYTEST, TIMINGS, "-k", "tensorrt"],
    "Timing: torch-captured": [*_PYTEST, TIMINGS, "-k", "captured"],
    "Timing: torch-eager": [*_PYTEST, TIMINGS, "-k", "eager"],
    "Tests through TensorRT": [*_PYTEST, *TESTS, "-k", "tensorrt"],
    "Tests through PyTorch": [*_PYTEST, *TESTS, "-k", "torch and not tensorrt"],
    "Timing: cpu": [*_PYTEST, TIMINGS, "-k", "cpu"],
    "compute-sanitizer": [*_PYTEST, *TESTS, "-k", "sanitizer"],
}
#: The report lists the installed packages whose names start with one of these.
_PACKAGES = ("cuda", "cupy", "numba", "numpy", "nvidia", "onnx", "opencv", "tensorrt", "torch")
#: The most characters of a step's output that the report keeps, from its start and from its end.
_KEPT = 15_000


class Outcome(NamedTuple):
    name: str
    ok: bool
    seconds: float
    #: A timing, or else the last line of the output.
    summary: str
    output: str


def copy_tree(folder: Path) -> None:
    """What the steps need, with the kernels inside the package, where installing would put them."""
    for source in ("rtshadow", "kernels", "tests", "benchmarks"):
        target = "rtshadow/kernels" if source == "kernels" else source
        shutil.copytree(ROOT / source, folder / target)
    shutil.copy(ROOT / "pyproject.toml", folder)


def run_step(name: str, arguments: list[str], folder: Path, timeout: float) -> Outcome:
    # The steps share their engines, and leave the user's own alone.
    environment = os.environ | {"RTSHADOW_ENGINES": str(folder / "engines"), "PYTHONUNBUFFERED": "1"}
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            command = [sys.executable, *arguments]
            status = subprocess.call(
                command, cwd=folder, env=environment, stdout=log, stderr=log, timeout=timeout
            )
            ending = f"\nended by signal {-status}" if status < 0 else ""
        except subprocess.TimeoutExpired:
            status, ending = 1, f"\nstopped after {timeout:g} s"
        log.seek(0)
        output = (log.read() + ending).strip()
    lines = output.splitlines() or [""]
    summary = next((line for line in lines if line.startswith("median ")), lines[-1])
    return Outcome(name, status == 0, time.perf_counter() - start, summary, output)


def report(outcomes: list[Outcome]) -> str:
    installed = {f"{one.name} {one.version}" for one in metadata.distributions()}
    lines = ["# rtshadow's GPU check", "", f"{platform.platform()}, Python {platform.python_version()}", ""]
    lines += [", ".join(sorted(name for name in installed if name.lower().startswith(_PACKAGES))), ""]
    lines += ["| Step | Failed | Seconds | Result |", "|---|---|---|---|"]
    lines += [f"| {o.name} | {'no' if o.ok else 'YES'} | {o.seconds:.0f} | {o.summary} |" for o in outcomes]
    for outcome in outcomes:
        text = outcome.output
        kept = text if len(text) <= 2 * _KEPT else f"{text[:_KEPT]}\n[...]\n{text[-_KEPT:]}"
        lines += ["", f"## {outcome.name}", "", "```", kept, "```"]
    return "\n".join(lines) + "\n"


def check(steps: dict[str, list[str]], path: Path, timeout: float) -> bool:
    """Whether no step failed. The report is written after each, so an interrupted check leaves one too."""
    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory() as folder:
        copy_tree(Path(folder))
        for name, arguments in steps.items():
            outcomes.append(run_step(name, arguments, Path(folder), timeout))
            path.write_text(report(outcomes), "utf-8")
            print(f"{name}: {outcomes[-1].summary}", file=sys.stderr)
    return all(outcome.ok for outcome in outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-report.md"), help="the report")
    parser.add_argument("--timeout", type=float, default=240, help="seconds for each step (default: 240)")
    args = parser.parse_args()
    if not (ROOT / "rtshadow" / "models" / "face" / "mesh.onnx").is_file():
        sys.exit("rtshadow/models/face is missing; `pip install .` makes it, and it can be copied here")
    if not args.output.parent.is_dir():
        sys.exit(f"cannot write {args.output}: no such folder")
    ok = check(STEPS, args.output, args.timeout)
    print(f"Wrote {args.output}", file=sys.stderr)
    sys.exit(int(not ok))


if __name__ == "__main__":
    main()
