"""The stage `parts`, whose output the other two stages can take."""

import json
from collections import defaultdict

import numpy as np
import pytest
from typer.testing import CliRunner

import rtshadow
from rtshadow import models
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cuda.tensorrt.prebuild import build_engines
from rtshadow.cli import app
from rtshadow.errors import ModelError
from rtshadow.models import PARTS_SHAPE, open_model
from tests.backends.cuda.support import source_of
from tests.models.made_up import write_model


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "model")


@pytest.fixture
def calls(monkeypatch):
    """For each network, the inputs and the outputs of its runs on the CPU."""
    seen, load = defaultdict(list), onnxruntime.load

    def spy(path):
        def run(*inputs):
            seen[path.stem].append((inputs, load(path)(*inputs)))
            return seen[path.stem][-1][1]

        return run

    monkeypatch.setattr(onnxruntime, "load", spy)
    return seen


def edit(folder, change):
    card = json.loads((folder / "card.json").read_text())
    change(card)
    (folder / "card.json").write_text(json.dumps(card))


def test_parts_runs_once_on_the_uncorrected_crop_and_both_stages_get_its_output(folder, shadowed, calls):
    rtshadow.enhance(shadowed, model=folder)
    rtshadow.enhance(shadowed, model=folder, remove=0)
    (both_inputs, (parts,)), (facial_only_inputs, _) = calls["parts"]
    assert parts.shape == PARTS_SHAPE and np.array_equal(both_inputs[0], facial_only_inputs[0])
    assert calls["foreign"][0][0][1] is parts and calls["facial"][0][0][1] is parts


def test_parts_runs_only_with_a_stage_that_takes_it(tmp_path, shadowed, calls):
    folder = write_model(tmp_path, ["facial", "parts"])
    with rtshadow.Enhancer(model=folder, device="cpu", remove=0) as enhancer:
        for _ in range(8):
            enhancer.process(shadowed)
    assert 0 < len(calls["parts"]) == len(calls["facial"]) < 8


def test_a_folder_takes_parts_from_live_only_if_it_needs_it(tmp_path, monkeypatch):
    needs = write_model(tmp_path / "needs", ["foreign", "facial"])
    needs_not = write_model(tmp_path / "needs_not", ["foreign", "facial"])
    edit(needs_not, lambda card: [entry.update(inputs=["image"]) for entry in card["stages"].values()])
    live = write_model(tmp_path / "live")
    monkeypatch.setattr(models, "_SHIPPED", tmp_path)
    assert open_model(needs).parts.path == live / "parts.onnx" and open_model(needs_not).parts is None
    edit(needs, lambda card: card.update(margin=3))
    with pytest.raises(ModelError, match="takes parts from 'live', so its margin"):
        open_model(needs)
    edit(live, lambda card: card["stages"].pop("parts"))
    with pytest.raises(ModelError, match="needs the stage parts"):
        open_model(needs)


def test_parts_of_another_shape_are_refused(tmp_path, shadowed):
    with pytest.raises(ModelError, match="one output of 1×7×64×64"):
        rtshadow.enhance(shadowed, model=write_model(tmp_path, parts_side=32))


def test_bench_times_parts(folder):
    arguments = ["bench", "--device", "cpu", "--frames", "2", "--size", "480x640", "--json", "--model"]
    assert (
        "parts network"
        in json.loads(CliRunner().invoke(app, [*arguments, str(folder)]).stdout)["milliseconds"]
    )


def test_build_makes_an_engine_for_parts(folder, tmp_path):
    pytest.importorskip("tensorrt_rtx_bindings", reason="needs the cuda extra")
    model = open_model(folder)
    assert model.parts in model.stages
    assert build_engines(model, "fp16", "sm89", tmp_path).startswith(f"{4 + len(model.stages)} engines")
    assert len(list(tmp_path.glob("parts-*.engine"))) == 1


def test_the_pytorch_baseline_knows_their_operators(folder):
    torch = pytest.importorskip("torch")
    from benchmarks.torch_onnx import TorchModel

    for stage in open_model(folder).stages:
        source = source_of(stage.path, "fp32")
        inputs = [np.random.default_rng(0).random(shape, np.float32) for shape in source.inputs.values()]
        results = TorchModel(source.onnx, "cpu")(*map(torch.from_numpy, inputs))
        for result, expected in zip(results, onnxruntime.load(stage.path)(*inputs), strict=True):
            np.testing.assert_allclose(result.numpy(), expected, atol=1e-5)
