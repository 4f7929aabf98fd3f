"""Building TensorRT engines, with classic TensorRT or with TensorRT-RTX."""

import importlib
import logging
import os
import platform
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from rtshadow.backends.cuda.requirements import CLASSIC, INSTALL, RTX, GpuInfo, installed, require
from rtshadow.errors import DeviceError, InputError, ModelError, one_line

log = logging.getLogger(__name__)

PRECISIONS = ("fp16", "fp32")
#: TensorRT-RTX's targets for a GPU that it has no name for: that very GPU, and its default set of GPUs.
CURRENT, PORTABLE = "current", "portable"


class OnnxSource(NamedTuple):
    """An ONNX model as TensorRT gets it."""

    path: Path
    onnx: bytes
    inputs: dict[str, tuple[int, ...]]
    outputs: dict[str, tuple[int, ...]]


def read_source(path: Path, precision: str) -> OnnxSource:
    require("onnx")
    import onnx

    from rtshadow.backends.cuda.tensorrt.fp16 import to_half

    try:
        model = onnx.load_model_from_string(path.read_bytes())
        if any(tensor.external_data for tensor in model.graph.initializer):
            raise ValueError("its weights are in other files")
        onnx.checker.check_model(model)
    except Exception as error:  # protobuf's and the checker's errors share no narrower base
        raise ModelError(f"cannot load {path}: {one_line(error)}") from error

    def shapes(values: Any) -> dict[str, tuple[int, ...]]:
        types = {value.name: value.type.tensor_type for value in values if value.name not in weights}
        found = {name: tuple(d.dim_value for d in kind.shape.dim) for name, kind in types.items()}
        for name, kind in types.items():
            if kind.elem_type != onnx.TensorProto.FLOAT or not all(found[name]):
                raise ModelError(f"for the GPU, {name!r} of {path} must be float32 and of a fixed shape")
        return found

    weights = {tensor.name for tensor in model.graph.initializer}
    inputs, outputs = shapes(model.graph.input), shapes(model.graph.output)
    return OnnxSource(
        path, (to_half(model) if precision == "fp16" else model).SerializeToString(), inputs, outputs
    )


@cache
def _library(module: str) -> tuple[ModuleType, Any]:
    """TensorRT, and the one logger that it keeps for the life of the process."""
    try:
        trt = importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise DeviceError(f"{module} does not load ({one_line(error)})", INSTALL) from error

    class Logger(trt.ILogger):  # type: ignore[name-defined]
        """Keeps TensorRT off standard error. Its calls fail by returning nothing, and say why here."""

        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            log.debug("TensorRT: %s", message)
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(message)

    return trt, Logger()


@dataclass(frozen=True)
class Builder:
    module: str
    #: For TensorRT-RTX: a name such as "sm89", CURRENT or PORTABLE. Classic TensorRT builds for CURRENT.
    target: str
    precision: str
    #: The GPU in this machine, unless `target` is a name.
    gpu: GpuInfo | None = None

    @property
    def trt(self) -> ModuleType:
        return _library(self.module)[0]

    @property
    def logger(self) -> Any:
        return _library(self.module)[1]

    @property
    def rtx(self) -> bool:
        return self.module in RTX

    @property
    def flavour(self) -> str:
        return f"{'TensorRT-RTX' if self.rtx else 'TensorRT'} {self.trt.__version__}"

    @property
    def label(self) -> str:
        """Tells a GPU's builders apart, without loading TensorRT."""
        return f"TensorRT-RTX for {self.target}" if self.rtx else "classic TensorRT"

    def __str__(self) -> str:
        return f"{self.flavour}, {self.precision.upper()}"

    def identity(self) -> list[object]:
        """All that an engine depends on besides its ONNX bytes, which hold its shapes and precisions."""
        gpu = self.gpu[:2] if self.gpu and self.target == CURRENT else ()
        system = () if self.rtx else (platform.system(), platform.machine())
        return [self.flavour, self.target, *gpu, *system]

    def failure(self, what: str) -> DeviceError:
        """The error for a call that returned nothing, with the reason that TensorRT logged."""
        reason = one_line(self.logger.errors[0]) if self.logger.errors else "it gave no reason"
        self.logger.errors.clear()
        return DeviceError(f"{self.flavour} cannot {what}: {reason}")

    def build(self, source: OnnxSource) -> bytes:
        """A serialised engine. Raise `engine_cache.FORMAT` when an option here changes."""
        trt = self.trt
        self.logger.errors.clear()
        try:
            builder = trt.Builder(self.logger)
        except TypeError as error:  # how the bindings report a constructor that failed
            raise self.failure("start") from error
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, self.logger)
        if not parser.parse(source.onnx):
            reason = one_line(parser.get_error(0).desc()) if parser.num_errors else "it gave no reason"
            raise DeviceError(f"{self.flavour} cannot read {source.path}: {reason}")
        config = builder.create_builder_config()
        if self.rtx:
            # Without this, an engine may allocate as it runs, and then cannot be captured in a graph.
            config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
            if self.target != PORTABLE:
                config.num_compute_capabilities = 1
                if not config.set_compute_capability(getattr(trt.ComputeCapability, self.target.upper()), 0):
                    raise self.failure(f"build for the target {self.target}")
        engine = builder.build_serialized_network(network, config)
        if engine is None:
            raise self.failure(f"build {source.path}")
        return bytes(engine)


def _precision(wanted: str | None) -> str:
    precision = wanted or os.environ.get("RTSHADOW_PRECISION") or PRECISIONS[0]
    if precision not in PRECISIONS:
        raise InputError(f"RTSHADOW_PRECISION must be {' or '.join(PRECISIONS)}, not {precision!r}")
    return precision


def targets(module: str) -> list[str]:
    """The GPUs that this TensorRT-RTX builds for with no GPU."""
    return [
        name.lower() for name in _library(module)[0].ComputeCapability.__members__ if name.startswith("SM")
    ]


def builder_for(target: str, precision: str | None = None) -> Builder:
    """The builder for a GPU that need not be in this machine."""
    if not (module := installed(RTX)):
        raise DeviceError("building for a target needs TensorRT-RTX, which is not installed", INSTALL)
    if target not in targets(module):
        raise InputError(f"the target must be one of {', '.join(targets(module))}, not {target!r}")
    return Builder(module, target, _precision(precision))


def builders(gpu: GpuInfo, precision: str | None = None) -> list[Builder]:
    """The ways to run on a GPU, the likeliest first."""
    require("TensorRT")
    rtx, classic, precision = installed(RTX), installed(CLASSIC), _precision(precision)
    found = [Builder(classic, CURRENT, precision, gpu)] if classic else []
    if not rtx:
        return found
    if (target := f"sm{gpu.capability}") in targets(rtx):
        return [Builder(rtx, target, precision), *found]
    return [*found, Builder(rtx, CURRENT, precision, gpu), Builder(rtx, PORTABLE, precision)]
