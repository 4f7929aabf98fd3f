"""What the Python around the GPU does when it fails or closes. The failures here are made up."""

import gc
import weakref
from functools import partial
from types import SimpleNamespace
from unittest.mock import create_autospec

import numpy as np
import pytest

from benchmarks.runners import CustomEnhancer, enhancer_on, need_gpu
from rtshadow import Enhancer
from rtshadow.backends import selector
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cuda.requirements import GpuInfo
from rtshadow.backends.cuda.tensorrt.builder import Builder
from rtshadow.errors import DeviceError
from rtshadow.models import open_model
from tests.backends.cuda.gpus import HostGpu, OnHostGpu
from tests.backends.cuda.support import assert_agrees, on_host


class FailingGpu(HostGpu):
    """Its next `failures` waits raise, as CuPy's do after a fault of CUDA."""

    failures = 0

    def wait(self):
        if self.failures:
            self.failures -= 1
            self.queue.clear()
            raise RuntimeError("cudaErrorIllegalAddress")
        super().wait()


@pytest.fixture
def gpu(monkeypatch):
    """What "auto" and "cuda" start on."""
    gpu = FailingGpu()
    monkeypatch.setattr(selector, "_require", lambda: None)
    monkeypatch.setattr(selector, "start_gpu", lambda model, *_: (on_host(model, gpu), "the host"))
    return gpu


@pytest.mark.parametrize(("failures", "device"), [(1, "cuda"), (1000, "cpu")])
def test_auto_loses_no_frame_and_leaves_a_gpu_that_keeps_failing(gpu, shadowed, caplog, failures, device):
    with Enhancer() as auto, Enhancer(device="cpu") as cpu:
        for index in range(3):
            gpu.failures += failures * (index == 1)
            if index == 1:
                cpu._planner.drop_states()
            frame = shadowed.copy()
            assert_agrees(auto.process(frame, out=frame), cpu.process(shadowed), shadowed)
        assert auto.device == device and gpu.released == (device == "cpu")
    assert caplog.text.count("Running on the CPU: the GPU failed: RuntimeError: cuda") == (device == "cpu")


def test_a_photo_moves_to_the_cpu_too(gpu, shadowed):
    with Enhancer() as auto:
        gpu.failures = 1000
        assert len(auto.analyse_still(shadowed)) == 1 and auto.device == "cpu"


@pytest.mark.parametrize(("device", "wrap"), [("cuda", np.copy), ("auto", OnHostGpu)])
def test_a_named_device_and_an_array_on_the_gpu_never_fall_back(gpu, shadowed, device, wrap):
    with Enhancer(device=device) as enhancer:
        gpu.failures = 1000
        with pytest.raises(DeviceError, match="cudaErrorIllegalAddress"):
            enhancer.process(wrap(shadowed))
        assert enhancer.device == "cuda"


def test_a_backend_that_is_ready_only_after_close_is_closed(monkeypatch):
    late, enhancer = HostGpu(), Enhancer(device="cpu")

    def start(model, cancelled):
        enhancer.close()  # after the start's last look at `cancelled`
        return on_host(model, late), "the host"

    monkeypatch.setattr(selector, "start_gpu", start)
    enhancer._selector._move_to_gpu(open_model("live"))
    assert enhancer.device == "cpu" and late.released


def test_closing_drops_every_network_and_buffer_before_it_releases_the_pools(shadowed):
    gpu, made, alive = HostGpu(), [], []

    def watched(make):
        def call(*arguments):
            made.append(weakref.ref(result := make(*arguments)))
            return result

        return call

    gpu.pinned = watched(gpu.pinned)
    gpu.xp = SimpleNamespace(**vars(gpu.xp) | {"empty": watched(np.empty)})
    gpu.release_memory = lambda: alive.append(sum(reference() is not None for reference in made))
    # Each network holds its runner, so the runner is gone only if the network is.
    load = watched(lambda path: partial(onnxruntime.load(path)))
    gc.disable()
    try:
        with CustomEnhancer(lambda model: on_host(model, gpu, load)) as enhancer:
            enhancer.process(shadowed)
        enhancer.close()
    finally:
        gc.enable()
    assert len(made) > 20 and alive == [0]


@pytest.mark.gpu
@pytest.mark.parametrize("runner", ["tensorrt", "torch-captured"])
def test_closing_gives_a_gpus_memory_back(runner, shadowed):
    need_gpu()
    import cupy

    gc.collect()
    pool = cupy.get_default_memory_pool()
    before = pool.used_bytes()
    with enhancer_on(runner) as enhancer:
        enhancer.process(shadowed)
        assert pool.used_bytes() > before
    assert pool.used_bytes() == before and cupy.get_default_pinned_memory_pool().n_free_blocks() == 0


def test_a_failed_capture_raises_its_own_cause_and_ends():
    pytest.importorskip("cupy", reason="needs the cuda extra")
    from rtshadow.backends.cuda.runtime import capture_graph

    def end_capture():
        ended.append(True)
        raise RuntimeError("cudaErrorStreamCaptureInvalidated")

    def program():
        raise DeviceError("TensorRT cannot run mesh")

    ended = []
    with pytest.raises(DeviceError, match="TensorRT cannot run mesh"):
        capture_graph(SimpleNamespace(begin_capture=lambda: None, end_capture=end_capture), program)
    assert ended


def test_every_tensorrt_is_tried_and_each_failure_is_reported(monkeypatch):
    pytest.importorskip("cupy", reason="needs the cuda extra")
    from rtshadow.backends.cuda import startup

    errors = {"current": RuntimeError("capture invalidated"), "portable": DeviceError("too slow", "try fp32")}

    def network(gpu, engines, path):
        raise errors[engines.builder.target]

    monkeypatch.setattr(startup, "Gpu", HostGpu)
    monkeypatch.setattr(
        startup, "builders", lambda _: [Builder("tensorrt_rtx", one, "fp16") for one in errors]
    )
    monkeypatch.setattr(startup, "TensorRtNetwork", network)
    with pytest.raises(DeviceError) as caught:
        startup.start(open_model("live"), GpuInfo("any", 90, "13.0"), lambda: False)
    assert caught.value.cause.split(" | ") == [
        "TensorRT-RTX for current: RuntimeError: capture invalidated",
        "TensorRT-RTX for portable: too slow",
    ]
    assert caught.value.fix == "try fp32"


def test_an_engine_that_cannot_be_captured_is_refused_by_name():
    bindings = pytest.importorskip("tensorrt_rtx_bindings", reason="needs the cuda extra")
    from rtshadow.backends.cuda.tensorrt.network import TensorRtNetwork

    network = TensorRtNetwork.__new__(TensorRtNetwork)
    network._gpu, network._name = SimpleNamespace(stream=7, wait=lambda: None), "mesh"
    network._builder = Builder("tensorrt_rtx", "sm89", "fp16")
    context = create_autospec(bindings.IExecutionContext, instance=True)
    context.is_stream_capturable.return_value = False
    with pytest.raises(DeviceError, match="the engine for mesh cannot be captured"):
        network._start(context, SimpleNamespace(inputs={}, outputs={}))
    context.is_stream_capturable.assert_called_once_with(7)
