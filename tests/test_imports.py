"""Importing rtshadow leaves the settings of the program around it alone."""

import os
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import importlib, os, pkgutil, sys
from PIL import Image
limit = Image.MAX_IMAGE_PIXELS
import rtshadow.batch.run, rtshadow.enhancer, rtshadow.live.run, rtshadow.media.photo
for module in pkgutil.iter_modules(rtshadow.media.photo.__path__, "rtshadow.media.photo."):
    importlib.import_module(module.name)
assert Image.MAX_IMAGE_PIXELS == limit
assert "onnxruntime" not in sys.modules and "ORT_DISABLE_TELEMETRY" not in os.environ
rtshadow.Enhancer(device="cpu")
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""


def test_importing_changes_no_setting_of_pillow_or_onnx_runtime():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=Path(__file__).parents[1],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
