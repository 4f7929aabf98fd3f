"""What `doctor` finds out, and how it is shown."""

import importlib
import json
import platform
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib import metadata

from rtshadow.diagnostics import gpu
from rtshadow.diagnostics.check import Check
from rtshadow.errors import Error, one_line

FORMAT = 1
_REINSTALL = "run `pip install --force-reinstall .` in rtshadow's source folder"
#: The modules that every picture or video needs.
_LIBRARIES = {"NumPy": "numpy", "OpenCV": "cv2", "Numba": "numba", "Pillow": "PIL", "PyAV": "av"}


@dataclass(frozen=True)
class Report:
    #: Whether the CPU path runs. A GPU and a camera are optional.
    works: bool
    #: What `auto` takes, or None if nothing works.
    device: str | None
    checks: list[Check]

    def json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=2)

    def text(self) -> str:
        width = max(len(check.name) for check in self.checks)
        lines = []
        for check in self.checks:
            lines.append(f"{'ok' if check.ok else 'NO'}  {check.name:{width}}  {check.detail}")
            if check.fix:
                lines.append(f"    {'':{width}}  fix: {check.fix}")
        return "\n".join(lines)


def examine() -> Report:
    """Takes the paths for real: it enhances a made-up picture, and on a GPU builds missing engines."""
    checks = [_attempt("system", _system), _attempt("libraries", _libraries), _attempt("CPU path", _cpu_path)]
    if not all(check.ok for check in checks):
        return Report(False, None, checks)
    from rtshadow.diagnostics import cameras

    device, about_gpu = gpu.checks()
    return Report(True, device, checks + about_gpu + cameras.checks())


def _attempt(name: str, find: Callable[[], str]) -> Check:
    try:
        return Check(name, True, find())
    except (Error, ImportError, OSError) as error:
        return Check(name, False, one_line(error), _REINSTALL)


def _system() -> str:
    try:
        version = metadata.version("rtshadow")
    except metadata.PackageNotFoundError:
        version = "from source"
    return f"rtshadow {version}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"


def _libraries() -> str:
    # Through our runner, which turns ONNX Runtime's usage reports off before it is imported.
    from rtshadow.backends.cpu import onnxruntime

    modules = {name: importlib.import_module(module) for name, module in _LIBRARIES.items()}
    return ", ".join(
        f"{name} {m.__version__}" for name, m in {**modules, "ONNX Runtime": onnxruntime.library()}.items()
    )


def _cpu_path() -> str:
    from rtshadow.enhancer import Enhancer

    with Enhancer(device="cpu") as enhancer:
        enhancer.warm_up()
    return "the face models and the model 'live' run"
