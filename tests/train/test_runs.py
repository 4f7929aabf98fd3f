import json
import logging
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch

import rtshadow
from export.model_folder import export
from train.checkpoint import Checkpoint
from train.optimiser import Muon
from train.paths import ROOT
from train.recipes import RECIPES
from train.settings import Settings

SMALL = {"width": 0.25, "size": 32}


@pytest.mark.parametrize("recipe", ["live-foreign", "psm-facial", "fse"])
def test_a_stopped_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch, request, recipe):
    if recipe != "live-foreign":
        request.getfixturevalue("vgg")
    train = partial(train, recipe=recipe, **SMALL)
    whole, save = train(tmp_path / "whole"), Checkpoint.save

    def save_and_stop(self, run):
        save(self, run)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_and_stop)
        train(tmp_path / "stopped")
    assert Checkpoint.load(tmp_path / "stopped").step == 2
    torch.testing.assert_close(train(tmp_path / "stopped").weights, whole.weights, rtol=0, atol=0)
    assert (tmp_path / "whole" / "samples.jpg").exists() and any((tmp_path / "whole").glob("events.*"))
    with pytest.raises(rtshadow.Error, match="other seed"):
        train(tmp_path / "whole", seed=1)


def test_runs_export_to_a_folder_that_the_product_runs(train, tmp_path, shadowed):
    """The stages have different sizes, and come in two exports."""
    train(tmp_path / "foreign", size=64)
    train(tmp_path / "facial", "live-facial")
    for run in ("foreign", "facial"):
        export([tmp_path / run], tmp_path / "model")
    stages = json.loads((tmp_path / "model" / "card.json").read_text())["stages"]
    assert {name: stage["size"] for name, stage in stages.items()} == {"foreign": 64, "facial": 128}
    change = np.abs(rtshadow.enhance(shadowed, model=tmp_path / "model", brighten=1).astype(int) - shadowed)
    assert change[:220].max() > 5 and change[220:].max() == 0


def test_loading_a_checkpoint_runs_no_code(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"format": 1, "weights": Call()}, tmp_path / "checkpoint.pt")
    with pytest.raises(rtshadow.Error, match="more than weights"):
        Checkpoint.load(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_from_before_the_papers_recipes_exports_and_resumes(train, tmp_path):
    shape = {"widths": [16, 32, 64, 96, 128], "down": [1, 1, 1, 1, 1], "up": [2, 2, 1, 1, 1], "head": 3}
    settings = {"recipe": "live-foreign", "steps": 4, "batch": 2, "seed": 0, "without": [], "shape": shape}
    settings |= {"size": 128, "margin": 1.6, "portraits": 6}
    network = RECIPES["live-foreign"].network(**shape).to(memory_format=torch.channels_last)
    weights, optimiser = network.state_dict(), Muon(network, 0.01, 4).state()
    assert weights["body.facts.weight"].shape == (128, 1, 1, 1)
    state = {"settings": settings, "step": 2, "weights": weights, "optimiser": optimiser, "figures": {}}
    torch.save({"format": 1, **state}, tmp_path / "checkpoint.pt")
    export([tmp_path], tmp_path / "model")
    assert (tmp_path / "model" / "foreign.onnx").exists()
    resumed = train(tmp_path, steps=None, batch=None)
    assert (resumed.step, resumed.settings.batch, resumed.settings.shape) == (4, 2, shape)


def test_unusable_files_are_counted_and_the_run_names_its_vgg(train, tmp_path, caplog, vgg, monkeypatch):
    from train import perceptual

    def without_vgg19(name, _, download=perceptual.hf_hub_download):
        if "vgg19" in name:
            raise OSError("not there")
        return download(name, _)

    monkeypatch.setattr(perceptual, "hf_hub_download", without_vgg19)
    with caplog.at_level(logging.INFO, "train"):
        settings = train(tmp_path, "psm-foreign", **SMALL).settings
    assert (settings.portraits, settings.features) == (6, "vgg16")
    assert "2 of 8 pictures" in caplog.text and "VGG-16 stands in" in caplog.text


@pytest.mark.parametrize(
    ("recipe", "changes", "cause"),
    [
        ("gan", {}, "no recipe"),
        ("fse", {"without": ["mirror"]}, "no part 'mirror'"),
        ("fse", {"without": ["coarse", "refine"]}, "nothing would remove"),
        ("psm-facial", {"synthesis": "asfw"}, "cannot train on"),
        ("psm-foreign", {"size": 100}, "multiple of 32"),
    ],
)
def test_a_wrong_choice_names_its_cause(recipe, changes, cause):
    with pytest.raises(rtshadow.Error, match=cause):
        Settings.of(recipe, **changes)


# `python -m train`, which after step 2 writes down each process's pairs and weights, and can be killed then.
WATCHED = """
import os, runpy, signal, sys, torch
from pathlib import Path
from train import loop, optimiser
from train.synthesis.studio import Studio
loop.CACHE, notes, kill = Path(sys.argv.pop()), Path(sys.argv.pop()), sys.argv.pop() == "kill"
Studio.count = lambda self, count: 8
step, forward, seen = optimiser.Optimiser.step, loop._Scored.forward, []
loop._Scored.forward = lambda self, pairs: seen.append(pairs.source) or forward(self, pairs)
def watched(self, index):
    step(self, index)
    if index == 2:
        torch.save([seen[-1], list(self._network.parameters())], notes / os.environ["RANK"])
        if kill:
            os.kill(os.getpid(), signal.SIGKILL)
optimiser.Optimiser.step = watched
runpy.run_module("train", run_name="__main__")
"""


def test_two_processes_share_a_run_and_resume_after_a_kill(faces, cache, tmp_path):
    (script := tmp_path / "watched.py").write_text(WATCHED)

    def launch(run, fate):
        torchrun = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--nproc-per-node=2",
            "--rdzv-backend=c10d",
        ]
        loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        options = [
            "--synthesis=asfw",
            "--size=32",
            "--steps=4",
            "--batch=4",
            "--save-every=2",
            "--no-compile",
        ]
        command = [
            *torchrun,
            *loopback,
            script,
            "live-foreign",
            *options,
            "--faces",
            faces,
            "-o",
            tmp_path / run,
        ]
        environment = os.environ | {"PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": ""}
        if sys.platform == "linux":
            environment["GLOO_SOCKET_IFNAME"] = "lo"
        return subprocess.run(
            [*command, fate, tmp_path, cache], env=environment, capture_output=True, text=True
        )

    whole = launch("whole", "live")
    assert whole.returncode == 0, whole.stderr
    (pairs, weights), (other_pairs, other_weights) = (torch.load(tmp_path / rank) for rank in "01")
    assert len(pairs) == 2 and not torch.equal(pairs, other_pairs)
    torch.testing.assert_close(weights, other_weights, rtol=0, atol=0)

    assert launch("killed", "kill").returncode and Checkpoint.load(tmp_path / "killed").step == 2
    assert launch("killed", "live").returncode == 0
    torch.testing.assert_close(*(Checkpoint.load(tmp_path / run).weights for run in ("whole", "killed")))
