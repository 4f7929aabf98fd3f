"""A photo with its labels and its result."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.quality.pictures import read, resized, still
from rtshadow.enhancer import Enhancer
from rtshadow.face.mesh import Face
from rtshadow.pipeline.geometry import Array
from train.data import parts


@dataclass(frozen=True, eq=False)
class Photo:
    """`source` and `result` are H×W×3 uint8. `face` is the largest face, if any was found."""

    folder: Path
    path: Path
    source: Array
    result: Array
    face: Face | None

    @classmethod
    def enhanced(cls, enhancer: Enhancer, folder: Path, path: Path) -> "Photo":
        """The file `path`, which is somewhere under `folder`, a folder of the data such as `wild`."""
        source = read(path)
        result = still(enhancer, source)
        return cls(folder, path, source, result, next(iter(enhancer.last_faces), None))

    @property
    def name(self) -> str:
        return self.path.relative_to(self.folder).as_posix()

    @cached_property
    def labels(self) -> Array:
        """The class of each pixel, over the whole picture, at 128 px on the longer side."""
        return np.asarray(Image.open(parts.label_file(self.folder, self.path)))

    def labelled(self, part: int) -> Array:
        """The H×W mask of one class."""
        return resized(self.labels, self.source.shape, cv2.INTER_NEAREST_EXACT) == part

    @property
    def skin(self) -> Array:
        """The H×W mask of the face, ears and neck, without hair, beard or anything in front."""
        return self.labelled(parts.FACE)
