"""The baseline for the GPU path: the same networks in eager PyTorch, and every pixel operation as tensor
operations. Like the product, it moves only the rectangles around the faces.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.torch_onnx import TorchModel
from rtshadow.backends.base import FramePlan, FrameResult
from rtshadow.backends.cpu import ops as cpu
from rtshadow.backends.cuda.tensorrt.builder import read_source
from rtshadow.errors import InputError
from rtshadow.face import mesh
from rtshadow.face.finder import Finder
from rtshadow.models import Model, face_model
from rtshadow.pipeline import frames, reference, state
from rtshadow.pipeline.geometry import Array, Box, Picture, cut
from rtshadow.pipeline.ops import Runner
from rtshadow.pipeline.stages import Head, Stages
from rtshadow.pipeline.state import ForeignCache, MapCache


def _centres(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device) + 0.5


def _sample(image: Tensor, x: Tensor, y: Tensor) -> Tensor:
    grid = torch.stack(
        torch.broadcast_tensors(x * (2 / image.shape[3]) - 1, y * (2 / image.shape[2]) - 1), -1
    )
    return functional.grid_sample(image, grid[None], padding_mode="border", align_corners=False)


class _Operations:
    """The `Ops` for PyTorch's tensors. Frames are 1×3×H×W float32 on 0 to 1."""

    def __init__(self, device: str) -> None:
        self._device = device

    def put(self, array: Array) -> Tensor:
        return torch.from_numpy(np.require(array, requirements="C")).to(self._device)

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

    def correct(self, image: Tensor, scale: Tensor, offset: Tensor, strength: Tensor) -> Tensor:
        return image.lerp(image * scale + offset, strength).clamp(0, 1)

    def mirror(self, image: Tensor, points: Tensor, partners: Tensor) -> Tensor:
        apart = (points[:, None] - points).square().sum(-1)
        sigma = apart.kthvalue(reference.NEIGHBOUR).values.clamp(min=reference.LEAST_SIGMA)
        at, own = _centres(image.shape[-1], image), reference.OWN_WEIGHT
        across, down = (-(at - points.T[..., None]).square() / sigma[:, None]).exp()
        total = down.T @ across + own
        x, y = (down.T * points[partners].T[:, None]) @ across
        return _sample(image, (x + own * at) / total, (y + own * at[:, None]) / total)

    def count_reuses(self, cache: MapCache[Tensor], image: Tensor, knobs: Tensor) -> Tensor:
        weight = (cache.scale[0, 1] - 1).abs() + state.IDLE_WEIGHT
        fits = ((image[0, 1] - cache.crop[0, 1]).abs() * weight).mean() < state.REUSE_TOLERANCE
        return (cache.reuses + 1) * (fits & (cache.reuses < state.MAX_REUSES) & (knobs == cache.knobs).all())

    def count_skips(self, cache: ForeignCache[Tensor], image: Tensor, weight: Tensor) -> Tensor:
        change = (image[0, 1] * (cache.scale[0, 1] - 1) + cache.offset[0, 1]) * weight
        planes = torch.stack([cache.crop[0, 1], image[0, 1], weight, change.square()])
        before, now, weights, done = functional.avg_pool2d(planes, reference.cell_side(len(weight)))
        negated_low, high = functional.max_pool2d(torch.stack([-before, before]), 3, 1, 1)
        beyond = torch.maximum(-negated_low - now, now - high) / (torch.minimum(before, now) + 0.1)
        light = ((beyond - state.LIGHT_NOISE).clamp(min=0) * weights).mean()
        idle = (light < state.NEW_LIGHT) & (done.mean() < state.IDLE_CHANGE**2)
        return (cache.skips + 1) * (idle & (cache.skips < state.MAX_SKIPS))

    def is_known_nonzero(self, scalar: Tensor) -> bool:
        return bool(scalar)

    def is_known_zero(self, scalar: Tensor) -> bool:
        return not scalar

    def fine_share(self, image: Tensor, scale: Tensor, offset: Tensor) -> Tensor:
        green, faint = image[0, 1], reference.FAINT_SHADOW
        lift = (green * (scale[0, 1] - 1) + offset[0, 1]) / (green + 0.1) - reference.LEAST_LIFT
        return ((lift.clamp(min=0).mean() - faint) / (reference.CLEAR_SHADOW - faint)).clamp(0, 1)

    def choose(self, scalar: Tensor, if_nonzero: Tensor, if_zero: Tensor) -> Tensor:
        return torch.where(scalar != 0, if_nonzero, if_zero)

    def join(
        self, scale1: Tensor, offset1: Tensor, strength: Tensor, scale2: Tensor, offset2: Tensor
    ) -> Tensor:
        return torch.cat(
            [scale2 * (1 + strength * (scale1 - 1)) - 1, scale2 * strength * offset1 + offset2], 1
        )[0]

    def steady(self, average: Tensor, change: Tensor, image: Tensor, rate: Tensor) -> Tensor:
        now, before = image.mean(1), average[6:]
        own = (now - before) / (now + before + 0.3)
        around = functional.avg_pool2d(functional.pad(own, (1, 1, 1, 1), "replicate"), 3, 1)
        share = (torch.maximum(around.abs(), own.abs() / 3) - state.STILL) / (state.MOVED - state.STILL)
        return average.lerp(torch.cat([change, now]), rate + (1 - rate) * share.clamp(0, 1))

    def fade(self, average: Tensor, weight: Tensor) -> Tensor:
        return average[:6] * weight

    def fade_fine(self, average: Tensor, fine_average: Tensor, share: Tensor, weight: Tensor) -> Tensor:
        coarse = self.resize(torch.cat([average[:6], weight[None]])[None], fine_average.shape[-1])[0]
        return coarse[:6].lerp(fine_average[:6], share) * coarse[6]

    def composite(self, frame: Tensor, change: Tensor, box: Box) -> None:
        """The change is 0 at its edge, so it needs no mask."""
        side = change.shape[-1]
        x, y = (
            ((_centres(n, frame) - at) / box.size + 0.5) * side
            for n, at in zip(frame.shape[:1:-1], box, strict=False)
        )
        scale, offset = _sample(change[None], x, y[:, None]).chunk(2, 1)
        frame.mul_(1 + scale).add_(offset).clamp_(0, 1)


class EagerBackend:
    """A `Backend` for uint8 frames on the host. `name` is PyTorch's device."""

    def __init__(self, model: Model, name: str = "cuda", precision: str = "fp16") -> None:
        def load(path: Path) -> TorchModel:
            return TorchModel(read_source(path, precision).onnx, name)

        def on_host(path: Path) -> Runner[Array]:
            network = load(path)
            return lambda *inputs: [_array(output) for output in network(*map(ops.put, inputs))]

        self.name = name
        self._ops = ops = _Operations(name)
        self.finder, self._mesh = Finder(on_host, cpu), load(face_model("mesh"))
        self._stages = Stages[Tensor, Tensor, Box](model, ops, load, mesh.PARTNERS)

    def analyse(self, picture: Picture, plan: FramePlan[Tensor]) -> tuple[list[Array], FrameResult[Tensor]]:
        changes, result = self._run(picture, plan, [self._cut(picture, head.box) for head in plan.heads])
        return [_array(change) for change in changes], result

    def accept(self, rgb: object, out: object) -> tuple[Picture, Array]:
        return frames.input_and_output(rgb, out)

    def enhance(self, picture: Picture, out: Array, plan: FramePlan[Tensor]) -> FrameResult[Tensor]:
        patches = [self._cut(picture, head.box) for head in plan.heads]
        changes, result = self._run(picture, plan, patches)
        frames.copy(picture[:, :], out)
        for index, (head, change) in enumerate(zip(plan.heads, changes, strict=True)):
            # An earlier head can overlap this one.
            pixels, box = self._cut(out, head.box) if index else patches[0]
            self._ops.composite(pixels, change, box)
            cut(out, head.box)[0][...] = _array(
                (pixels[0] * 255).round().byte().permute(1, 2, 0).contiguous()
            )
        return result

    def close(self) -> None:
        pass

    def _cut(self, picture: Picture, box: Box) -> tuple[Tensor, Box]:
        pixels, box = cut(picture, box)
        return self._ops.put(pixels).permute(2, 0, 1)[None] / 255, box

    def _run(
        self, picture: Picture, plan: FramePlan[Tensor], patches: list[tuple[Tensor, Box]]
    ) -> tuple[list[Tensor], FrameResult[Tensor]]:
        if plan.lamps:
            raise InputError("the eager baseline times the heads alone", "set brighten and warmth to 0")
        ops = self._ops
        seen = [self._mesh(ops.warp(*self._cut(picture, view), mesh.SIDE)) for view in plan.views]
        done = [
            self._stages(
                pixels, Head(box, *map(ops.put, head[1:])), before or self._stages.blank, plan.enabled
            )
            for head, (pixels, box), before in zip(plan.heads, patches, plan.states, strict=True)
        ]
        new_faces = self.finder.search(picture, plan.search)
        views = plan.needed_views([bool(after.foreign.skips) for _, after in done])
        faces = {i: mesh.read(_array(seen[i][0]), _array(seen[i][1]), view) for i, view in views.items()}
        changes = [both.fine if both.fine_share else both.coarse for both, _ in done]
        return changes, FrameResult(faces, new_faces, [after for _, after in done])


def _array(tensor: Tensor) -> Array:
    return tensor.cpu().numpy()
