"""Runs in MediaPipe's own environment. Answers one JSON request a line; see `benchmarks.baseline`."""

import json
import sys
import time
from functools import cache
from typing import Any

import mediapipe
import numpy as np
from PIL import Image


@cache
def _mesh(still: bool) -> Any:
    return mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=still, max_num_faces=1)


def landmarks(path: str) -> list[list[float]] | None:
    picture = np.asarray(Image.open(path).convert("RGB"))
    return _points(_mesh(True).process(picture), picture)


def _points(result: Any, picture: Any) -> list[list[float]] | None:
    faces = result.multi_face_landmarks
    return faces and [[point.x * picture.shape[1], point.y * picture.shape[0]] for point in faces[0].landmark]


_frames = cache(np.load)


def track(path: str, indices: list[int]) -> list[tuple[float, float, Any]]:
    frames, results = _frames(path), []
    frames.flags.writeable = False  # lets MediaPipe use a frame without copying it
    for index in indices:
        start, cpu = time.perf_counter(), time.process_time()
        result = _mesh(False).process(frames[index])
        results.append((time.perf_counter() - start, time.process_time() - cpu, result))
    return [(seconds, cpu, _points(result, frames[0])) for seconds, cpu, result in results]


if __name__ == "__main__":
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(landmarks(*arguments) if name == "landmarks" else track(*arguments)), flush=True)
