"""When the facial maps of an earlier frame are reused."""

from pathlib import Path

import numpy as np

import rtshadow
from rtshadow.models import Model, Stage
from rtshadow.pipeline import reference, state
from rtshadow.pipeline.state import MapCache, blank_state
from tests.pictures import psnr


def runs(images, knobs=None, scale=1.0):
    """For each image, whether the network had to run."""
    maps, ran = [np.full((1, 3, 8, 8), value) for value in (scale, 0)], []
    stage = Stage(Path(), 8, (), {})
    cache = blank_state(Model(1.6, stage, stage), reference.put).facial
    for index, value in enumerate(images):
        inputs = np.full((1, 3, 8, 8), value), np.full((1, 3), knobs[index] if knobs else 1)
        reuses = reference.count_reuses(cache, *inputs)
        cache = cache._replace(reuses=reuses) if reuses else MapCache(*maps, *inputs, reuses)
        ran.append(not reuses)
    return ran


def test_maps_serve_at_most_four_frames():
    assert runs([0.5] * 6) == [True, False, False, False, True, False]


def test_a_knob_or_the_light_changing_shows_at_once():
    assert runs([0.5] * 3, knobs=[1, 0.9, 0.9]) == [True, True, False]
    assert runs([0.5, 0.6]) == [True, True]


def test_strong_maps_bear_less_motion_than_idle_ones():
    assert [runs([0.5, 0.505], scale=scale)[1] for scale in (1.0, 1.5)] == [False, True]


def test_a_side_lit_face_that_drifts_looks_as_with_fresh_maps(portrait, monkeypatch):
    side_lit = (portrait * np.interp(np.arange(512), [215, 240], [1, 0.35])[:, None]).astype(np.uint8)

    def stream():
        with rtshadow.Enhancer(device="cpu") as enhancer:
            return [
                enhancer.process(np.roll(side_lit, index // 2, 1))[40:210, 140:310] for index in range(12)
            ]

    kept = stream()
    monkeypatch.setattr(state, "MAX_REUSES", 0)
    assert min(map(psnr, kept, stream())) > 48
