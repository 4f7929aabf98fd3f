"""python -m train.capture VIDEO -o FOLDER

Real pairs as Portrait Shadow Manipulation takes them (section 5.1): a still person, filmed from a tripod
under a moving shadow. The paper picks the lit frames by hand; here they are those in which no part of the
face is much darker than it usually gets.
"""

import logging
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer
from PIL import Image

from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.errors import InputError
from rtshadow.face.finder import Finder
from rtshadow.media.video.reader import VideoFile
from rtshadow.pipeline.geometry import Array, Box
from train import command
from train.data import pair_folder, store

log = logging.getLogger("train.capture")

#: A pair shows this many times the face, in this many pixels.
_MARGIN, _SIDE = 1.8, 384
#: A frame is lit if less than the first share of the face is in shadow, and shadowed above the second.
_LIT, _SHADOWED = 0.01, 0.05
#: The most frames that are read, and the most lit ones that each shadowed frame is compared with.
_MOST_FRAMES, _MOST_LIT = 1000, 20


def _crops(path: Path, every: float) -> Array:
    """The same square around the face in each sampled frame, from the first one that shows a face."""
    finder, crops, due = Finder(onnxruntime.load, cpu), [], 0.0
    box: Box | None = None
    with VideoFile(path) as video:
        if video.duration > _MOST_FRAMES * every:
            raise InputError(f"it holds over {_MOST_FRAMES} frames to sample; shorten it or raise --every")
        for seconds, rgb in video.pictures():
            if seconds < due:
                continue
            due = seconds + every - 1e-3
            if box is None and (face := store.largest_face(finder, rgb)):
                box = face.head(_MARGIN)
            if box:
                crops.append((cpu.crop(rgb, box, _SIDE)[0].transpose(1, 2, 0) * 255).round().astype(np.uint8))
    if not crops:
        raise InputError("no face in it")
    return np.stack(crops)


def _shaded_shares(crops: Array) -> Array:
    """For each crop, the share of the face that is under three quarters of its usual brightness."""
    face = slice(_SIDE // 4, -_SIDE // 4)
    small = np.stack(
        [
            cv2.resize(aligned(one, crops[0])[face, face].mean(-1), (16, 16), None, 0, 0, cv2.INTER_AREA)
            for one in crops
        ]
    )
    return (small + 5 < 0.75 * (np.percentile(small, 85, 0) + 5)).mean((1, 2))


def _texture(rgb: Array) -> Array:
    """Local contrast, which a shadow changes only at its edge."""
    light = np.log(rgb.mean(-1, dtype=np.float32) + 8)
    return (128 + 400 * (light - cv2.GaussianBlur(light, (0, 0), 4))).clip(0, 255).astype(np.uint8)


def aligned(crop: Array, onto: Array) -> Array:
    """`crop` under the homography that lays its face on that of `onto`."""
    before, after = _texture(crop), _texture(onto)
    head = cv2.circle(np.zeros_like(before), (_SIDE // 2,) * 2, _SIDE // 3, (255,), -1)
    corners = cv2.goodFeaturesToTrack(before, 300, 0.01, 6, mask=head)
    if corners is None or len(corners) < 8:
        return crop
    moved, _, _ = cv2.calcOpticalFlowPyrLK(before, after, corners, corners.copy())
    matrix, _ = cv2.findHomography(corners, moved, cv2.RANSAC, 1.0)
    if matrix is None:
        return crop
    return cv2.warpPerspective(crop, matrix, (_SIDE, _SIDE), None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)


def find_pairs(video: Path, every: float) -> list[tuple[Array, Array]]:
    """Each shadowed frame, and the aligned lit frame with the least mean pixel error."""
    crops = _crops(video, every)
    shares = _shaded_shares(crops)
    lit, shadowed = crops[shares < _LIT], crops[shares > _SHADOWED]
    if not len(lit) or not len(shadowed):
        raise InputError(f"no frame shows the face {'with' if len(lit) else 'without'} a shadow")
    lit = lit[:: -(-len(lit) // _MOST_LIT)]
    return [
        (one, min((aligned(other, one) for other in lit), key=lambda fit: cv2.absdiff(fit, one).mean()))
        for one in shadowed
    ]


def main(
    video: Annotated[
        Path, typer.Argument(description="A still person under a moving shadow, filmed from a tripod.")
    ],
    folder: Annotated[Path, typer.Option("-o", "--output", description="The folder of pairs to add to.")],
    subject: Annotated[
        str | None, typer.Option(description="Who is in it.", show_default="the video's name")
    ] = None,
    every: Annotated[float, typer.Option(ge=0.01, description="Seconds between the frames to use.")] = 0.25,
) -> None:
    """Make pairs with and without a real shadow from a video."""
    pair_folder.subjects(folder)  # a bad index fails before any work
    try:
        pairs = {f"{video.stem}-{index:04}.png": pair for index, pair in enumerate(find_pairs(video, every))}
    except InputError as error:
        raise InputError(f"{video}: {error}") from error
    files = {
        folder / kind / name: pair[n]
        for name, pair in pairs.items()
        for n, kind in enumerate(pair_folder.KINDS)
    }
    if any(path.exists() for path in files):
        raise InputError(f"{folder} already holds pairs named after {video.stem}; rename the video")
    for path, picture in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(path)
    pair_folder.add(folder, dict.fromkeys(pairs, subject or video.stem))
    log.info("%d pairs are in %s", len(pairs), folder)


if __name__ == "__main__":
    command.run(main, "capture")
