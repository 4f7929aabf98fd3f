"""MediaPipe's models (Apache-2.0), taken from its makers' wheel by hash and converted to ONNX."""

from pathlib import Path

from export.tflite_graph import convert
from train.wheels import download

_WHEEL = "mediapipe==0.10.21", "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3"

#: Our name for a model: its path in the wheel, and our names for its outputs.
_MODELS = {
    "detector_near": ("face_detection/face_detection_short_range", ["boxes", "scores"]),
    "detector_far": ("face_detection/face_detection_full_range_sparse", ["boxes", "scores"]),
    "mesh": ("face_landmark/face_landmark", ["landmarks", "score"]),
    "person": ("selfie_segmentation/selfie_segmentation", ["mask"]),
}


def fetch(folder: Path) -> None:
    """Write `NAME.onnx` for each model into `folder`, with MediaPipe's licence."""
    folder.mkdir(parents=True, exist_ok=True)
    with download(*_WHEEL) as wheel:
        licence = next(name for name in wheel.namelist() if name.endswith("dist-info/LICENSE"))
        (folder / "LICENSE").write_bytes(wheel.read(licence))
        for name, (path, outputs) in _MODELS.items():
            model = convert(wheel.read(f"mediapipe/modules/{path}.tflite"), outputs)
            (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
