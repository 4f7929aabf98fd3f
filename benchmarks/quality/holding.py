"""Hold my brightness, on real clips: while the room dims, and with a hand or a cup in front."""

from collections.abc import Callable
from itertools import cycle, islice

import numpy as np

from benchmarks.quality import props
from benchmarks.quality.measures import lightness
from benchmarks.quality.pictures import Table, inside, resized
from benchmarks.quality.run import Run
from benchmarks.quality.shadows import expose
from benchmarks.quality.sheets import Case, head, worst_sheet
from benchmarks.quality.streams import frames
from benchmarks.quality.targets import TARGETS, target
from rtshadow.face.mesh import Face
from rtshadow.knobs import Knobs
from rtshadow.live.hold import BrightnessHold
from rtshadow.pipeline.geometry import Array

_CLIPS = ["desk_1080p.mp4", "dim_room.mp4", "single_face.mp4"]
#: In these, real hands pass over the face.
_HANDS = ["sign_sister.mkv", "sign_thanks.mkv", "sign_learn.mkv", "WolfgangLanger_Pexels.mp4"]
_FPS, _SECONDS, _WIDTH = 15, 8, 480
#: Draws a frame, given its time and the face of the frame before.
Scene = Callable[[Array, float, Face], Array]


def _ramp(first: float, last: float) -> Scene:
    """The room's light goes from the first number of stops to the last, in 5 s."""
    return lambda frame, seconds, _: expose(frame, 2 ** np.interp(seconds, [1, 6], [first, last]))


def _cup(level: float) -> Scene:
    def scene(frame: Array, seconds: float, face: Face) -> Array:
        dim = expose(frame, 0.5)
        return props.hold(dim, face, props.cup, level, np.random.default_rng(0))[0] if seconds > 2 else dim

    return scene


def measure(run: Run) -> dict[str, Table]:
    """Each scene is compared, frame by frame, with the clip in steady light and with the knob left alone."""
    rows: Table = []
    cases: list[Case] = []
    for name in _CLIPS + _HANDS:
        clip = frames(run.data / "video" / name, 100)[::2]
        clip = [resized(frame, (_WIDTH * len(frame) // frame.shape[1], _WIDTH)) for frame in clip]
        clip = [expose(frame, _drift(clip[0], frame) ** -2.2) for frame in clip]
        clip = list(islice(cycle(clip + clip[::-1]), _FPS * _SECONDS))
        scenes = {"steady": _ramp(-1, -1)}
        if name in _CLIPS:
            scenes |= {"dims": _ramp(-1, -2), "dark cup": _cup(25), "white cup": _cup(235)}
        faces, wanted, _ = _play(run, clip, scenes["steady"], None)
        for title, scene in scenes.items():
            _, results, knobs = _play(run, clip, scene, BrightnessHold())
            # What the knob's turn does to the face. A cup itself changes the face's mean, so it is left out.
            if "cup" in title:
                _, results, _ = _play(run, clip, scenes["steady"], None, knobs)
            hulls = [inside(face, clip[0].shape) for face in faces]
            off = np.array(
                [lightness(a, h) - lightness(b, h) for a, b, h in zip(results, wanted, hulls, strict=True)]
            )
            rows.append({"clip": name, "scene": title, "darker by": -off.min(), "lighter by": off.max()})
            at = int(np.abs(off).argmax())
            pictures = [head(one[at], faces[at]) for one in (wanted, results)]
            cases.append(Case(f"{name}, {title}", abs(off[at]), pictures))
    worst_sheet(cases, "L*", run.out / "holding.png")
    dims, others = ([row for row in rows if (row["scene"] == "dims") == wanted] for wanted in (True, False))
    return {
        "The held face against the same in steady light, L*": rows,
        TARGETS: [
            target(
                "Held brightness while the room dims by a stop: darker by, L*",
                _most(dims, "darker by"),
                most=3,
            ),
            target("The same: lighter by, L*", _most(dims, "lighter by"), most=1),
            target(
                "Reaction to a hand, a cup or a turn, L*", _most(others, "darker by", "lighter by"), most=1
            ),
        ],
    }


def _drift(first: Array, frame: Array) -> float:
    """How much brighter the camera has made a frame than the first. Most of the picture stands still."""
    return float(np.median((frame.mean(2) + 1) / (first.mean(2) + 1)))


def _most(rows: Table, *columns: str) -> float:
    return max(float(row[column]) for row in rows for column in columns)


def _play(
    run: Run, clip: list[Array], scene: Scene, hold: BrightnessHold | None, knobs: list[float] | None = None
) -> tuple[list[Face], list[Array], list[float]]:
    """Each frame's face, result and `brighten`. That starts at 0.7, and follows `hold` or `knobs`."""
    faces, results, used = [], [], []
    with run.enhancer(Knobs(0, 0, 0, 0.7)) as enhancer:
        enhancer.analyse_still(clip[0])
        face = enhancer.last_faces[0]
        for index, frame in enumerate(clip):
            source = scene(frame, index / _FPS, face)
            enhancer.brighten = knobs[index] if knobs else enhancer.brighten
            used.append(enhancer.brighten)
            results.append(enhancer.process(source, index / _FPS))
            faces.append(face := next(iter(enhancer.last_faces), face))
            if hold:
                hold.update(enhancer, source, index / _FPS)
    return faces, results, used
