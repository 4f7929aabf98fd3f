import colorsys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtshadow.pipeline.light import CEILING
from rtshadow.pipeline.reference import tone

gains, glares = st.floats(1, 5), st.floats(0, 0.2)
COLOURS = np.random.default_rng(0).random((3, 200))


@given(gains, glares)
def test_colours_get_lighter_and_keep_their_hue_and_none_clips(gain, glare):
    lit = tone(COLOURS, gain, glare)
    assert (lit >= COLOURS - 1e-9).all() and (lit.max(0) <= np.maximum(COLOURS.max(0), CEILING) + 1e-9).all()
    before, after = ([colorsys.rgb_to_hsv(*colour)[0] for colour in side.T] for side in (COLOURS, lit))
    assert after == pytest.approx(before)


@given(gains, glares, st.floats(0.2, 1), st.floats(0.2, 1))
def test_a_lighter_shade_stays_lighter(gain, glare, green, blue):
    shades = np.outer([1, green, blue], np.linspace(0, 1, 256))
    assert np.diff(tone(shades, gain, glare)).min() >= -1e-9


def test_a_stop_doubles_the_light_of_a_dark_grey_unless_that_is_glare():
    grey = np.full((3, 1), 0.1)
    assert tone(grey, 2, 0) ** 2 == pytest.approx(2 * grey**2, rel=0.02)
    assert tone(grey, 2, 0.1) == pytest.approx(grey)


def test_skin_under_a_warm_lamp_gets_no_more_orange():
    skin = np.array([[165], [80], [40]]) / 255
    assert np.ptp(tone(skin, 4, 0)) < 1.05 * np.ptp(skin)
