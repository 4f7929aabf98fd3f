"""A decoded video frame as an upright sRGB picture that converts only the parts that are sliced."""

from functools import cache

import av
import cv2
import numpy as np

from rtshadow.media.colour import yuv
from rtshadow.media.colour.spaces import SRGB, coded_space
from rtshadow.media.orientation import Orientation
from rtshadow.media.strips import Apply, Rect, strips

FULL_RANGE = 2
#: Matrix coefficients, numbered as in ITU-T H.273, and their weights of red and blue in luma.
BT709, BT601 = 1, 6
_WEIGHTS = {
    BT709: (0.2126, 0.0722),
    4: (0.30, 0.11),
    5: (0.299, 0.114),
    BT601: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
    10: (0.2627, 0.0593),
}
#: For each plane, the factor and the offset from full range to limited range.
_FULL_TO_LIMITED = (219 / 255, 16.0), *[(224 / 255, 128 - 128 * 224 / 255)] * 2


def has_alpha(layout: av.VideoFormat) -> bool:
    return any(component.is_alpha for component in layout.components)


def depth(layout: av.VideoFormat) -> int:
    return layout.components[0].bits


def planar(frame: av.VideoFrame) -> av.VideoFrame:
    """The frame itself if each component has its own plane, as from nearly every decoder; else a copy."""
    layout = frame.format
    if layout.name.startswith(("yuv", "gbr", "gray")) and not layout.is_big_endian and "f" not in layout.name:
        return frame
    alpha = "a" if has_alpha(layout) else ""
    deep = "16le" if depth(layout) > 8 else ""
    name = f"gbr{alpha}p" if layout.is_rgb or layout.has_palette else f"yuv{alpha}444p"
    return frame.reformat(format=name + deep)


def _padded_planes(frame: av.VideoFrame) -> list[np.ndarray]:
    dtype = np.dtype("<u2" if depth(frame.format) > 8 else "u1")
    return [np.frombuffer(memoryview(plane), dtype).reshape(plane.height, -1) for plane in frame.planes]


def planes(frame: av.VideoFrame) -> list[np.ndarray]:
    """Views of a planar frame's own memory, uint8 or uint16, without the padding of the rows."""
    return [array[:, : plane.width] for array, plane in zip(_padded_planes(frame), frame.planes, strict=True)]


def matrix_of(frame: av.VideoFrame) -> int:
    """The frame's matrix coefficients. Where it names none, what players assume for its size."""
    if frame.colorspace in _WEIGHTS:
        return frame.colorspace
    return BT709 if frame.width >= 1280 or frame.height > 576 else BT601


@cache
def _fixed_point(name: str, matrix: int, full: bool) -> np.ndarray:
    return yuv.fixed_point(255 * _to_rgb(name, matrix, full))


@cache
def _to_planes(name: str, matrix: int, full: bool) -> np.ndarray:
    """The 3×3 map from a change of R'G'B' to that of the planes' values."""
    return np.linalg.inv(_to_rgb(name, matrix, full)[:, :3])


@cache
def _to_rgb(name: str, matrix: int, full: bool) -> np.ndarray:
    """The 3×4 affine map from three planes' values to R'G'B' on 0..1."""
    layout = av.VideoFormat(name)
    top, step = 2 ** depth(layout) - 1, 2 ** (depth(layout) - 8)
    if layout.is_rgb:
        return np.eye(4)[[2, 0, 1]] / top
    red, blue = _WEIGHTS[matrix]
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = np.array([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    spans = np.full(3, top) if full else np.array([219, 224, 224]) * step
    linear = np.linalg.inv(to_yuv) / spans
    return np.column_stack([linear, -linear @ [0 if full else 16 * step, 128 * step, 128 * step]])


class FramePicture:
    """Slices like an upright H×W×3 uint8 sRGB array. `edit` changes the frame's own planes."""

    def __init__(self, frame: av.VideoFrame, orientation: Orientation) -> None:
        self.frame = frame = planar(frame)
        self._orientation = orientation
        self._planes, self._padded = self._views()
        layout = frame.format
        #: The largest value in a plane.
        self.white = 2 ** depth(layout) - 1
        # Luma samples to one chroma sample, down and across.
        self._block = 16 // layout.chroma_height(16), 16 // layout.chroma_width(16)
        grey = len(self._planes) == 1
        full = frame.color_range == FULL_RANGE or (grey and not frame.color_range)
        self._coding = layout.name, matrix_of(frame), full
        self._to_rgb = _to_rgb(*self._coding)
        sparse = (range(0, size, size // 48 + 1) for size in self._planes[0].shape)
        space = coded_space(frame.color_primaries, frame.color_trc)
        self._space = space.exposed(lambda: self._values(self._samples(*sparse)))
        self.shape = (*orientation.upright(self._planes[0]).shape, 3)

    @property
    def fits_i420(self) -> bool:
        """Whether it is 8-bit BT.601 in 4:2:0 or 4:2:2, with even sides, as nearly every webcam's is."""
        is_yuv = self.white == 255 and len(self._planes) == 3 and self._block in ((2, 2), (1, 2))
        as_shown = self._space is SRGB and self._orientation == Orientation()
        even = self.shape[0] % 2 == self.shape[1] % 2 == 0
        return is_yuv and as_shown and even and _WEIGHTS[self._coding[1]] == _WEIGHTS[BT601]

    def fill_i420(self, targets: list[np.ndarray]) -> None:
        """Write its three planes as 4:2:0 in limited range. `fits_i420` must hold."""
        _, _, full = self._coding
        for source, target, scaling in zip(self._padded, targets, _FULL_TO_LIMITED, strict=True):
            yuv.rescale(source, len(source) // len(target), *(scaling if full else (1.0, 0.0)), target)

    def __getitem__(self, key: tuple[slice, slice]) -> np.ndarray:
        rows, columns = self._orientation.stored(key, *self._planes[0].shape)
        if not (rows and columns):
            return self._orientation.upright(np.empty((len(rows), len(columns), 3), np.uint8))
        rgb = self._space.view(self._codes(rows, columns))
        return self._orientation.turned(
            rgb if rgb.dtype == np.uint8 else cv2.convertScaleAbs(rgb, alpha=1 / 257)
        )

    def edit(self, rect: Rect, apply: Apply) -> None:
        """Let `apply` change the view of `rect`, and add that change to the planes.

        What it leaves alone keeps the decoder's values, as nothing but the difference is converted back.
        """
        # The decoder predicts later frames from this memory. PyAV copies it only once no view is left.
        self._planes = self._padded = ()
        self.frame.make_writable()
        self._planes, self._padded = self._views()
        flipped = self._orientation.inverse.flip_y
        for strip in strips(rect, phase=self.shape[0] * flipped):
            self._edit_strip(strip, apply)

    def _views(self) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """The planes but for alpha, without the padding of their rows and with it."""
        return tuple(planes(self.frame)[:3]), tuple(_padded_planes(self.frame)[:3])

    def _edit_strip(self, rect: Rect, apply: Apply) -> None:
        x0, y0, x1, y1 = rect
        rows, columns = self._orientation.stored(np.s_[y0:y1, x0:x1], *self._planes[0].shape)

        def edit(view: np.ndarray) -> None:
            pixels = self._orientation.turned(view)
            apply(pixels, (x0, y0))
            if pixels is not view:
                view[...] = self._orientation.inverse.turned(pixels)

        before = self._values(self._samples(rows, columns))
        change = self._space.edited(before, edit)
        change -= before
        changes = cv2.split(cv2.transform(change, _to_planes(*self._coding)))
        blocks = (1, 1), self._block, self._block
        for plane, plane_change, block in zip(self._planes, changes, blocks, strict=False):
            self._add(plane, plane_change, rows.start, columns.start, block)

    def _codes(self, rows: range, columns: range) -> np.ndarray:
        """R'G'B' at these stored positions, h×w×3 of the planes' type."""
        if self.white == 255 and len(self._planes) == 3 and rows.step == columns.step == 1:
            rgb = np.empty((len(rows), len(columns), 3), np.uint8)
            yuv.to_rgb(self._padded, self._block, columns.start, rows.start, _fixed_point(*self._coding), rgb)
            return rgb
        samples = self._samples(rows, columns)
        return cv2.transform(samples, self._to_rgb * np.iinfo(samples.dtype).max)

    def _values(self, samples: np.ndarray) -> np.ndarray:
        return cv2.transform(samples.astype(np.float32), self._to_rgb)

    def _samples(self, rows: range, columns: range) -> np.ndarray:
        """The three planes at these stored positions, h×w×3."""
        first, *others = self._planes
        luma = first[rows.start : rows.stop : rows.step, columns.start : columns.stop : columns.step]
        if not others:
            return cv2.merge([luma, *[np.full_like(luma, (self.white + 1) // 2)] * 2])
        down = np.arange(rows.start, rows.stop, rows.step) // self._block[0]
        across = np.arange(columns.start, columns.stop, columns.step) // self._block[1]
        boxes = (plane[down[0] : down[-1] + 1, across[0] : across[-1] + 1] for plane in others)
        chroma = (box.take(across - across[0], axis=1)[down - down[0]] for box in boxes)
        return cv2.merge([luma, *chroma])

    def _add(self, plane: np.ndarray, change: np.ndarray, y: int, x: int, block: tuple[int, int]) -> None:
        """Add a change at luma's resolution, whose corner is at (x, y), to a plane of that or less."""
        down, across = block
        if block != (1, 1):
            bottom, right = -(y + change.shape[0]) % down, -(x + change.shape[1]) % across
            change = cv2.copyMakeBorder(change, y % down, bottom, x % across, right, cv2.BORDER_REPLICATE)
            size = change.shape[1] // across, change.shape[0] // down
            change = cv2.resize(change, size, interpolation=cv2.INTER_AREA)
        target = plane[y // down :, x // across :][: change.shape[0], : change.shape[1]]
        change += target
        target[...] = np.rint(change, out=change).clip(0, self.white, out=change)


def side_by_side(left: av.VideoFrame, right: av.VideoFrame, orientation: Orientation) -> av.VideoFrame:
    """Two planar frames of one format as one, with the time and colour tags of `right`."""
    return _rebuilt(
        right, [orientation.side_by_side(*pair) for pair in zip(planes(left), planes(right), strict=True)]
    )


def turned(frame: av.VideoFrame, orientation: Orientation) -> av.VideoFrame:
    """A planar frame with its pixels stored upright."""
    return _rebuilt(frame, [orientation.upright(plane) for plane in planes(frame)])


def fitted(frame: av.VideoFrame, width: int, height: int, stretch: float = 1) -> av.VideoFrame:
    """A planar frame scaled to fill this size with its shape kept, between black bars where it must be.

    `stretch` is how much wider its pixels are than those of the result.
    """
    if (frame.width, frame.height, stretch) == (width, height, 1):
        return frame
    scale = min(width / (frame.width * stretch), height / frame.height)
    # Bars are a multiple of 4 pixels wide, so that they end between chroma samples.
    x, y = (
        round(gap) // 8 * 4 for gap in (width - frame.width * stretch * scale, height - frame.height * scale)
    )
    inner = frame.reformat(width - 2 * x, height - 2 * y, interpolation="BICUBIC")
    layout, step = frame.format, 1 << depth(frame.format) - 8
    limited = frame.color_range != FULL_RANGE
    black = (0, 0, 0, 0) if layout.is_rgb else (16 * step * limited, 128 * step, 128 * step, 0)
    arrays = []
    for plane, value in zip(planes(inner), black, strict=False):
        down, across = y // round(inner.height / plane.shape[0]), x // round(inner.width / plane.shape[1])
        arrays.append(np.pad(plane, ((down, down), (across, across)), constant_values=value))
    return _rebuilt(frame, arrays)


def copied(frame: av.VideoFrame) -> av.VideoFrame:
    return _rebuilt(frame, planes(frame))


def _rebuilt(like: av.VideoFrame, arrays: list[np.ndarray]) -> av.VideoFrame:
    frame = av.VideoFrame(arrays[0].shape[1], arrays[0].shape[0], like.format.name)
    for target, array in zip(planes(frame), arrays, strict=True):
        # Chroma needs another size where two odd sizes were joined, or 4:2:2 was turned.
        target[...] = array if array.shape == target.shape else cv2.resize(array, target.shape[::-1])
    for name in ("pts", "time_base", "duration", "colorspace", "color_range", "color_primaries", "color_trc"):
        setattr(frame, name, getattr(like, name))
    return frame
