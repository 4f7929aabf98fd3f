"""When the foreign network, the mesh and the detector are skipped, and that it does not show."""

from collections import Counter
from itertools import islice

import cv2
import numpy as np
import pytest

from benchmarks.quality.skipping import UNSEEN, compare, decibels, with_shadows
from benchmarks.quality.streams import timed_frames
from rtshadow import Enhancer
from rtshadow.backends.cpu.onnxruntime import OnnxRunner
from rtshadow.pipeline import reference
from rtshadow.pipeline.state import MAX_SKIPS, ForeignCache
from tests.models.made_up import write_idle_model


@pytest.fixture
def runs(monkeypatch):
    """How often each network has run."""
    counts, call = Counter(), OnnxRunner.__call__
    monkeypatch.setattr(
        OnnxRunner, "__call__", lambda self, *inputs: counts.update([self._path.stem]) or call(self, *inputs)
    )
    return counts


STRIPES = np.tile(np.float32([0.3] * 8 + [0.6] * 8), (1, 3, 128, 8))


def skips(image, scale=1.0, before=0):
    cache = ForeignCache(np.full_like(STRIPES, scale), 0 * STRIPES, STRIPES, None, np.array(before))
    return reference.count_skips(cache, image, np.ones((128, 128), np.float32))


def test_noise_and_a_small_movement_are_not_a_change_of_light():
    assert skips(STRIPES + np.random.default_rng(0).normal(0, 3 / 255, STRIPES.shape)) == 1
    assert skips(np.concatenate([STRIPES[..., :2], STRIPES[..., :-2]], -1), before=3) == 4


@pytest.mark.parametrize(("side", "light"), [(8, 0.5), (8, 1.6), (64, 0.88)])
def test_a_small_or_a_faint_shadow_is_noticed(side, light):
    image = STRIPES.copy()
    image[..., 40 : 40 + side, 40 : 40 + side] *= light
    assert skips(image) == 0


def test_maps_that_lift_something_or_are_old_or_not_finite_are_not_kept():
    assert skips(STRIPES, scale=1.01) == skips(STRIPES, before=MAX_SKIPS) == skips(STRIPES, scale=np.nan) == 0


def test_a_calm_head_skips_most_runs_and_a_shadow_ends_that_at_once(tmp_path, portrait, shadowed, runs):
    with Enhancer(device="cpu", model=write_idle_model(tmp_path)) as enhancer:
        for _ in range(12):
            enhancer.process(portrait)
        runs.clear()
        for _ in range(16):
            enhancer.process(portrait)
            assert len(enhancer.last_faces) == 1
        assert runs["foreign"] == runs["parts"] <= 3 and runs["mesh"] <= 8
        for frame in [shadowed, portrait, portrait, shadowed, *[portrait] * 3, 0 * portrait]:
            before = runs["foreign"]
            enhancer.process(frame)
            assert frame is portrait or runs["foreign"] == before + 1
        assert not enhancer.last_faces


def test_an_empty_room_is_seldom_searched_and_a_face_is_found_as_soon(portrait, runs):
    room = cv2.GaussianBlur(portrait, (0, 0), 30)
    with Enhancer(device="cpu") as enhancer:
        for _ in range(4):
            enhancer.process(room)
        runs.clear()
        for _ in range(20):
            enhancer.process(room)
        assert not runs
        for _ in range(2):
            enhancer.process(portrait)
        assert len(enhancer.last_faces) == 1


@pytest.mark.parametrize("name", ["single_face.mp4", "sign_again.mkv"])
def test_skipping_does_not_show_even_as_a_shadow_arrives(data, name):
    """`python -m benchmarks.quality skipping` measures this on every clip."""
    arrivals = (20, 33, 47)
    with Enhancer(device="cpu") as enhancer, Enhancer(device="cpu") as thorough:
        clip = with_shadows(enhancer, islice(timed_frames(data / "video" / name), 48), arrivals)
        errors = np.array(list(compare(enhancer, thorough, clip)))
    assert decibels(*np.delete(errors, arrivals, 0).sum(0)) >= UNSEEN
    assert all(errors[index, 1] and decibels(*errors[index]) >= UNSEEN for index in arrivals)
