"""Training that goes on from trained weights."""

import dataclasses
import json

import numpy as np
import pytest
import torch

import rtshadow
from export.model_folder import export
from rtshadow.backends.cpu import onnxruntime
from rtshadow.models import open_model
from train.checkpoint import Checkpoint
from train.paths import ROOT, WEIGHTS
from train.start import grow, trained

STAGES = ["parts", "foreign", "fine", "facial"]


def inputs_of(stage):
    generator = torch.Generator().manual_seed(0)
    return [torch.rand(shape, generator=generator) for shape in stage.input_shapes().values()]


@pytest.mark.parametrize("name", STAGES)
@torch.no_grad()
def test_the_committed_weights_are_those_of_the_shipped_network(name):
    saved, stage = trained("live", name), getattr(open_model("live"), name)
    card = json.loads((ROOT / "rtshadow/models/live/card.json").read_text())
    assert card["stages"][name]["training"] == saved.summary() | {"lineage": saved.lineage}
    shipped = onnxruntime.load(stage.path)(*(x.numpy() for x in inputs_of(stage)))
    for one, other in zip(shipped, saved.network()(*inputs_of(stage)), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", STAGES)
@torch.no_grad()
def test_a_wider_and_deeper_network_starts_out_computing_the_same(name):
    saved, inputs = trained("live", name), inputs_of(getattr(open_model("live"), name))
    shape = saved.settings.shape
    larger = shape | {"widths": [w + 8 for w in shape["widths"]], "up": [n + 1 for n in shape["up"]]}
    network = dataclasses.replace(saved.settings, shape=larger).network().eval()
    grow(network, saved)
    torch.testing.assert_close(network(*inputs), saved.network()(*inputs), rtol=1e-3, atol=1e-4)


def test_a_run_records_the_runs_that_it_came_from(train, tmp_path):
    shipped = trained("live", "foreign")
    first = train(tmp_path / "first", start="live", rate=1e-5)
    second = train(tmp_path / "second", start=tmp_path / "first", rate=1e-5, width=1.25)
    assert second.lineage == [*shipped.lineage, shipped.summary(), first.summary()]
    assert second.settings.guide == trained("live", "parts").digest()
    torch.testing.assert_close(
        *(one.weights["body.head.weight"] for one in (first, shipped)), rtol=0, atol=1e-4
    )
    export([tmp_path / "second"], tmp_path / "model", tmp_path / "weights")
    card = json.loads((tmp_path / "model" / "card.json").read_text())
    assert card["stages"]["foreign"]["training"]["lineage"] == second.lineage
    assert Checkpoint.load(tmp_path / "weights" / "foreign").digest() == second.digest()


def test_weights_that_cannot_be_used_say_why(train, tmp_path):
    with pytest.raises(rtshadow.Error, match="holds the stage facial, not foreign"):
        train(tmp_path, start=WEIGHTS / "facial")
    with pytest.raises(rtshadow.Error, match="do not fit"):
        train(tmp_path, start="live", width=0.5)
    trained("live", "foreign").save(tmp_path)
    with pytest.raises(rtshadow.Error, match="only weights"):
        train(tmp_path, steps=None, batch=None)


def test_a_run_does_not_resume_with_another_parts_network(train, tmp_path):
    train(tmp_path / "parts", "live-parts", width=0.25)
    train(tmp_path / "foreign", parts=tmp_path / "parts", width=0.25, size=32)
    with pytest.raises(rtshadow.Error, match="another parts network"):
        train(tmp_path / "foreign")
