import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtshadow.pipeline import reference
from rtshadow.pipeline.blending import weight
from rtshadow.pipeline.geometry import Box

boxes = st.builds(Box, st.floats(0, 100), st.floats(0, 100), st.floats(30, 120), st.just(0))


@given(boxes)
def test_to_crop_undoes_the_matrix(box):
    points = np.array([[0, 0], [17.5, 3], [64, 64]])
    in_frame = points @ box.matrix(64)[:, :2].T + box.matrix(64)[:, 2]
    assert box.to_crop(in_frame, 64) == pytest.approx(points, abs=1e-3)


@given(st.lists(boxes, min_size=1, max_size=4))
def test_no_pixel_is_corrected_twice(heads):
    frame = np.zeros((100, 100, 3), np.float32)
    for index, head in enumerate(heads):
        change = np.zeros((6, 128, 128), np.float32)
        change[3:] = weight(head, heads[:index] + heads[index + 1 :], 128)
        reference.composite(frame, change, head)
    assert 0.4 < frame.max() < 1.03


def test_a_correction_fades_to_nothing_at_its_edge():
    window = weight(Box(0, 0, 10), [], 128)
    assert window[32:96, 32:96].min() == 1
    assert not window[[0, -1]].any() and not window[:, [0, -1]].any()
