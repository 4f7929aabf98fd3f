"""Following faces from frame to frame, and choosing whose to treat. Times are in seconds."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from rtshadow.face.finder import same_place
from rtshadow.face.mesh import Face
from rtshadow.pipeline.geometry import Array, Box

_FADE_IN, _FADE_OUT = 0.25, 0.4
#: A lost face keeps its track this long, so that nobody else gets the effect while a hand hides it.
_RESERVED = 3.0
#: A face takes the place of one that has never moved if it is this much larger, and has stayed this long.
_LARGER, _SETTLED = 1.4, 2.5
#: A face that has moved by this share of its size is a person, not a picture on the wall.
_MIN_MOVEMENT = 0.1
#: One cycle of the detector's passes takes less than this, so a face that is unseen for longer had left.
_AWAY = 2.0
#: How long a face's place is remembered after it was last seen.
_REMEMBERED = 8.0
#: In face sizes: the crop stays put while the face is off by less than the first, as it is by the mesh's
#: jitter, and follows at once from the second.
_JITTER, _MOVED = 0.015, 0.05
#: The mesh needs this many frames to settle on a new face. A crop that crept after it would flicker.
_SETTLING = 4
#: After dropped frames, a face is taken to have kept its velocity for at most this long.
_LONGEST_PREDICTION = 0.2
#: A slow face is followed only once in this time, which is every third frame at 25 or 30 a second. It coasts
#: in between, whether or not the mesh runs there, so skipping the mesh does not move the crop.
_LONGEST_COAST = 0.125
#: In face sizes: a face is slow while it moves less than the first in that time. It stops coasting when the
#: mesh sees it the second away from where it should be.
_SLOW, _SURPRISE = 0.03, 0.04


class Track:
    """One treated face."""

    def __init__(self, face: Face, opacity: float) -> None:
        #: Where it was last seen.
        self.face = face
        #: The last sighting that moved the track. It is older than `face` while the track coasts.
        self._followed = face
        #: The face's box, smoothed, and where the mesh should look; both predicted for the next frame.
        self.box, self.view = face.box, face.view
        #: The landmarks' x and y from the face's centre, smoothed as the box is.
        self.points = _centred(face)
        #: How much of the effect it gets, 0 to 1.
        self.opacity = opacity
        #: How much of the light on the whole person it gets. That stays on while the face is only hidden.
        self.light = opacity
        #: For how long the mesh has not seen it.
        self.missing = 0.0
        #: Whether it is fading out because another face took its place.
        self.leaving = False
        #: Whether it has ever moved.
        self.has_moved = False
        self._first = face.box
        #: Running averages of the face's shift from frame to frame, in pixels, and of the time that it took.
        #: Their ratio is the velocity. Unlike an average of velocities, it bears timestamps that bunch up.
        self._shift, self._interval = (0.0, 0.0), 0.0
        #: The smoothed box of the frame in which the face was last seen.
        self._last_box = face.box
        self._frames_seen = 0
        #: The time of the frames that it has coasted through since `_followed`.
        self._coasted = 0.0

    def can_coast(self, elapsed: float) -> bool:
        """Whether it can do without the mesh in a frame that comes after `elapsed`, if little has changed."""
        if not self.frames_settled or self.missing or self.leaving or min(self.opacity, self.light) < 1:
            return False
        seconds = self._coasted + 2 * elapsed
        return seconds < _LONGEST_COAST and math.hypot(*self._travel(seconds)) < _SLOW * self.box.size

    def coast(self, elapsed: float) -> None:
        """Take the place of `update` in a frame that the mesh skips."""
        self._coasted += elapsed
        self._frames_seen += 1

    @property
    def frames_settled(self) -> int:
        """The frames in which the face has been seen since the mesh settled on it."""
        return max(self._frames_seen - _SETTLING, 0)

    def update(self, face: Face | None, elapsed: float) -> None:
        """Take in what the mesh saw in this frame, `elapsed` seconds after the one before."""
        if face and self.can_coast(elapsed) and self._expects(face, self._coasted + elapsed):
            self.face = face
            self.coast(elapsed)
            return
        unseen, self._coasted = self._coasted + elapsed, 0.0
        if face is None or self.leaving:
            self.opacity = max(self.opacity - elapsed / _FADE_OUT, 0.0)
            self.missing += elapsed
            if self.leaving or self.missing > _RESERVED - _FADE_OUT:
                self.light = max(self.light - elapsed / _FADE_OUT, 0.0)
            self._shift = (0.0, 0.0)
            return
        if not self.missing:
            dx, dy = face.box.x - self._followed.box.x, face.box.y - self._followed.box.y
            self._shift = ((self._shift[0] + dx) / 2, (self._shift[1] + dy) / 2)
        self._interval = ((self._interval or unseen) + unseen) / 2
        self.opacity = min(self.opacity + elapsed / _FADE_IN, 1.0)
        self.light = min(self.light + elapsed / _FADE_IN, 1.0)
        self.face, self._followed, self.missing, self._last_box = face, face, 0.0, self.box
        self.has_moved |= not self._first.holds(face.box, _MIN_MOVEMENT)
        self._frames_seen += 1
        points = _centred(face)
        if self._frames_seen <= _SETTLING:
            self.points = points
        else:
            off = points - self.points
            self.points = self.points + _share(_mean_length(off) / face.box.size) * off
        self.predict(self._interval)

    def predict(self, seconds: float) -> None:
        """Set `box` and `view` for a frame that comes `seconds` after the one before."""
        if self.missing or not self._frames_seen:
            return
        dx, dy = self._travel(self._coasted + seconds)
        self.view, ahead = self._followed.view.moved(dx, dy), self._followed.box.moved(dx, dy)
        if self._frames_seen <= _SETTLING:
            self.box = ahead
            return
        share = _share(math.dist(self._last_box[:3], ahead[:3]) / ahead.size)
        self.box = Box(*(old + share * (new - old) for old, new in zip(self._last_box, ahead, strict=True)))

    def resume(self, face: Face) -> None:
        """Carry on with a face that the detector found again."""
        self.face, self.box, self.view, self.missing = face, face.box, face.view, 0.0
        self._followed, self.points, self._frames_seen = face, _centred(face), 0

    def _travel(self, seconds: float) -> tuple[float, float]:
        """How far the face moves in this time at its present velocity, in pixels."""
        steps = min(seconds, max(_LONGEST_PREDICTION, self._interval)) / self._interval
        return steps * self._shift[0], steps * self._shift[1]

    def _expects(self, face: Face, seconds: float) -> bool:
        """Whether the landmarks are about where they should be, this long after `_followed`."""
        off = face.landmarks[:, :2] - self._followed.landmarks[:, :2] - self._travel(seconds)
        return _mean_length(off) < _SURPRISE * face.box.size


def _centred(face: Face) -> Array:
    return face.landmarks[:, :2] - face.box[:2]


def _mean_length(vectors: Array) -> float:
    """The root mean square of the lengths of N×2 vectors."""
    return float(np.linalg.norm(vectors)) / math.sqrt(len(vectors))


def _share(off: float) -> float:
    """How far to follow something that is `off` face sizes away."""
    return min(max(off - _JITTER, 0.0) / (_MOVED - _JITTER), 1.0)


@dataclass
class _Candidate:
    """A face that was detected but is not tracked."""

    box: Box
    since: float
    last: float
    #: Whether a tracked face was recently in this place. It then counts as the same person.
    was_tracked: bool
    has_moved: bool = False
    #: The size of the tracked face that was last in view with it, or 0. They are then two people.
    neighbour_size: float = 0.0

    @property
    def is_picture(self) -> bool:
        """Whether it seems to be a picture on the wall: it never moved, and is far smaller than the user."""
        return not (self.was_tracked or self.has_moved) and self.box.size * _LARGER < self.neighbour_size


class Tracker:
    """Keeps a track for up to `max_faces` faces, and decides who gets one when there are more."""

    def __init__(self, max_faces: int | None) -> None:
        self.tracks: list[Track] = []
        self._max_faces = max_faces or math.inf
        self._candidates: list[_Candidate] = []
        #: When and where tracked faces were seen, over the last `_REMEMBERED` seconds.
        self._history: deque[tuple[float, Box]] = deque()
        #: The time since the stream began.
        self.now = 0.0

    @property
    def seen(self) -> list[Track]:
        """The tracks whose face was in the last frame, largest first."""
        return sorted((t for t in self.tracks if not t.missing), key=lambda track: -track.box.size)

    @property
    def bystanders(self) -> list[Box]:
        """The faces that are in view and have no track."""
        return [other.box for other in self._candidates if self.now - other.last < _AWAY]

    def advance(self, elapsed: float) -> None:
        """Let time pass, after every track has had its `update`."""
        self.now += elapsed
        seen = self.seen
        self._history.extend((self.now, track.box) for track in seen)
        while self._history and self.now - self._history[0][0] > _REMEMBERED:
            self._history.popleft()
        for index, track in enumerate(seen):
            # When one face passes in front of another, both tracks end up on it.
            track.leaving |= any(
                other.box.holds(track.box, 0.2) for other in seen[:index] if not other.leaving
            )
        self.tracks = [t for t in self.tracks if t.missing < _RESERVED and (t.opacity or not t.leaving)]
        self._candidates = [b for b in self._candidates if self.now - b.last < _REMEMBERED]

    def offer(self, faces: list[Face], opacity: float) -> None:
        """Start or resume a track for those of the newly detected `faces` (largest first) that get one."""
        for face in faces:
            if any(same_place(track.box, face.box) for track in self.seen):
                continue  # the mesh found it again in the same frame as the detector
            staying = [track for track in self.tracks if not track.leaving]
            other = self._candidate(face)
            if other.is_picture:
                continue
            lost = (t for t in staying if t.missing and (other.was_tracked or _could_be(t.box, face.box)))
            returned = next(lost, None) if other.was_tracked or not other.neighbour_size else None
            if returned:
                returned.resume(face)
            elif len(staying) < self._max_faces:
                self.tracks.append(Track(face, opacity))
            elif not self._replaces(other, face, min(staying, key=lambda track: track.box.size)):
                continue
            self._candidates.remove(other)

    def _candidate(self, face: Face) -> _Candidate:
        """The record of an untracked face, created or updated with this detection."""
        other = next((b for b in self._candidates if _unmoved(b.box, face.box)), None)
        if other is None:
            was_tracked = any(_unmoved(box, face.box) for _, box in self._history)
            self._candidates.append(other := _Candidate(face.box, self.now, self.now, was_tracked))
        if self.now - other.last > _AWAY:
            other.since = self.now
        other.last = self.now
        other.has_moved |= not other.box.holds(face.box, _MIN_MOVEMENT)
        return other

    def _replaces(self, other: _Candidate, face: Face, smallest: Track) -> bool:
        """Let a waiting face replace the smallest track, if that track seems to be a picture on the wall."""
        if not smallest.missing:
            other.neighbour_size = smallest.box.size
        if (
            smallest.has_moved
            or face.box.size < _LARGER * smallest.box.size
            or self.now - other.since < _SETTLED
        ):
            return False
        smallest.leaving = True
        self.tracks.append(Track(face, 0.0))
        return True


def _similar_size(one: Box, other: Box, ratio: float) -> bool:
    return max(one.size, other.size) < ratio * min(one.size, other.size)


def _unmoved(before: Box, now: Box) -> bool:
    return same_place(before, now) and _similar_size(before, now, 1.25)


def _could_be(lost: Box, found: Box) -> bool:
    return lost.holds(found, 1.5) and _similar_size(lost, found, 1.5)
