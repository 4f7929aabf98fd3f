"""The steps between a face and its light, each on its own."""

import numpy as np
import pytest

from rtshadow.face.mesh import Face
from rtshadow.face.tracker import Track
from rtshadow.knobs import Knobs
from rtshadow.person import edges
from rtshadow.person.grid import Grid
from rtshadow.person.lamps import Lamp, Subject, place_lamps
from rtshadow.person.selection import select
from rtshadow.pipeline.geometry import Box


def regions(places, before=()):
    tracks = [Track(Face(np.zeros((468, 3)), Box(x, 300, 50)), 1.0) for x in places]
    return [lamp.region for lamp in place_lamps(tracks, [], Knobs(brighten=1), (1000, 3000, 3), before)]


def test_neighbours_share_a_lamp_and_a_region_follows_only_a_large_move():
    assert len(regions([500, 800])) == 1 and len(regions([500, 2000])) == 2
    first = regions([500])
    assert regions([540], first) == first != regions([600], first)
    assert regions([-400]) == []


def test_the_mask_moves_to_an_edge_of_colour_alone():
    samples = np.empty((3, 20, 40), np.float32)
    samples[..., :20], samples[..., 20:] = np.reshape([0.5, 0.3, 0.2], (3, 1, 1)), 1 / 3
    blurred = np.tile(np.interp(np.arange(40), [17, 23], [1, 0]).astype(np.float32), (20, 1))
    maps = edges.fit(samples, blurred)
    mask = ((maps[:3] * samples).sum(0) + maps[3]).clip(0, 1)
    assert mask[:, :20].min() > 0.65 and mask[:, 20:].max() == 0 and mask[:, :12].min() == 1


@pytest.mark.parametrize(
    ("shape", "kept"),
    [(np.s_[80:, 5:15], 1), (np.s_[10:20, 5:15], 0), (np.s_[20:, 70:98], 0)],
    ids=["a hand from below", "a thing on the wall", "another person"],
)
def test_of_the_shapes_with_no_face_only_a_hand_is_lit(shape, kept):
    found = np.zeros((100, 100), np.float32)
    found[20:, 30:60] = found[shape] = 1
    lamp = Lamp((0, 0, 100, 100), [Subject(Box(45, 35, 20), None)], [], Knobs(brighten=1), 1, 0)
    mask = select(found, lamp, Grid(lamp.region, 1), (100, 100, 3))
    assert (mask[20:, 30:60] == 1).all() and (mask[shape] == kept).all()
