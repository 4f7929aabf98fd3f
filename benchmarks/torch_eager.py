"""The baseline for the GPU path: the same networks in eager PyTorch, and every pixel operation as tensor
operations. Like the product, it moves only the rectangles around the faces.

Enhancer(device=EagerBackend)
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.torch_onnx import TorchModel
from rtshadow.backends.base import FramePlan, FrameResult
from rtshadow.backends.cpu import ops as cpu
from rtshadow.backends.cuda.tensorrt.builder import read_source
from rtshadow.face import mesh
from rtshadow.face.finder import Finder
from rtshadow.models import Model, face_model
from rtshadow.pipeline import frames, reference
from rtshadow.pipeline.geometry import Array, Box, Picture, cut
from rtshadow.pipeline.stages import Stages


def _centres(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device) + 0.5


def _sample(image: Tensor, x: Tensor, y: Tensor) -> Tensor:
    grid = torch.stack(
        torch.broadcast_tensors(x * (2 / image.shape[3]) - 1, y * (2 / image.shape[2]) - 1), -1
    )
    return functional.grid_sample(image, grid[None], padding_mode="border", align_corners=False)


class _Operations:
    """`ops.reference` for tensors. Frames are 1×3×H×W float32 on 0 to 1."""

    def warp(self, frame: Tensor, box: Box, side: int) -> Tensor:
        at = _centres(side, frame)
        return _sample(frame, *(a * at + b * at[:, None] + c for a, b, c in box.matrix(side).tolist()))

    def crop(self, frame: Tensor, box: Box, side: int) -> Tensor:
        step = box.size / side

        def weights(centre: float, length: int) -> Tensor:
            edges = functional.pad(_centres(length - 1, frame) + 0.5, (1, 0), value=-torch.inf)
            centres = centre + (_centres(side, frame)[:, None] - side / 2) * step
            return reference.footprints(
                centres, max(step, 1.0), functional.pad(edges, (0, 1), value=torch.inf)
            )

        return weights(box.y, frame.shape[2]) @ frame @ weights(box.x, frame.shape[3]).T

    def resize(self, image: Tensor, side: int) -> Tensor:
        was = image.shape[-1]
        return self.crop(image, Box(was / 2, was / 2, was), side)

    def correct(self, image: Tensor, scale: Tensor, offset: Tensor, strength: float) -> Tensor:
        return image.lerp(image * scale + offset, float(strength)).clamp(0, 1)

    def mirror(self, image: Tensor, points: Tensor, partners: Tensor) -> Tensor:
        apart = (points[:, None] - points).square().sum(-1)
        sigma = apart.kthvalue(reference.NEIGHBOUR).values.clamp(min=reference.LEAST_SIGMA)
        at, own = _centres(image.shape[-1], image), reference.OWN_WEIGHT
        across, down = (-(at - points.T[..., None]).square() / sigma[:, None]).exp()
        total = down.T @ across + own
        x, y = (down.T * points[partners].T[:, None]) @ across
        return _sample(image, (x + own * at) / total, (y + own * at[:, None]) / total)

    def join(
        self, scale1: Tensor, offset1: Tensor, strength: float, scale2: Tensor, offset2: Tensor
    ) -> Tensor:
        return torch.cat(
            [scale2 * (1 + strength * (scale1 - 1)) - 1, scale2 * strength * offset1 + offset2], 1
        )

    def steady(self, memory: Tensor, change: Tensor, image: Tensor, rate: float) -> None:
        now, before = image.mean(1, keepdim=True), memory[:, 6:]
        own = (now - before) / (now + before + 0.3)
        around = functional.avg_pool2d(functional.pad(own, (1, 1, 1, 1), "replicate"), 3, 1)
        share = (torch.maximum(around.abs(), own.abs() / 3) - reference.STILL) / (
            reference.MOVED - reference.STILL
        )
        memory.lerp_(torch.cat([change, now], 1), rate + (1 - rate) * share.clamp(0, 1))

    def composite(self, frame: Tensor, change: Tensor, box: Box) -> Tensor:
        """The change is 0 at its edge, so it needs no mask."""
        side = change.shape[-1]
        x, y = (
            ((_centres(n, frame) - at) / box.size + 0.5) * side
            for n, at in zip(frame.shape[:1:-1], box, strict=False)
        )
        scale, offset = _sample(change, x, y[:, None]).chunk(2, 1)
        return (frame * (1 + scale) + offset).clamp(0, 1)


class EagerBackend:
    """A `devices.Device` for `Enhancer.process` on uint8 frames."""

    def __init__(self, model: Model, name: str = "cuda", precision: str = "fp16") -> None:
        def load(path: Path) -> TorchModel:
            return TorchModel(read_source(path, precision).onnx, name)

        def on_host(path: Path) -> Callable[[Array], list[Array]]:
            network = load(path)
            return lambda image: [output.cpu().numpy() for output in network(self._put(image))]

        self.name, self._size, self._ops = name, model.size, _Operations()
        self.finder, self._mesh = Finder(on_host, cpu), load(face_model("mesh"))
        self._stages = Stages(model, self._ops, load, self._put)

    def _put(self, array: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.name)

    def _cut(self, picture: Picture, box: Box) -> tuple[Tensor, Box]:
        pixels, box = cut(picture, box)
        return self._put(pixels).permute(2, 0, 1)[None] / 255, box

    def accept(self, rgb: Any, out: Any) -> tuple[Picture, Array]:
        return frames.separate(rgb, out)

    def memory(self) -> Tensor:
        return torch.zeros(1, 7, self._size, self._size, device=self.name)

    def run(self, picture: Any, out: Any, work: FramePlan, meanwhile: Callable[[], None]) -> FrameResult:
        ops, settings = self._ops, work.settings._replace(values=self._put(work.settings.values))
        seen = [self._mesh(ops.warp(*self._cut(picture, view), mesh.SIDE)) for view in work.views]
        patches = [self._cut(picture, head.box) for head in work.heads]
        for head, patch in zip(work.heads, patches, strict=True):
            image, change = self._stages(*patch, self._put(head.points), settings.times(head.strength))
            ops.steady(head.memory, change, image, head.rate)
        meanwhile()
        frames.copy(picture, out)
        for index, (head, patch) in enumerate(zip(work.heads, patches, strict=True)):
            pixels, box = self._cut(out, head.box) if index else patch  # an earlier head can overlap this one
            result = ops.composite(pixels, head.memory[:, :6] * self._put(head.weight), box)
            cut(out, head.box)[0][...] = (
                (result[0] * 255).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()
            )
        faces = [
            mesh.read(landmarks.cpu().numpy(), score.cpu().numpy(), view)
            for (landmarks, score), view in zip(seen, work.views, strict=True)
        ]
        return FrameResult(faces, [])

    def close(self) -> None:
        pass
