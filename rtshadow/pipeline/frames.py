"""The arrays that callers hand in and get back. `xp` is NumPy, or CuPy for arrays on the GPU."""

from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from rtshadow.errors import InputError
from rtshadow.pipeline.geometry import Array

#: DLPack's kDLCUDA and kDLCUDAManaged.
_GPU_MEMORY = (2, 13)


def is_bgr(frame: Array) -> bool:
    """Whether `frame` is a view that reverses its channels, as `bgr[..., ::-1]` is."""
    # Every operation asks this first, and the kernels check no bounds.
    if frame.shape[2:] != (3,):
        raise InputError(f"a picture must be height × width × 3 (RGB), not of shape {frame.shape}")
    return frame.strides[2] < 0


def on_gpu(array: object) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _GPU_MEMORY


def address(array: Any) -> int:
    """The memory address of the first value of a NumPy or CuPy array."""
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr


def input_and_output(rgb: Any, out: Any, xp: ModuleType = np) -> tuple[Array, Array]:
    """Check a caller's arrays. Returns an input and an output that are the same pixels, or share none."""
    _check(rgb, out, xp)
    if out is None:
        new = xp.empty(rgb.shape, rgb.dtype)
        return rgb, new[..., ::-1] if is_bgr(rgb) else new
    return rgb.copy() if not _same(rgb, out) and xp.may_share_memory(rgb, out) else rgb, out


def check_picture(picture: Any) -> None:
    """Raise unless this is a `Picture` on the host, whose slices are uint8, uint16 or floats."""
    if not hasattr(picture, "__getitem__") or on_gpu(picture):
        _refuse_type(picture)
    _check_shape(picture)
    if not isinstance(pixel := picture[:1, :1], np.ndarray):
        _refuse_type(picture)
    if pixel.dtype not in (np.uint8, np.uint16, np.float32, np.float64):
        raise InputError(f"a picture must be uint8, uint16 or float32, not {pixel.dtype}")


def _refuse_type(picture: object) -> NoReturn:
    if on_gpu(picture):
        raise InputError("only `process` of an Enhancer that runs on the GPU takes an array on the GPU")
    raise InputError(f"a picture must be a NumPy array, not {type(picture).__name__}")


def _check_shape(picture: Any) -> None:
    if not isinstance(shape := getattr(picture, "shape", None), tuple):
        _refuse_type(picture)
    if shape[2:] != (3,) or not all(shape):
        raise InputError(f"a picture must be height × width × 3 (RGB), not of shape {shape}")


def _check(rgb: Array, out: Array | None, xp: ModuleType) -> None:
    if not isinstance(rgb, xp.ndarray):
        _refuse_type(rgb)
    _check_shape(rgb)
    if rgb.dtype not in (np.uint8, np.uint16):
        raise InputError(f"a picture must be uint8 or uint16, not {rgb.dtype}")
    if out is not None and not (
        isinstance(out, xp.ndarray)
        and (out.shape, out.dtype) == (rgb.shape, rgb.dtype)
        and getattr(out.flags, "writeable", True)  # CuPy has no read-only arrays
    ):
        raise InputError(f"out must be a writable {rgb.dtype} array of shape {rgb.shape}")


def _same(one: Array, other: Array) -> bool:
    return one is other or (address(one), one.strides) == (address(other), other.strides)


def copy(rgb: Array, out: Array, xp: ModuleType = np) -> None:
    """Copy a picture to an array of its shape, unless the two are the same pixels."""
    if _same(rgb, out):
        return
    if is_bgr(rgb) and is_bgr(out):  # NumPy would copy these three values at a time
        rgb, out = rgb[..., ::-1], out[..., ::-1]
    xp.copyto(out, rgb)
