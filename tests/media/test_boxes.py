from hypothesis import given
from hypothesis import strategies as st

from rtshadow.media.video import boxes

BOXES = st.lists(st.tuples(st.binary(min_size=4, max_size=4), st.binary(max_size=40)), max_size=5)


@given(BOXES)
def test_boxes_come_back_as_they_were_packed(some):
    assert boxes.parse(boxes.pack(some)) == some


@given(BOXES, st.integers(0, 200))
def test_a_cut_file_gives_its_whole_boxes(some, size):
    found = boxes.parse(boxes.pack(some)[:size])
    assert found == some[: len(found)]
    assert found == some or len(boxes.pack(some[: len(found) + 1])) > size
