"""Plain crops of portraits or of pairs, fine enough for networks of 256 pixels, with no shape fitted."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.errors import InputError
from rtshadow.face.finder import Finder
from rtshadow.face.mesh import Face
from rtshadow.pipeline.geometry import Array
from train.data import pair_folder, store
from train.data.person import Segmenter, covered

#: A stored crop is SIDE pixels wide, or LARGE_SIDE for the fine network, and MARGIN times its face.
SIDE, LARGE_SIDE, MARGIN = 288, 432, 1.8
#: Raise this when the stored arrays change.
_VERSION = 1


def _crop(picture: Array, face: Face, side: int = SIDE) -> Array:
    return (cpu.crop(picture, face.head(MARGIN), side)[0] * 255).round().astype(np.uint8)


def _record(layers: list[Array], face: Face, held_out: bool) -> Array:
    """`landmarks` are in face sizes from the crop's centre."""
    stacked = np.concatenate(layers)
    fields = [("layers", "u1", stacked.shape), ("landmarks", "f4", (468, 2)), ("held_out", "?")]
    return np.array((stacked, face.box.to_crop(face.landmarks[:, :2], 1) - 0.5, held_out), fields)


def load_portraits(folders: Sequence[Path], cache: Path, side: int = SIDE) -> Array:
    """Records whose layers are red, green, blue and the person's mask."""

    def preparer() -> Callable[[Path], Array | None]:
        finder, segment = Finder(onnxruntime.load, cpu), Segmenter()

        def prepare(path: Path) -> Array | None:
            picture = store.read(path)
            if not (face := store.largest_face(finder, picture)):
                return None
            assert picture is not None
            rgb = _crop(picture, face, side)
            person = segment(rgb.transpose(1, 2, 0), covered(picture, face.head(MARGIN), side))
            return _record([rgb, (person[None] * 255).astype(np.uint8)], face, store.held_out(path))

        return prepare

    return store.records("photos", (_VERSION, side), folders, cache, preparer)


def load_pairs(folders: Sequence[Path], cache: Path) -> Array:
    """Records whose layers are the shadowed picture and then the clean one."""
    pairs = {pair.shadow: pair for folder in folders for pair in pair_folder.listing(folder)}

    def preparer() -> Callable[[Path], Array | None]:
        finder = Finder(onnxruntime.load, cpu)

        def prepare(path: Path) -> Array | None:
            pair = pairs[path]
            shadow, clean = store.read(pair.shadow), store.read(pair.clean)
            if shadow is None or clean is None or not (face := store.largest_face(finder, clean)):
                return None
            if shadow.shape != clean.shape:
                raise InputError(f"{pair.shadow} and {pair.clean} differ in size")
            person = Path("subjects", pair.subject) if pair.subject else path
            return _record([_crop(shadow, face), _crop(clean, face)], face, store.held_out(person))

        return prepare

    targets = [(pair.subject, store.stamp(pair.clean)) for pair in pairs.values()]
    return store.records(
        "pairs", (_VERSION, targets), [folder / "shadow" for folder in folders], cache, preparer
    )
