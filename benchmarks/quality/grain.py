"""`brighten=1` in a stream: the noise of still skin, trails behind what moves, and flicker at the outline."""

from itertools import islice

import cv2
import numpy as np

from benchmarks.quality.light import person_in
from benchmarks.quality.pictures import Table, inside, lab, resized, still
from benchmarks.quality.run import Run
from benchmarks.quality.sheets import Case, head, worst_sheet
from benchmarks.quality.streams import frames, timed_frames
from benchmarks.quality.targets import TARGETS, target
from rtshadow.knobs import Knobs
from rtshadow.pipeline.geometry import Array

_LIT, _LIGHT_ALONE = Knobs(brighten=1), Knobs(0, 0, 0, 1)
#: Noise is measured over runs of this many frames. The face stands still in the quarter of them in which its
#: landmarks move least.
_RUN = 8
#: The frames of `dim_room.mp4` that are read, and the added noise, in levels, of the drawn streams.
_FRAMES, _NOISE = 480, 3.0


def measure(run: Run) -> dict[str, Table]:
    noise = _noise(run)
    frame = resized(frames(run.data / "video" / "desk_1080p.mp4", 1)[0], (540, 960))
    return {
        "Noise of still skin in dim_room.mp4 at brighten=1, L*": noise,
        "A noisy, dim stream at brighten=1": [_trail(run, frame // 2) | _flicker(run, frame // 2)],
        TARGETS: [
            target(f"Noise of still skin over the input's, {row['measured']}", float(row["ratio"]), most=1)
            for row in noise
        ],
    }


def _noise(run: Run) -> Table:
    """Skin is the smoother half of the face, in the mean of a run's input."""
    measured, cases = [], []
    clip = islice(timed_frames(run.data / "video" / "dim_room.mp4"), _FRAMES)
    with run.enhancer(_LIT) as enhancer:
        while part := list(islice(clip, _RUN)):
            done = [(enhancer.process(frame, seconds), enhancer.last_faces) for seconds, frame in part]
            if not all(faces for _, faces in done):
                continue
            face, sides = done[-1][1][0], ([frame for _, frame in part], [result for result, _ in done])
            before, after = (np.stack([lab(frame)[..., 0] for frame in side]) for side in sides)
            blurred, hull = cv2.GaussianBlur(before.mean(0), (0, 0), 1.5), inside(face, before.shape[1:])
            slope = np.hypot(*np.gradient(blurred))
            skin = hull & (slope < np.median(slope[hull]))
            movement = np.std([faces[0].landmarks[:, :2] for _, faces in done], 0).mean()
            measured.append((movement, _noise_of(before, skin), _noise_of(after, skin)))
            ratio = measured[-1][2]["over time"] / measured[-1][1]["over time"]
            cases.append((movement, Case(f"{part[0][0]:.1f} s", ratio, [head(s[-1], face) for s in sides])))
    most = np.percentile([movement for movement, _ in cases], 25)
    worst_sheet((case for movement, case in cases if movement <= most), "times", run.out / "grain-noise.png")
    rows: Table = []
    for name in measured[0][1]:
        given, got = np.mean([(one[name], other[name]) for moved, one, other in measured if moved <= most], 0)
        rows.append({"measured": name, "input": given, "output": got, "ratio": got / given})
    return rows


def _noise_of(levels: Array, skin: Array) -> dict[str, float]:
    """Two standard deviations of a run's L*, T×H×W."""
    return {
        "from frame to frame": float(np.diff(levels[:, skin], axis=0).std() / np.sqrt(2)),
        "over time": float(np.sqrt(levels[:, skin].var(0, ddof=1).mean())),
    }


def _noisy(frame: Array, rng: np.random.Generator) -> Array:
    return (
        (frame + _NOISE * rng.standard_normal(frame.shape, np.float32)).round().clip(0, 255).astype(np.uint8)
    )


def _trail(run: Run, frame: Array) -> dict[str, str | float]:
    """A patch crosses the chest. Its trail is the mean error in L* where it was one frame ago."""
    rng, cases = np.random.default_rng(0), []
    rows = slice(380, 440)
    with run.enhancer(_LIGHT_ALONE) as enhancer:
        truth = lab(still(enhancer, frame)[rows])[..., 0]
        for contrast in (3, 6, 12, 40):
            enhancer.reset()
            for left in range(360, 540, 12):
                source = frame.copy()
                source[rows, left : left + 48] += contrast
                result = enhancer.process(source := _noisy(source, rng))
            error = (lab(result[rows])[..., 0] - truth)[:, left - 12 : left].mean()
            cases.append(Case(f"{contrast} levels", abs(float(error)), [source, result]))
    worst_sheet(cases, "L*", run.out / "grain-trail.png")
    return {"worst trail, L*": max(case.figure for case in cases)}


def _flicker(run: Run, frame: Array) -> dict[str, str | float]:
    """The 99th percentile, over blocks of 6 px near the outline, of the standard deviation of L*."""
    rng, levels = np.random.default_rng(0), []
    blocks = frame.shape[0] // 6, frame.shape[1] // 6
    share = cv2.blur((resized(person_in(2 * frame), blocks) > 0.5).astype(np.float32), (5, 5))
    with run.enhancer(_LIGHT_ALONE) as enhancer:
        for _ in range(70):
            source = _noisy(frame, rng)
            levels.append(
                [
                    lab(resized(one / np.float32(1), blocks))[..., 0]
                    for one in (source, enhancer.process(source))
                ]
            )
    before, after = np.percentile(np.std(levels[10:], 0)[:, (share > 0.01) & (share < 0.99)], 99, axis=1)
    return {"flicker at the outline, L*": after, "that of the input": before}
