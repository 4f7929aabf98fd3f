import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtshadow.face.grain import grain, noisiness
from rtshadow.pipeline.geometry import Box


@given(st.floats(1, 8), st.floats(100, 900), st.sampled_from([np.uint8, np.uint16]))
def test_it_reads_the_noise_and_not_the_shading_or_an_edge(levels, size, dtype):
    y, x = np.mgrid[:300, :300]
    grey = np.random.default_rng(0).normal(60 + x / 4 + 70 * (x + y > 300), levels)
    picture = (grey[..., None].repeat(3, 2) * (np.iinfo(dtype).max / 255)).round().astype(dtype)
    assert 255 * grain(picture, Box(150, 150, size)) == pytest.approx(0.9 * levels, rel=0.15)


@given(st.floats(-300, 300), st.floats(-300, 300), st.floats(1, 500))
def test_a_flat_picture_is_clean_wherever_the_face_is(x, y, size):
    assert noisiness(grain(np.full((40, 60, 3), 90, np.uint8), Box(x, y, size))) == 0
