"""On real clips: flicker, noise, the line at a shadow's edge, lag, and the background beside the head."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.quality.pictures import REMOVE_ONLY, Table, inside, lab, psnr, resized, sheet, still
from benchmarks.quality.shadows import band
from benchmarks.quality.sheets import Case, head, worst_sheet
from benchmarks.quality.targets import TARGETS, target
from rtshadow.enhancer import Enhancer
from rtshadow.face.mesh import Face
from rtshadow.pipeline.geometry import Array

_CLIPS = ["desk_1080p.mp4", "single_face.mp4", "WolfgangLanger_Pexels.mp4"]
_NOISE, _BLOCK = 3.0, 12


def timed_frames(path: Path) -> Iterator[tuple[float, Array]]:
    """Each frame of a clip: its time in seconds, and its H×W×3 pixels."""
    with av.open(path) as clip:
        for frame in clip.decode(video=0):
            yield frame.time or 0.0, frame.to_ndarray(format="rgb24")


def frames(path: Path, count: int) -> list[Array]:
    return [frame for _, frame in islice(timed_frames(path), count)]


def _flicker(enhancer: Enhancer, frame: Array, face: Face, name: str) -> Case:
    """The 95th percentile, over blocks of the face, of the standard deviation of L* over time.

    The pictures are the last frame, its result, and each block's deviation, where white is 0.5 L*.
    """
    rng, blocks = np.random.default_rng(0), []
    x0, y0, x1, y1 = face.head(2.0).rect(frame.shape)
    noisy = frame.copy()

    def pooled(image: Array) -> Array:
        return cv2.blur(image, (_BLOCK, _BLOCK))[::_BLOCK, ::_BLOCK]

    enhancer.reset()
    for _ in range(75):
        noise = _NOISE * rng.standard_normal((y1 - y0, x1 - x0, 3), np.float32)
        noisy[y0:y1, x0:x1] = (frame[y0:y1, x0:x1] + noise).round().clip(0, 255)
        result = enhancer.process(noisy)[y0:y1, x0:x1]
        blocks.append(pooled(lab(result)[..., 0]))
    on_face = pooled(inside(face, frame.shape)[y0:y1, x0:x1].astype(np.float32)) > 0.5
    spread = np.std(blocks[15:], 0)
    shown = resized((510 * spread).clip(0, 255).astype(np.uint8), result.shape, cv2.INTER_NEAREST)
    pictures = [noisy[y0:y1, x0:x1], result, np.dstack([shown] * 3)]
    return Case(name, float(np.percentile(spread[on_face], 95)), pictures)


def lifted_noise(enhancer: Enhancer, frame: Array, clean: Array, face: Face) -> float:
    """The noise in L* of lifted skin over that of lit skin."""
    rng, on_face = np.random.default_rng(0), inside(face, frame.shape)
    taken, noisy, results = (lab(clean) - lab(frame))[on_face, 0], frame.copy(), []
    enhancer.reset()
    for _ in range(20):
        noisy[on_face] = rng.normal(frame[on_face], _NOISE).round().clip(0, 255)
        results.append(lab(enhancer.process(noisy)[None, on_face])[0, :, 0])
    spread = np.std(results[10:], 0)
    return float(spread[taken > 12].mean() / spread[taken < 1].mean())


def _line(enhancer: Enhancer, clean: Array, face: Face) -> dict[str, float]:
    """The 95th percentile of the fine error in L* along a sharp edge: on smooth skin, and in detail."""

    def blurred(image: Array, sigma: float) -> Array:
        return cv2.GaussianBlur(image, (0, 0), sigma * face.box.size)

    def fine(image: Array) -> Array:
        return np.abs(blurred(image, 0.004) - blurred(image, 0.02))

    truth, errors, smooth = lab(clean)[..., 0], [], []
    on_face, plain = inside(face, clean.shape), blurred(fine(truth), 0.02) < 1
    for offset in (-0.2, 0.0, 0.2):
        source = band(clean, face.box, offset, blur=0.003)
        shade = blurred((source != clean).any(2).astype(np.float32), 0.02)
        edge = (np.abs(shade - 0.5) < 0.4) & on_face
        errors.append(fine(lab(still(enhancer, source))[..., 0] - truth)[edge])
        smooth.append(plain[edge])
    error, on_skin = np.concatenate(errors), np.concatenate(smooth)
    places = {"line on skin": on_skin, "line in detail": ~on_skin}
    return {name: float(np.percentile(error[chosen], 95)) for name, chosen in places.items()}


def _beside(source: Array, result: Array, face: Face) -> float:
    """The mean change of L* left and right of the head, within its crop."""
    x0, y0, x1, y1 = face.head(1.6).rect(source.shape)
    change = (lab(result[y0 : (y0 + y1) // 2, x0:x1]) - lab(source[y0 : (y0 + y1) // 2, x0:x1]))[..., 0]
    return float(change[:, np.abs(np.arange(x0, x1) - face.box.x) > 0.65 * face.box.size].mean())


def measure(data: Path, model: str, out: Path) -> dict[str, Table]:
    rows: Table = []
    flickers: list[Case] = []
    examples = []
    with Enhancer(model=model, **REMOVE_ONLY) as remover, Enhancer(model=model) as default:  # type: ignore[arg-type]
        for name in _CLIPS:
            clip, scores, beside = frames(data / "video" / name, 45), [], []
            remover.reset()
            default.reset()
            for index, clean in enumerate(clip):
                remover.analyse_still(clean)
                face = remover.last_faces[0]
                # Across the face in 15 frames, which is half a second, and back.
                source = band(clean, face.box, abs(index % 30 - 15) / 15 - 0.5)
                mask, result = inside(face, clean.shape), remover.process(source)
                scores.append([psnr(p[mask], clean[mask]) for p in (source, result, still(remover, source))])
                beside.append(_beside(source, default.process(source), face))
                if index in (8, 25):
                    examples.append([head(picture, face) for picture in (source, result, clean)])
            before, streamed, alone = np.mean(scores, 0).tolist()
            shadowed = band(clip[-1], face.box, 0.1)
            flicker = {
                f"flicker, {knobs}": _flicker(enhancer, shadowed, face, f"{name}, {knobs}")
                for knobs, enhancer in (("remove", remover), ("defaults", default))
            }
            flickers += flicker.values()
            rows.append(
                {
                    "clip": name,
                    **{column: case.figure for column, case in flicker.items()},
                    "noise, lifted over lit": lifted_noise(remover, shadowed, clip[-1], face),
                    **_line(remover, clip[-1], face),
                    "background's swing in L*": float(np.ptp(beside)),
                    "gain streamed": streamed - before,
                    "gain frame by frame": alone - before,
                }
            )
    sheet(examples, 1, out / "streams.jpg", 640)
    worst_sheet(flickers, "L* of flicker", out / "streams-flicker.png")
    worst = max(case.figure for case in flickers)
    return {"Streams": rows, TARGETS: [target("Flicker in the worst clip, L*", worst, most=0.15)]}
