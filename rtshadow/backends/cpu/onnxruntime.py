"""ONNX models on the CPU."""

import os
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType

from rtshadow.errors import ModelError, one_line
from rtshadow.models import is_shipped
from rtshadow.pipeline.geometry import Array

_AS_MUCH_AS_ASKED = 1


@cache
def library() -> ModuleType:
    """ONNX Runtime, imported when the first network is loaded, with its usage reports turned off.

    It would report every model that it loads to its makers, and has only switches for the whole process.
    """
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when it is first imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that has imported it already
    # One pool of memory for all networks saves 20 MB. Only sessions that ask for it get it.
    memory = "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    with suppress(RuntimeError):  # the program has made such a pool already
        pool = onnxruntime.OrtArenaCfg({"arena_extend_strategy": _AS_MUCH_AS_ASKED})
        onnxruntime.create_and_register_allocator(onnxruntime.OrtMemoryInfo(*memory), pool)
    return onnxruntime


class OnnxRunner:
    """A `Runner` of NumPy arrays. It runs on the calling thread, and several threads can call it at once."""

    def __init__(self, path: Path) -> None:
        onnxruntime = library()
        options = onnxruntime.SessionOptions()
        # The networks are so small that two of them side by side beat one split over two threads.
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.log_severity_level = 4
        self._path = path
        try:
            # From bytes, a user's model cannot name other files to read. But the session keeps those bytes.
            source = str(path) if is_shipped(path) else path.read_bytes()
            self._session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise self._failure("load", error) from error
        # After a failed run, it would print to standard output and try the same provider again.
        self._session.disable_fallback()
        self._inputs = [value.name for value in self._session.get_inputs()]

    def __call__(self, *inputs: Array) -> list[Array]:
        try:
            return self._session.run(None, dict(zip(self._inputs, inputs, strict=True)))
        except Exception as error:
            raise self._failure("run", error) from error

    def _failure(self, verb: str, error: Exception) -> ModelError:
        return ModelError(f"cannot {verb} {self._path}: {one_line(error)}")


def load(path: Path) -> OnnxRunner:
    """The runner of an ONNX file, shared by all who ask for it while the file stays the same."""
    return _load(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _load(path: Path, modified: int) -> OnnxRunner:
    return OnnxRunner(path)
