"""Other projects' models, read from their makers' wheels without installing them."""

import io
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

# The fixed tags select the same wheel on every system.
_TAGS = ["--platform=manylinux_2_28_x86_64", "--python-version=3.11", "--implementation=cp", "--abi=cp311"]


def download(requirement: str, sha256: str) -> zipfile.ZipFile:
    """pip refuses a wheel with another hash. Raises `CalledProcessError` where it fails."""
    with tempfile.TemporaryDirectory() as scratch:
        requirements = Path(scratch, "requirements.txt")
        requirements.write_text(f"{requirement} --hash=sha256:{sha256}")
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, *_TAGS, "--dest", scratch, "-r", requirements], check=True)
        return zipfile.ZipFile(io.BytesIO(next(Path(scratch).glob("*.whl")).read_bytes()))
