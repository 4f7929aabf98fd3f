import json
import logging
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

import rtshadow
from export.model_folder import export
from train.checkpoint import Checkpoint
from train.paths import ROOT, WEIGHTS
from train.recipes import RECIPES
from train.settings import Settings

SMALL = {"width": 0.25, "size": 32}


@pytest.mark.parametrize("recipe", ["live-foreign", "live-parts", "psm-facial", "fse"])
def test_a_stopped_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch, request, recipe):
    if not recipe.startswith("live-"):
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
    change = np.abs(rtshadow.enhance(shadowed, model=tmp_path / "model", fill=1).astype(int) - shadowed)
    assert change[:220].max() > 5 and change[220:].max() == 0


def test_loading_a_checkpoint_runs_no_code(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"format": 1, "weights": Call()}, tmp_path / "checkpoint.pt")
    with pytest.raises(rtshadow.Error, match="more than weights"):
        Checkpoint.load(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def released(data):
    if not (folder := data.parent / "released" / "652ec05").is_dir():
        pytest.skip(f"needs {folder}")
    return folder


def test_released_checkpoints_export_to_the_model_that_was_released_with_them(released, tmp_path, shadowed):
    export([released / "run-foreign", released / "run-facial"], tmp_path)
    ours, theirs = (rtshadow.enhance(shadowed, model=m, fill=1) for m in (tmp_path, released / "model"))
    assert np.abs(ours.astype(int) - theirs).max() <= 1 and np.abs(ours.astype(int) - shadowed).max() > 5


@pytest.mark.parametrize("stage", ["foreign", "facial"])
def test_a_released_run_resumes_with_its_own_settings(released, train, tmp_path, stage):
    state = torch.load(released / f"run-{stage}" / "checkpoint.pt", weights_only=True)
    torch.save(state | {"step": 58}, tmp_path / "checkpoint.pt")
    resumed = train(tmp_path, f"live-{stage}", steps=None, batch=None)
    assert (resumed.step, resumed.settings.batch, resumed.settings.guides) == (60, 4, [])
    assert resumed.settings.shape["widths"] == state["settings"]["shape"]["widths"]


@pytest.mark.parametrize("option", ["steps", "batch"])
def test_resuming_refuses_another_value_even_if_it_is_the_recipes(train, tmp_path, option):
    train(tmp_path, **SMALL)
    with pytest.raises(rtshadow.Error, match=f"other {option}"):
        train(tmp_path, **{option: getattr(RECIPES["live-foreign"], option)})


def test_an_interrupted_export_pairs_no_card_with_other_weights(train, tmp_path, monkeypatch):
    for seed in (0, 1):
        train(tmp_path / str(seed), seed=seed, **SMALL)
    export([WEIGHTS / "facial", tmp_path / "0"], folder := tmp_path / "model")
    replace = Path.replace

    def replace_and_stop(self, target):
        replace(self, target)
        if target.suffix == ".onnx":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_and_stop)
        export([tmp_path / "1"], folder)
    assert list(json.loads((folder / "card.json").read_text())["stages"]) == ["facial"]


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
from train.synthesis.assets import Assets
loop.CACHE, notes, kill = Path(sys.argv.pop()), Path(sys.argv.pop()), sys.argv.pop() == "kill"
Assets.count = lambda self, count: 8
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
