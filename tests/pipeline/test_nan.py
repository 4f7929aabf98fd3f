"""A network that gives NaN or infinity must not spoil later frames."""

import numpy as np
import pytest

import rtshadow
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.pipeline import reference
from tests.pictures import psnr


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("ops", [reference, cpu])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_it_becomes_no_change(ops, bad):
    good, broken = np.ones((1, 3, 5, 5), np.float32), np.full((1, 3, 5, 5), bad, np.float32)
    assert not ops.join(good, good, 1.0, broken, broken).any()
    assert not ops.join(broken, broken, 1.0, good, 0 * good).any()
    assert np.isfinite(ops.correct(good, broken, broken, 1.0)).all()


@pytest.mark.parametrize("network", ["foreign", "facial", "mesh"])
def test_a_stream_recovers_from_one_bad_run(network, shadowed, monkeypatch):
    def stream():
        with rtshadow.Enhancer(device="cpu") as enhancer:
            return [enhancer.process(shadowed, index / 5) for index in range(16)][-1][40:210, 140:310]

    expected, load, runs = stream(), onnxruntime.load, []

    def failing_once(path):
        def run(*inputs):
            outputs = load(path)(*inputs)
            runs.append(path)
            if len(runs) == 3:
                outputs[0][...] = np.nan
            return outputs

        return run if path.stem == network else load(path)

    monkeypatch.setattr(onnxruntime, "load", failing_once)
    assert psnr(stream(), expected) > 40 and len(runs) > 3
