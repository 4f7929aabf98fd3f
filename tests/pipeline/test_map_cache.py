import numpy as np

import rtshadow
from benchmarks.quality.pictures import psnr
from rtshadow.backends.cpu import held
from rtshadow.backends.cpu.held import Held


def runs(images, knobs=None, scale=1.0):
    """For each image, whether the network had to run."""
    maps, recall, ran = [np.full((1, 3, 8, 8), value) for value in (scale, 0)], Held(), []
    for index, value in enumerate(images):
        ran.append(False)
        recall(
            np.full((1, 3, 8, 8), value),
            np.array(knobs[index] if knobs else 1),
            lambda: ran.append(ran.pop() or True) or maps,
        )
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
    monkeypatch.setattr(held, "_LONGEST", 0)
    assert min(map(psnr, kept, stream())) > 48
