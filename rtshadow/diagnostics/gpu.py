"""What `doctor` finds out about the GPU path."""

from importlib import metadata

from rtshadow.backends.cuda import requirements
from rtshadow.diagnostics.check import Check
from rtshadow.errors import DeviceError, one_line

_PYCUDA = "for more about the GPU, run `pip install '.[pycuda]'` in rtshadow's source folder"
_ATTRIBUTES = ["MULTIPROCESSOR_COUNT", "L2_CACHE_SIZE", "GLOBAL_MEMORY_BUS_WIDTH", "COMPUTE_MODE"]


def checks() -> tuple[str, list[Check]]:
    """The device that `auto` takes, and the findings."""
    packages = metadata.packages_distributions()

    def library(name: str, modules: tuple[str, ...]) -> Check:
        found = sorted({package for module in modules for package in packages.get(module, [])})
        if not requirements.installed(modules):
            return Check(name, False, "not installed", requirements.INSTALL)
        return Check(name, True, ", ".join(f"{p} {metadata.version(p)}" for p in found) or "installed")

    device, chosen = _auto()
    return device, [*(library(*item) for item in requirements.LIBRARIES.items()), *_gpu(), chosen]


def _gpu() -> list[Check]:
    try:
        info = requirements.find_gpu()
    except DeviceError as error:
        return [Check.failed("GPU", error)]
    detail = f"{info.name}, compute capability {info.capability / 10}, driver for CUDA {info.cuda}"
    return [Check("GPU", True, detail), _attributes()]


def _attributes() -> Check:
    name = "GPU attributes"
    if not requirements.installed(("pycuda",)):
        return Check(name, True, _PYCUDA)
    try:
        # Not `autoinit`: attributes need no context, and its context would clash with CuPy's.
        from pycuda import driver

        driver.init()
        device = driver.Device(0)
        values = {key: device.get_attribute(getattr(driver.device_attribute, key)) for key in _ATTRIBUTES}
        listed = ", ".join(f"{key.lower()} {value}" for key, value in values.items())
        return Check(name, True, f"{device.total_memory() >> 20} MiB, {listed}")
    except Exception as error:  # its errors cannot be named unless it imports
        fix = "run `pip install --force-reinstall --no-cache-dir pycuda`"
        return Check(name, False, f"PyCUDA fails: {one_line(error)}", fix)


def _auto() -> tuple[str, Check]:
    from rtshadow.backends.selector import start_gpu
    from rtshadow.models import open_model

    try:
        backend, description = start_gpu(open_model("live"))
    except DeviceError as error:
        return "cpu", Check("device auto", True, f"takes the CPU: {error.cause}", error.fix)
    backend.close()
    return "cuda", Check("device auto", True, f"takes the GPU, which agrees with the CPU: {description}")
