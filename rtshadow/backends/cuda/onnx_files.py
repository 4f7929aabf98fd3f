"""The networks that the GPU backend loads."""

from pathlib import Path

from rtshadow.face import mesh
from rtshadow.face.detector import FAR, NEAR
from rtshadow.models import Model, face_model

#: Each face model's name, and the side of its input.
FACE_MODELS = {NEAR.name: NEAR.side, FAR.name: FAR.side, "mesh": mesh.SIDE}


def onnx_files(model: Model) -> list[Path]:
    """The face models, the segmenter, and then the model's stages."""
    return [*map(face_model, [*FACE_MODELS, "person"]), *(stage.path for stage in model.stages)]
