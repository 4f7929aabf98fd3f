"""Random lights, for testing each backend's `relight`."""

import numpy as np
from numpy.testing import assert_allclose

from rtshadow.pipeline import reference
from rtshadow.pipeline.light import Light


def random_light(rng, frame):
    """A light whose mask is 0 in patches, and a history that is near the frame."""
    rows, columns = rng.integers(1, 12, 2)
    maps = rng.uniform(-1, 1, (5, rows, columns))
    maps[3] += rng.choice([-4, 0, 0.5, 4], (rows, columns))
    maps[3, :, : rng.integers(columns)] -= 9 * rng.integers(2, size=(rows, 1))
    maps[4] = np.abs(maps[4])
    left, top, step = (float(n) for n in (*rng.integers(-40, 40, 2) / 4, rng.integers(2, 40) / 4))
    tint = tuple(rng.uniform(0.7, 1, 3))
    light = Light(maps.astype(np.float32), left, top, step, (0, 0, 0, 0), rng.uniform(1, 5), tint, 0.05, 0.1)
    near = frame.transpose(2, 0, 1) / reference.white(frame.dtype) + rng.normal(
        0, 0.04, (3, *frame.shape[:2])
    )
    return light, (near.clip(0, 1) * 65535).astype(np.uint16, order="C")


def assert_relit(result, history, frame, light, history_before):
    """`result` and `history` are what the reference makes of `frame` and `history_before`."""
    expected, expected_history = frame.copy(), None if history is None else history_before.copy()
    reference.relight(expected, light, expected_history)
    top = reference.white(frame.dtype)
    assert_allclose(result.astype(float), expected, atol=1e-4 * top + (top > 1))
    if history is not None:
        lit = np.abs(expected.astype(float) - frame).max(2) > 1e-3 * top
        assert_allclose(history[:, lit].astype(int), expected_history[:, lit], atol=1)
