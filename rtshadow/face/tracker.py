"""Following faces from frame to frame, and choosing whose to treat. Times are in seconds."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtshadow.face.finder import same_place
from rtshadow.face.mesh import Face
from rtshadow.pipeline.geometry import Array, Box

_FADE_IN, _FADE_OUT = 0.25, 0.4
#: A lost face keeps its place this long, so that a hand in front of it hands the effect to nobody else.
_RESERVED = 3.0
#: A face takes the place of one that has never moved if it is this much larger, and has stayed this long.
_LARGER, _SETTLED = 1.4, 2.5
#: A face that has shifted by this share of its size is no picture on the wall.
_ALIVE = 0.1
#: One round of the detector's looks takes less than this, so a face that is unseen for longer was away.
_AWAY = 2.0
#: How long a face's place is remembered after it was last seen.
_REMEMBERED = 8.0
#: In face sizes: the crop stays put while the face is off by less than the first, as it is by the mesh's
#: jitter, and follows at once from the second.
_JITTER, _MOVED = 0.015, 0.05
#: The mesh needs this many frames to settle on a new face. A crop that crept after it would flicker.
_SETTLING = 4


class Track:
    """One treated face."""

    def __init__(self, face: Face, opacity: float) -> None:
        #: Where it was last seen.
        self.face = face
        #: The face's box, smoothed, and where the mesh should look; both predicted for the next frame.
        self.box, self.view = face.box, face.view
        #: The landmarks' x and y from the face's centre, smoothed as the box is.
        self.points = _centred(face)
        #: How much of the effect it gets, 0 to 1.
        self.opacity = opacity
        #: For how long the mesh has not seen it.
        self.missing = 0.0
        #: Whether it is fading out because another face took its place.
        self.leaving = False
        #: What the enhancer keeps to steady this face's maps.
        self.memory: Any = None
        #: Whether it has ever moved.
        self.alive = False
        self._first = face.box
        self._velocity = (0.0, 0.0)
        self._frames_seen = 0

    def update(self, face: Face | None, elapsed: float) -> None:
        if face is None or self.leaving:
            self.opacity = max(self.opacity - elapsed / _FADE_OUT, 0.0)
            self.missing += elapsed
            self._velocity = (0.0, 0.0)
            return
        if not self.missing:
            step = (face.box.x - self.face.box.x, face.box.y - self.face.box.y)
            self._velocity = ((self._velocity[0] + step[0]) / 2, (self._velocity[1] + step[1]) / 2)
        self.opacity = min(self.opacity + elapsed / _FADE_IN, 1.0)
        self.face, self.missing = face, 0.0
        self.alive |= not self._first.holds(face.box, _ALIVE)
        self.view = face.view.moved(*self._velocity)
        self._frames_seen += 1
        ahead = face.box.moved(*self._velocity)
        points = _centred(face)
        if self._frames_seen <= _SETTLING:
            self.box, self.points = ahead, points
            return
        share = _share(math.dist(self.box[:3], ahead[:3]) / ahead.size)
        self.box = Box(*(old + share * (new - old) for old, new in zip(self.box, ahead, strict=True)))
        off = points - self.points
        self.points = self.points + _share(np.linalg.norm(off) / math.sqrt(len(off)) / ahead.size) * off

    def resume(self, face: Face) -> None:
        """Carry on with a face that the detector found again."""
        self.face, self.box, self.view, self.missing = face, face.box, face.view, 0.0
        self.points, self._frames_seen = _centred(face), 0


def _centred(face: Face) -> Array:
    return face.landmarks[:, :2] - face.box[:2]


def _share(off: float) -> float:
    """How far to follow something that is `off` face sizes away."""
    return min(max(off - _JITTER, 0.0) / (_MOVED - _JITTER), 1.0)


@dataclass
class _Bystander:
    """A face that was seen and not taken on."""

    box: Box
    since: float
    last: float
    #: Whether a treated face had just been in its place. It is then the user, back from behind somebody.
    seated: bool
    alive: bool = False
    #: The size of the treated face that it was last seen beside, which shows that it is not that face.
    beside: float = 0.0

    @property
    def is_picture(self) -> bool:
        return not (self.seated or self.alive) and self.box.size * _LARGER < self.beside


class Tracker:
    def __init__(self, most: int | None) -> None:
        self.tracks: list[Track] = []
        self._most = most or math.inf
        self._bystanders: list[_Bystander] = []
        #: When and where treated faces were seen.
        self._seats: deque[tuple[float, Box]] = deque()
        self._now = 0.0

    @property
    def seen(self) -> list[Track]:
        """The tracks whose face was in the last frame, largest first."""
        return sorted((t for t in self.tracks if not t.missing), key=lambda track: -track.box.size)

    def advance(self, elapsed: float) -> None:
        """Let time pass, after every track has had its `update`."""
        self._now += elapsed
        seen = self.seen
        self._seats.extend((self._now, track.box) for track in seen)
        while self._seats and self._now - self._seats[0][0] > _REMEMBERED:
            self._seats.popleft()
        for index, track in enumerate(seen):
            # When one face passes in front of another, both tracks end up on it.
            track.leaving |= any(
                other.box.holds(track.box, 0.2) for other in seen[:index] if not other.leaving
            )
        self.tracks = [t for t in self.tracks if t.missing < _RESERVED and (t.opacity or not t.leaving)]
        self._bystanders = [b for b in self._bystanders if self._now - b.last < _REMEMBERED]

    def offer(self, faces: list[Face], opacity: float) -> None:
        """Take on, of the untracked `faces` (largest first), those that should be treated."""
        for face in faces:
            if any(same_place(track.box, face.box) for track in self.seen):
                continue  # the mesh found it again in the same frame as the detector
            staying = [track for track in self.tracks if not track.leaving]
            other = self._bystander(face)
            if other.is_picture:
                continue
            lost = (t for t in staying if t.missing and (other.seated or _could_be(t.box, face.box)))
            returned = next(lost, None) if other.seated or not other.beside else None
            if returned:
                returned.resume(face)
            elif len(staying) < self._most:
                self.tracks.append(Track(face, opacity))
            elif not self._replaces(other, face, min(staying, key=lambda track: track.box.size)):
                continue
            self._bystanders.remove(other)

    def _bystander(self, face: Face) -> _Bystander:
        """What is known of an untracked face, with this sighting."""
        other = next((b for b in self._bystanders if _unmoved(b.box, face.box)), None)
        if other is None:
            seated = any(_unmoved(box, face.box) for _, box in self._seats)
            self._bystanders.append(other := _Bystander(face.box, self._now, self._now, seated))
        if self._now - other.last > _AWAY:
            other.since = self._now
        other.last = self._now
        other.alive |= not other.box.holds(face.box, _ALIVE)
        return other

    def _replaces(self, other: _Bystander, face: Face, smallest: Track) -> bool:
        """Give a waiting face the place of the smallest track, if that looks like a picture beside it."""
        if not smallest.missing:
            other.beside = smallest.box.size
        if (
            smallest.alive
            or face.box.size < _LARGER * smallest.box.size
            or self._now - other.since < _SETTLED
        ):
            return False
        smallest.leaving = True
        self.tracks.append(Track(face, 0.0))
        return True


def _alike(one: Box, other: Box, ratio: float) -> bool:
    return max(one.size, other.size) < ratio * min(one.size, other.size)


def _unmoved(before: Box, now: Box) -> bool:
    return same_place(before, now) and _alike(before, now, 1.25)


def _could_be(lost: Box, found: Box) -> bool:
    return lost.holds(found, 1.5) and _alike(lost, found, 1.5)
