"""`mediapipe==0.10.21`, the reference and the baseline. Its pins need an environment of its own."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from train.paths import ROOT

_PYTHON = ROOT / ".venv-mediapipe" / "bin" / "python"


class MediaPipe:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def landmarks(self, picture: Path) -> list[list[float]] | None:
        """The 468 points of one face in pixels, if it finds one."""
        return self._ask("landmarks", str(picture))

    def track(self, frames: Path, indices: list[int]) -> list[tuple[float, float, Any]]:
        """For each of these frames of an .npy file: Face Mesh's seconds, CPU seconds and landmarks."""
        return self._ask("track", str(frames), indices)

    def _ask(self, *request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


@contextmanager
def mediapipe() -> Iterator[MediaPipe]:
    if not _PYTHON.exists():
        pytest.skip("needs .venv-mediapipe, which scripts/test makes if it finds Python 3.11 or 3.12")
    command: list[str | Path] = [_PYTHON, "-P", Path(__file__).with_name("mediapipe_worker.py")]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True) as process:
        yield MediaPipe(process)
