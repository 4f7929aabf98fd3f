"""Checks that rtshadow installs on Windows and Apple silicon with no compiler.

    python -m scripts.check_wheels

Resolves the dependencies, with the `virtualcam` extra, to wheels alone. Needs uv and a package index.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PLATFORMS = {"Windows": "x86_64-pc-windows-msvc", "Apple silicon": "aarch64-apple-darwin"}
PYTHON = (ROOT / ".python-version").read_text("utf-8").strip()
#: The oldest macOS for which PyAV publishes wheels.
MACOS = "14.0"


def unresolved(requirements: list[str], platform: str) -> str:
    """The resolver's complaint, or an empty string."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--only-binary", ":all:"]
    command += ["--python", sys.executable, "--python-platform", platform, "--python-version", PYTHON]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": MACOS}
    result = subprocess.run(
        command, input="\n".join(requirements), env=environment, text=True, capture_output=True
    )
    return (result.stderr or "uv failed") if result.returncode else ""


def main() -> None:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project = settings["project"]
    # A build has an environment of its own, so its requirements are resolved apart.
    groups = [
        project["dependencies"] + project["optional-dependencies"]["virtualcam"],
        settings["build-system"]["requires"],
    ]
    failed = False
    for name, platform in PLATFORMS.items():
        complaint = "".join(unresolved(group, platform) for group in groups)
        print(f"{name}, Python {PYTHON}: {complaint or 'wheels for everything'}", file=sys.stderr)
        failed |= bool(complaint)
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
