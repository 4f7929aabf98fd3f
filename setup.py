"""Adds one step to the build: converting MediaPipe's face models, which are not in the repository."""

import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent


class BuildWithFaceModels(build_py):
    def run(self) -> None:
        sys.path.insert(0, str(ROOT))
        from export.face_models import fetch

        # Into the source tree, where both an editable install and the wheel's package data find them.
        fetch(ROOT / "rtshadow" / "models" / "face")
        super().run()


setup(cmdclass={"build_py": BuildWithFaceModels})
