"""The stage `fine`: which models have it, and when it runs."""

import json
from collections import Counter

import cv2
import numpy as np
import pytest

import rtshadow
from benchmarks.quality.shadows import bars
from benchmarks.quality.texture import detail_error
from rtshadow import models
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.face.grain import LEAST_IN_STREAM, SHARE_IN_PHOTO
from rtshadow.models import open_model
from rtshadow.pipeline.geometry import Box
from tests.models.made_up import write_model

REMOVE = {"device": "cpu", "remove": 1, "soften": 0, "fill": 0}
EVERY_STAGE = ["foreign", "fine", "facial", "parts"]


@pytest.fixture
def runs(monkeypatch):
    """How often each network has run."""
    counts, load = Counter(), onnxruntime.load

    def counted(path):
        return lambda *inputs: counts.update([path.stem]) or load(path)(*inputs)

    monkeypatch.setattr(onnxruntime, "load", counted)
    return counts


def test_a_folder_takes_it_from_live_only_together_with_the_foreign_stage(tmp_path, monkeypatch):
    own_foreign, own_facial, own_fine = (
        write_model(tmp_path / n, [n]) for n in ("foreign", "facial", "fine")
    )
    live = write_model(tmp_path / "live", EVERY_STAGE)
    monkeypatch.setattr(models, "_SHIPPED", tmp_path)
    assert open_model(own_foreign).fine is None
    assert open_model(own_facial).fine.path.parent == live
    assert open_model(own_fine).fine.path.parent == own_fine


def test_it_runs_only_under_a_cast_shadow_and_in_that_same_frame(portrait, shadowed, runs):
    with rtshadow.Enhancer(device="cpu") as enhancer:
        counts = []
        for frame in [portrait] * 2 + [shadowed] * 2 + [portrait] * 2:
            enhancer.process(frame)
            counts.append(runs["fine"])
        enhancer.remove = 0
        enhancer.process(shadowed)
    assert counts == [0, 0, 1, 2, 2, 2] and runs["fine"] == 2


def test_warming_up_runs_it(runs):
    with rtshadow.Enhancer(device="cpu") as enhancer:
        enhancer.warm_up()
    assert runs["fine"] == 1


def test_its_effect_grows_with_its_share_and_starts_with_no_step(tmp_path, shadowed, monkeypatch):
    folder = write_model(tmp_path, EVERY_STAGE)

    def enhanced(share):
        monkeypatch.setattr(cpu, "fine_share", lambda *_: np.array(share, np.float32))
        return rtshadow.enhance(shadowed // 2, model=folder, **REMOVE).astype(int)

    none, least, half, whole = map(enhanced, (0, 0.001, 0.5, 1))
    assert (whole - none).max() > 8
    # The coarse maps are enlarged twice on the fine stage's path, which rounds their sharpest corners.
    for error in (np.abs(least - none), np.abs(half - (none + whole) / 2)):
        assert error.max() <= 2 and (error > 1).sum() < 20


def test_it_is_told_how_noisy_the_face_is_and_follows_a_change(tmp_path, shadowed, monkeypatch):
    folder, told, load = write_model(tmp_path, EVERY_STAGE), [], onnxruntime.load

    def listening(path):
        return (lambda *x: told.append(x[3].item()) or load(path)(*x)) if path.stem == "fine" else load(path)

    monkeypatch.setattr(onnxruntime, "load", listening)
    clean = cv2.GaussianBlur(shadowed, (0, 0), 1)
    noisy = np.random.default_rng(0).normal(clean, 4).round().clip(0, 255).astype(np.uint8)
    for picture in (clean, noisy):
        rtshadow.enhance(picture, model=folder, **REMOVE)
    with rtshadow.Enhancer(model=folder, **REMOVE) as enhancer:
        for tenth, frame in enumerate([clean] + [noisy] * 30):
            enhancer.process(frame, tenth / 10)
    assert told[:3] == [0, SHARE_IN_PHOTO, LEAST_IN_STREAM] and told[-1] > 0.95
    assert np.diff(told[2:]).min() >= 0 and np.diff(told[2:]).max() < (1 - LEAST_IN_STREAM) / 2


def test_it_keeps_more_texture_and_leaves_less_of_the_edge(tmp_path, portrait):
    """Against the shipped model without it."""
    live = open_model("live").fine.path.parent
    card = json.loads((live / "card.json").read_text())
    del card["stages"]["fine"]
    (tmp_path / "card.json").write_text(json.dumps(card))
    for name in card["stages"]:
        (tmp_path / f"{name}.onnx").write_bytes((live / f"{name}.onnx").read_bytes())
    truth = cv2.resize(portrait[:256, 100:356], None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    source, _ = bars(truth, Box(375, 366, 300), angle=1)
    face = np.s_[260:480, 280:470]

    def error(model):
        return detail_error(rtshadow.enhance(source, model=model, **REMOVE), truth, face)

    assert error("live") < 0.9 * error(tmp_path)
