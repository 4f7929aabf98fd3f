"""The benchmarks' PyTorch code computes what the product does, or its times would mean nothing."""

from functools import partial

import numpy as np
import pytest

from benchmarks.runners import CustomEnhancer, need_torch_on_gpu
from rtshadow import Enhancer
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cuda.onnx_files import onnx_files
from rtshadow.models import open_model
from tests.backends.cuda.support import assert_agrees, drifting, source_of


def test_every_model_matches_onnx_runtime():
    torch = pytest.importorskip("torch")
    from benchmarks.torch_onnx import TorchModel

    rng = np.random.default_rng(0)
    for path in onnx_files(open_model("live")):
        source = source_of(path, "fp32")
        inputs = [rng.random(shape, np.float32) for shape in source.inputs.values()]
        results = TorchModel(source.onnx, "cpu")(*map(torch.from_numpy, inputs))
        for result, expected in zip(results, onnxruntime.load(path)(*inputs), strict=True):
            np.testing.assert_allclose(result.numpy(), expected, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(
    ("name", "precision"), [("cpu", "fp32"), pytest.param("cuda", "fp16", marks=pytest.mark.gpu)]
)
def test_the_eager_baseline_matches_the_cpu_path(shadowed, name, precision):
    pytest.importorskip("torch")
    from benchmarks.torch_eager import EagerBackend

    if name == "cuda":
        need_torch_on_gpu()
    backend = partial(EagerBackend, name=name, precision=precision)
    with CustomEnhancer(backend) as eager, Enhancer(device="cpu") as cpu:
        for frame in drifting(np.hstack([shadowed[:260, 150:290]] * 2), 3):
            assert_agrees(eager.process(frame), cpu.process(frame), frame)
        assert len(eager.last_faces) == 2
