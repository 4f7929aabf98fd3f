"""Building every engine of a model ahead of its first run."""

from pathlib import Path

from rich.console import Console
from rich.progress import track

from rtshadow.backends.cuda.onnx_files import onnx_files
from rtshadow.backends.cuda.requirements import find_gpu, require
from rtshadow.backends.cuda.tensorrt.builder import builder_for, builders, read_source
from rtshadow.errors import DeviceError
from rtshadow.models import Model


def build_engines(model: Model, precision: str | None, target: str | None, folder: Path | None) -> str:
    """Build those that are missing, for `target` or else this machine's GPU, and say what is now there."""
    require("TensorRT", "onnx", "filelock")
    from rtshadow.backends.cuda.tensorrt.engine_cache import EngineCache

    if target:
        builder = builder_for(target, precision)
    else:
        try:
            info = find_gpu()
        except DeviceError as error:
            raise DeviceError(
                error.cause, f"{error.fix}, or name another machine's GPU with --target"
            ) from error
        builder = builders(info, precision)[0]
    engines, console = EngineCache(builder, folder), Console(stderr=True)
    files = onnx_files(model)
    for path in track(files, "Engines", console=console, transient=True, disable=not console.is_terminal):
        engines.get(read_source(path, builder.precision))
    return f"{len(files)} engines for {target or info.name} ({builder}) are in {engines.folder}"
