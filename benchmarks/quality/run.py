"""One run of the benchmark: its settings, and the sets of photos that its parts share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.quality import selection
from benchmarks.quality.photos import Photo
from benchmarks.quality.pictures import REMOVE_ONLY
from rtshadow.enhancer import Enhancer
from rtshadow.errors import InputError
from rtshadow.knobs import DEFAULTS, Knobs
from train.data.store import held_out

REMOVE = Knobs(**REMOVE_ONLY)


@dataclass
class Run:
    """A set of photos is enhanced once, with `remove=1` alone, when a part first asks for it."""

    data: Path
    model: str
    out: Path
    #: The folder of real pairs.
    pairs: Path
    #: Whether portraits that training sets aside take the place of the evaluation data.
    set_aside: bool = False

    def enhancer(self, knobs: Knobs = DEFAULTS) -> Enhancer:
        """A new enhancer, for the caller to close."""
        enhancer = Enhancer(model=self.model)
        enhancer.knobs = knobs
        return enhancer

    def photos(self, folder: str, keep: Callable[[Path], bool] = bool, knobs: Knobs = REMOVE) -> list[Photo]:
        """The JPEG files under a folder of the data that `keep` accepts, enhanced."""
        paths = filter(keep, sorted((self.data / folder).rglob("*.jpg")))
        with self.enhancer(knobs) as enhancer:
            photos = [Photo.enhanced(enhancer, self.data / folder, path) for path in paths]
        if not photos:
            raise InputError(f"no pictures to measure in {self.data / folder}")
        return photos

    def named(self, folder: str) -> str:
        """What the tables call a set."""
        return f"set-aside {folder}" if self.set_aside else folder

    @cached_property
    def wild(self) -> list[Photo]:
        """Everyday faces, most with a hat, sunglasses, a beard or something in front."""
        return self.photos("faces_wild", held_out) if self.set_aside else self.photos("wild")

    @cached_property
    def brims(self) -> list[Photo]:
        """Faces with a real shadow from the brim of a hat."""
        return list(filter(selection.under_brim, self.wild)) if self.set_aside else self.photos("brims")

    @cached_property
    def portraits(self) -> list[Photo]:
        """The plain portraits that training never sees, if a face is found in them."""
        return [photo for photo in self.photos("faces", held_out) if photo.face]

    @cached_property
    def evenly_lit(self) -> list[Photo]:
        """Those of the portraits that are bare and most evenly lit, the dark-skinned ones first."""
        return selection.evenly_lit(self.portraits)
