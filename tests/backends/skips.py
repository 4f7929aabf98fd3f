"""Arguments for `count_skips` that lie on both sides of each of its limits."""

import numpy as np
from hypothesis import strategies as st

from rtshadow.pipeline.state import IDLE_CHANGE, MAX_SKIPS, ForeignCache


@st.composite
def skip_arguments(draw):
    side, rng = draw(st.sampled_from([1, 7, 40, 128, 131])), np.random.default_rng(draw(st.integers(0, 99)))
    crop, scale, offset, change = rng.uniform(-1, 1, (4, 1, 3, side, side)).astype(np.float32)
    done = draw(st.sampled_from([0, 0, 1, 2, 3, 6, np.nan])) * IDLE_CHANGE
    crop, light = 0.4 + 0.03 * crop, draw(st.sampled_from([0, 0.04, 0.06, 0.08, 0.12, 0.3]))
    skips = np.array(draw(st.sampled_from([0, 1, MAX_SKIPS - 1, MAX_SKIPS])), np.float32)
    cache = ForeignCache(1 + done * scale, done * offset, crop, 0 * crop, skips)
    return cache, crop + light * change, rng.random((side, side), np.float32)
