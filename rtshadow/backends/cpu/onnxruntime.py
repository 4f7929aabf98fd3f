"""ONNX models on the CPU."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

# ONNX Runtime reports usage to its makers unless this is set when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from rtshadow.errors import ModelError, one_line
from rtshadow.pipeline.geometry import Array

onnxruntime.disable_telemetry_events()
# At most two of the five networks run at once, so they share their scratch memory. It grows only as asked.
with suppress(RuntimeError):  # the program has registered an allocator of its own, which serves as well
    onnxruntime.create_and_register_allocator(
        onnxruntime.OrtMemoryInfo(
            "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
        ),
        onnxruntime.OrtArenaCfg({"arena_extend_strategy": 1}),
    )


class OnnxRunner:
    """Runs on the calling thread, and from several threads at once."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        # The networks are so small that two of them side by side beat one split over two threads.
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.use_env_allocators", "1")
        self._path = path
        try:
            # From bytes, a model cannot name other files to read.
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise self._failure("load", error) from error
        # The session keeps the file's bytes only to try another provider when a run fails, and has no other.
        self._session.disable_fallback()
        self._session._model_bytes = None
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
