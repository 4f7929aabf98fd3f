"""Large portraits under bars of shade: how much of the skin's texture is left once the shadow is gone."""

import cv2
import numpy as np

from benchmarks.quality.photos import Photo
from benchmarks.quality.pictures import Table, inside, psnr, still
from benchmarks.quality.run import REMOVE, Run
from benchmarks.quality.shadows import bars
from benchmarks.quality.sheets import Case, head, worst_sheet
from benchmarks.quality.streams import lifted_noise
from benchmarks.quality.targets import TARGETS, target
from rtshadow.enhancer import Enhancer
from rtshadow.pipeline.geometry import Array
from train.data.store import held_out

#: The width of a thin shadow, such as a twig's, in face sizes.
_THIN = 0.025
#: Noise takes 20 frames to measure, so only one in this many portraits gets it.
_NOISE_EVERY = 4
#: In dB: what the first release gains under these bars.
_RELEASED_GAIN = 10.9


def _detail(picture: Array) -> Array:
    level = np.log(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) + np.float32(8))
    return level - cv2.GaussianBlur(level, (0, 0), 2.5)


def detail_error(result: Array, truth: Array, where: Array) -> float:
    """The norm of the error in the fine detail of log brightness, over the norm of the truth's detail."""
    found, true = _detail(result)[where], _detail(truth)[where]
    return float(np.linalg.norm(found - true) / np.linalg.norm(true))


def _streamed(enhancer: Enhancer, picture: Array) -> Array:
    """The last of eight frames in which the picture slides into place, a pixel at a time."""
    enhancer.reset()
    return [enhancer.process(np.roll(picture, shift, 1)) for shift in range(7, -1, -1)][-1]


def _measured(enhancer: Enhancer, photo: Photo, index: int) -> tuple[dict[str, float], Case]:
    assert photo.face
    truth, box, on_face = photo.source, photo.face.box, inside(photo.face, photo.source.shape)
    (source, shade), (thin, thin_shade) = bars(truth, box, index), bars(truth, box, index, _THIN)
    where, under_thin = on_face & (shade > 0.02), on_face & (thin_shade > 0.02)
    alone, streamed = still(enhancer, source), _streamed(enhancer, source)
    before = psnr(source[where], truth[where])
    thin_before, thin_after = (psnr(p[under_thin], truth[under_thin]) for p in (thin, still(enhancer, thin)))
    figures = {
        "detail error, untouched": detail_error(source, truth, where),
        "detail error, photo": detail_error(alone, truth, where),
        "detail error, stream": detail_error(streamed, truth, where),
        "gain, photo": psnr(alone[where], truth[where]) - before,
        "gain, stream": psnr(streamed[where], truth[where]) - before,
        "gain, thin bars": thin_after - thin_before,
        "noise": np.nan if index % _NOISE_EVERY else lifted_noise(enhancer, source, truth, photo.face),
    }
    pictures = [head(picture, photo.face) for picture in (source, alone, truth)]
    return figures, Case(photo.name, figures["detail error, photo"], pictures)


def measure(run: Run) -> dict[str, Table]:
    """`remove=1` alone, on the face in the shade and on its edge. The sheet shows input, result and truth."""
    photos = run.photos("faces_large", held_out) if run.set_aside else run.photos("large")
    with run.enhancer(REMOVE) as enhancer:
        rows, cases = zip(*(_measured(enhancer, p, i) for i, p in enumerate(photos) if p.face), strict=True)
    worst_sheet(cases, "detail error", run.out / "texture.png")
    means = {name: float(np.nanmean([row[name] for row in rows])) for name in rows[0]}
    return {
        f"Texture under bars of shade, {len(rows)} portraits": [
            {"measure": name, "mean": mean} for name, mean in means.items()
        ],
        TARGETS: [
            target("Detail error in a photo", means["detail error, photo"], most=0.18),
            target("Detail error in a stream", means["detail error, stream"], most=0.23),
            target(
                "Gain under bars, dB", min(means["gain, photo"], means["gain, stream"]), least=_RELEASED_GAIN
            ),
            target("Noise of lifted skin over lit skin", means["noise"], most=1.2),
        ],
    }
