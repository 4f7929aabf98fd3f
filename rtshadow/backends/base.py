"""The `Backend` protocol. A backend carries out a frame's plan: it keeps no tracks and decides nothing."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from rtshadow.face.finder import Finder, Search
from rtshadow.face.mesh import Face
from rtshadow.person.lamps import Lamp
from rtshadow.person.lighting import LampState
from rtshadow.pipeline.geometry import Array, Box, Picture
from rtshadow.pipeline.stages import Enabled, Head
from rtshadow.pipeline.state import HeadState


class FramePlan[T](NamedTuple):
    """All that is to be done in one frame. It comes from earlier frames, so no part waits for another."""

    #: The crops in which the mesh looks for the tracked faces.
    views: list[Box]
    #: The search for new faces, if one is due.
    search: Search | None
    heads: list[Head[Array, Box]]
    #: For each head, its state from the last frame's result, or None in its first frame. The backend may
    #: reuse a state's memory, so give it each state once.
    states: list[HeadState[T] | None]
    enabled: Enabled
    #: Each lamp with its state from the last frame's result, or None. Its light goes on after the heads.
    lamps: Sequence[tuple[Lamp, LampState | None]] = ()
    #: From the index of a view to that of its head. The view's face is not needed if that head is calm
    #: in this frame; see `Comparison`.
    optional_views: Mapping[int, int] = {}

    def needed_views(self, calm: Sequence[bool] | Mapping[int, bool]) -> dict[int, Box]:
        """The views whose faces are needed, by their index. `calm` says which heads are."""
        spared = [view for view, head in self.optional_views.items() if calm[head]]
        return {index: view for index, view in enumerate(self.views) if index not in spared}


class FrameResult[T](NamedTuple):
    #: What the mesh saw in each of the plan's `needed_views`.
    faces: dict[int, Face | None]
    #: What the search found.
    new_faces: list[Face]
    #: For each head, the state to pass in with the next frame.
    states: list[HeadState[T]]
    #: For each lamp, its light and the state to pass in with the next frame.
    lamps: Sequence[LampState] = ()


class Backend[T](Protocol):
    """`T` is the backend's tensor."""

    #: "cpu" or "cuda".
    name: str
    #: Finds faces with this backend's networks.
    finder: Finder

    def analyse(self, picture: Picture, plan: FramePlan[T]) -> tuple[list[Array], FrameResult[T]]:
        """Carry out the plan, and change no pixel. Also returns the change of each head."""

    def accept(self, rgb: object, out: object) -> tuple[Picture, Array]:
        """Check a caller's arrays, and return them as `enhance` takes them. `out` None gives a new array."""

    def enhance(self, picture: Picture, out: Array, plan: FramePlan[T]) -> FrameResult[T]:
        """Carry out the plan, and write the corrected picture to `out`. Both come from `accept`."""

    def close(self) -> None:
        """Free the backend's threads and memory. It cannot be used afterwards."""
