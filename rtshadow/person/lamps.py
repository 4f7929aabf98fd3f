"""Which parts of a frame are lit. People who are near each other share one lamp."""

from collections.abc import Sequence
from typing import NamedTuple

from rtshadow.face.tracker import Track
from rtshadow.knobs import Knobs
from rtshadow.pipeline.geometry import Array, Box, Rect, area, clipped, contains, merged

#: How far a body can reach from the centre of its face, in face sizes: sideways, up and down.
_SIDEWAYS, _UP, _DOWN = 4.5, 3.0, 9.0
#: A new region has this much more room, in face sizes, so that it can stay put while the face moves.
_ROOM = 1.0
#: The regions are drawn anew once they are this many times as large as new ones would be.
_TOO_LARGE = 2.0


class Subject(NamedTuple):
    """The face of someone who is to be lit."""

    box: Box
    #: 468×2 landmarks in the frame's pixels, or None while the face is hidden.
    points: Array | None


class Lamp(NamedTuple):
    """All that is needed to light one region of a frame, besides its pixels and its state."""

    region: Rect
    subjects: list[Subject]
    #: The faces that `faces` leaves out.
    bystanders: list[Box]
    knobs: Knobs
    #: The share of the knobs that applies, 0 to 1.
    strength: float
    #: Seconds since the last frame.
    elapsed: float


def reach(face: Box, shape: tuple[int, ...], room: float = 0.0) -> Rect:
    """The part of a frame of `shape` that the body of this face can be in."""
    side, up, down = (face.size * (far + room) for far in (_SIDEWAYS, _UP, _DOWN))
    rect = round(face.x - side), round(face.y - up), round(face.x + side), round(face.y + down)
    return clipped(rect, (0, 0, shape[1], shape[0]))


def place_lamps(
    tracks: list[Track],
    bystanders: list[Box],
    knobs: Knobs,
    shape: tuple[int, ...],
    before: Sequence[Rect] = (),
    elapsed: float = 0.0,
) -> list[Lamp]:
    """Lamps whose regions share no pixel. They keep the regions from `before` while those still fit."""
    needs = {t: need for t in tracks if knobs.light and t.light and area(need := reach(t.box, shape))}
    regions: Sequence[Rect] = merged([reach(track.box, shape, _ROOM) for track in needs])
    still_fit = all(any(contains(region, need) for region in before) for need in needs.values())
    if still_fit and sum(map(area, before)) < _TOO_LARGE * sum(map(area, regions)):
        regions = before
    groups = {region: [t for t, need in needs.items() if contains(region, need)] for region in regions}
    return [
        Lamp(region, [*map(_subject, group)], bystanders, knobs, max(t.light for t in group), elapsed)
        for region, group in groups.items()
        if group
    ]


def _subject(track: Track) -> Subject:
    return Subject(track.box, None if track.missing else track.points + track.box[:2])
