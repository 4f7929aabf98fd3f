"""Decides what to do in each frame of a stream, from what the earlier frames showed."""

import math
from collections.abc import Sequence

from rtshadow.backends.base import FramePlan, FrameResult
from rtshadow.face.changes import ChangeWatch
from rtshadow.face.finder import Finder, Search, stream_passes
from rtshadow.face.grain import LEAST_IN_STREAM, SHARE_IN_PHOTO, grain, noisiness
from rtshadow.face.mesh import Face
from rtshadow.face.tracker import Track, Tracker
from rtshadow.knobs import Knobs
from rtshadow.models import Model
from rtshadow.person.lamps import place_lamps
from rtshadow.person.lighting import LampState
from rtshadow.pipeline.blending import weight
from rtshadow.pipeline.geometry import Box, Picture, Rect
from rtshadow.pipeline.stages import Enabled, make_head
from rtshadow.pipeline.state import STEADY_SECONDS, HeadState

#: Seconds between frames, where timestamps do not say; and the most that one frame counts for.
_DEFAULT_STEP, _LONGEST_STEP = 1 / 30, 0.5
#: Seconds between searches for more faces while one is tracked.
_SEARCH_EVERY = 1 / 3
#: Seconds between measurements of the faces' noise, and the share that each has in a running average.
_NOISE_EVERY, _NOISE_RATE = 0.5, 0.4
_NO_EFFECT = Knobs(0, 0, 0, 0)


class Planner[T]:
    """Holds a stream's tracks and states. For each frame, call `plan` and then `update`."""

    def __init__(self, model: Model, max_faces: int | None) -> None:
        self._model, self._max_faces = model, max_faces
        self.reset()

    def reset(self) -> None:
        """Forget everything. The next frame is searched whole, and gets the full effect at once."""
        self._tracker = Tracker(self._max_faces)
        self._states: dict[Track, HeadState[T]] = {}
        self._lamps: dict[Rect, LampState] = {}
        #: The tracks that have a head in the current plan.
        self._corrected: list[Track] = []
        self._shape: tuple[int, ...] | None = None
        self._timestamp: float | None = None
        self._elapsed = _DEFAULT_STEP
        self._searches, self._since_search = 0, 0.0
        self._noise: dict[Track, float] = {}
        self._since_noise = 0.0
        #: The current plan's search.
        self._search: Search | None = None
        self._watch = ChangeWatch()

    @property
    def glare(self) -> float:
        """The `Light.glare` of the last frame's first lamp, or 0."""
        return next((lamp.light.glare for lamp in self._lamps.values()), 0.0)

    def drop_states(self) -> None:
        """Keep the tracks, but forget the states, which only the backend that made them can use."""
        self._states, self._lamps = {}, {}

    def plan(self, picture: Picture, timestamp: float | None, knobs: Knobs, finder: Finder) -> FramePlan[T]:
        """The plan for the next frame. `finder` is used only for the first frame of a size."""
        if picture.shape != self._shape:
            self.reset()
            self._tracker.offer(finder.find(picture, stream_passes(picture.shape)), opacity=1.0)
            self._shape = picture.shape
        self._advance_clock(timestamp)
        tracks = self._tracker.tracks
        for track in tracks:
            track.predict(self._elapsed)
        self._corrected = [track for track in tracks if track.opacity and (knobs.foreign or knobs.facial)]
        bystanders = self._tracker.bystanders
        lamps = place_lamps(tracks, bystanders, knobs, picture.shape, [*self._lamps], self._elapsed)
        optional_views = {
            tracks.index(track): head
            for head, track in enumerate(self._corrected)
            if track.can_coast(self._elapsed) and knobs.foreign
        }
        self._search = self._next_search(picture)
        self._follow_noise(picture)
        return self._plan_heads(self._corrected, knobs, [*self._noise.values()])._replace(
            optional_views=optional_views,
            views=[track.view for track in tracks],
            search=self._search,
            lamps=[(lamp, self._lamps.get(lamp.region)) for lamp in lamps],
        )

    def update(self, result: FrameResult[T]) -> tuple[Face, ...]:
        """Take in the result of the last plan. Returns the faces that were seen, largest first."""
        self._states = dict(zip(self._corrected, result.states, strict=True))
        self._lamps = {lamp.grid.region: lamp for lamp in result.lamps}
        for view, track in enumerate(self._tracker.tracks):
            if view in result.faces:
                track.update(result.faces[view], self._elapsed)
            else:
                track.coast(self._elapsed)
        self._tracker.advance(self._elapsed)
        self._tracker.offer(result.new_faces, opacity=0.0)
        if self._search and result.new_faces:
            self._watch.forget(self._search.detector_pass)
        return tuple(track.face for track in self._tracker.seen)

    def plan_still(self, faces: Sequence[Face], picture: Picture, knobs: Knobs) -> FramePlan[T]:
        """The plan for a photo with these faces, largest first. It leaves the stream as it is."""
        tracks = [Track(face, opacity=1.0) for face in faces[: self._max_faces]]
        lamps = place_lamps(tracks, [face.box for face in faces[len(tracks) :]], knobs, picture.shape)
        corrected = tracks if knobs.foreign or knobs.facial else []
        noise = [SHARE_IN_PHOTO * noisiness(grain(picture, track.box)) for track in corrected]
        plan = self._plan_heads(corrected, knobs, noise)
        return plan._replace(lamps=[(lamp, None) for lamp in lamps])

    def _plan_heads(self, tracks: list[Track], knobs: Knobs, noise: list[float]) -> FramePlan[T]:
        model, heads = self._model, []
        boxes = [track.box._replace(size=track.box.size * model.margin) for track in tracks]
        states = [self._states.get(track) for track in tracks]
        for index, (track, box, state) in enumerate(zip(tracks, boxes, states, strict=True)):
            share = track.opacity * weight(box, boxes[:index] + boxes[index + 1 :], model.size)
            # A new track's frames count alike, or its maps would creep away from those of its first frame.
            rate = max(-math.expm1(-self._elapsed / STEADY_SECONDS), 1 / (1 + track.frames_settled))
            # With no face in the crop, the networks would paint on whatever is there. With the knobs at 0,
            # the rest of the correction goes at once where the picture changes, and fades elsewhere.
            lost = track.missing and not track.leaving
            applied = _NO_EFFECT if lost else knobs
            heads.append(
                make_head(model, box, track.points, share, applied, rate if state else 1.0, noise[index])
            )
        return FramePlan([], None, heads, states, Enabled(knobs.foreign, knobs.facial))

    def _follow_noise(self, picture: Picture) -> None:
        """Set the noise of each corrected track, in their order."""
        self._since_noise += self._elapsed
        due, before = self._since_noise >= _NOISE_EVERY, self._noise
        self._noise = {}
        for track in self._corrected:
            noise = before.get(track)
            if noise is None or due:
                now = self._measure_noise(picture, track.box)
                noise = now if noise is None else noise + _NOISE_RATE * (now - noise)
            self._noise[track] = noise
        if due:
            self._since_noise = 0.0

    def _measure_noise(self, picture: Picture, face: Box) -> float:
        fine = self._model.fine
        # A small face has no detail finer than the crop, so it loses nothing if all of that is held back.
        if not fine or face.size * self._model.margin <= fine.size:
            return 1.0
        return max(float(noisiness(grain(picture, face))), LEAST_IN_STREAM)

    def _advance_clock(self, timestamp: float | None) -> None:
        before, self._timestamp = self._timestamp, timestamp
        if before is None or timestamp is None or not timestamp > before:
            self._elapsed = _DEFAULT_STEP
        else:
            self._elapsed = min(timestamp - before, _LONGEST_STEP)

    def _next_search(self, picture: Picture) -> Search | None:
        """A pass is due in every frame while no face is seen, and else every `_SEARCH_EVERY`."""
        known = [track.box for track in self._tracker.seen]
        self._since_search += self._elapsed
        if known and self._since_search < _SEARCH_EVERY:
            return None
        passes = stream_passes(picture.shape)
        self._searches, self._since_search = self._searches + 1, 0.0
        search = Search(passes[self._searches % len(passes)], known)
        lost = len(known) < len(self._tracker.tracks)
        return search if lost or self._watch.is_needed(picture, search, self._tracker.now) else None
