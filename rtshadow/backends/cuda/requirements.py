"""What the GPU path needs, found out without importing CuPy or TensorRT, which takes a second."""

import ctypes
import sys
from importlib.util import find_spec
from typing import NamedTuple

from rtshadow.errors import DeviceError

INSTALL = "run `pip install '.[cuda]'` in rtshadow's source folder"
_UPDATE = "install NVIDIA's driver, release 580 or later"
#: The modules of TensorRT-RTX: the first only forwards to the second, and need not be installed.
RTX, CLASSIC = ("tensorrt_rtx", "tensorrt_rtx_bindings"), ("tensorrt",)
#: Each library, and the modules of which it needs one.
LIBRARIES = {"CuPy": ("cupy",), "TensorRT": RTX + CLASSIC, "onnx": ("onnx",), "filelock": ("filelock",)}
_LEAST_CUDA, _LEAST_CAPABILITY = 13000, 75
#: CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR.
_MAJOR, _MINOR = 75, 76


class GpuInfo(NamedTuple):
    name: str
    #: 89 for compute capability 8.9.
    capability: int
    #: The newest CUDA that the driver runs, such as "13.0".
    cuda: str


def installed(modules: tuple[str, ...]) -> str | None:
    """The first of the modules that is installed."""
    return next((name for name in modules if find_spec(name)), None)


def require(*libraries: str) -> None:
    """Raise unless these of `LIBRARIES` are installed."""
    if missing := [name for name in libraries if not installed(LIBRARIES[name])]:
        raise DeviceError(f"{', '.join(missing)} {'are' if missing[1:] else 'is'} not installed", INSTALL)


def driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        raise DeviceError("there is no NVIDIA driver", f"with an NVIDIA GPU, {_UPDATE}") from None


def find_gpu() -> GpuInfo:
    """The first GPU that CUDA shows. This starts the driver, which can take some tenths of a second."""
    library = driver()

    def call(name: str, *arguments: object) -> None:
        if status := getattr(library, name)(*arguments):
            raise DeviceError(
                f"the NVIDIA driver offers no GPU ({name} returned {status})",
                "see what `nvidia-smi` says, and check CUDA_VISIBLE_DEVICES",
            )

    def number(name: str, *arguments: int) -> int:
        value = ctypes.c_int()
        call(name, ctypes.byref(value), *arguments)
        return value.value

    call("cuInit", 0)
    version, device, name = number("cuDriverGetVersion"), number("cuDeviceGet", 0), (ctypes.c_char * 256)()
    call("cuDeviceGetName", name, len(name), device)
    major, minor = (number("cuDeviceGetAttribute", attribute, device) for attribute in (_MAJOR, _MINOR))
    info = GpuInfo(name.value.decode(), 10 * major + minor, f"{version // 1000}.{version % 1000 // 10}")
    if info.capability < _LEAST_CAPABILITY:
        raise DeviceError(f"the {info.name} is too old", "use a GeForce GTX 16, an RTX GPU, or a later one")
    if version < _LEAST_CUDA:
        raise DeviceError(f"the NVIDIA driver runs only CUDA {info.cuda}", _UPDATE)
    return info
