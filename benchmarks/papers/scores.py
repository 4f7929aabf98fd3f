"""PSNR, SSIM, MSE and LPIPS of models, on the real pairs and on the paper's synthetic test sets."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from skimage.metrics import structural_similarity
from torch import Tensor
from torch.nn.functional import interpolate

from benchmarks.quality.pictures import REMOVE_ONLY, psnr, read, still
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.correction import Correction
from rtshadow.enhancer import Enhancer
from rtshadow.models import FACIAL_KNOBS, INPUTS, open_model
from rtshadow.pipeline.blending import weight
from rtshadow.pipeline.geometry import Array
from train import processes
from train.checkpoint import Checkpoint
from train.data.pair_folder import Pair
from train.paths import CACHE, DATA
from train.perceptual import Lpips
from train.recipes import MARGIN, SYNTHESES
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import Pairs, initial_mask

_SYNTHETIC_PAIRS, _SIDE = 48, 256
METRICS = ["PSNR", "SSIM", "MSE", "LPIPS"]
#: For each pair, H×W×3 uint8.
Pictures = list[Array]


def score(results: list[Pictures], truths: Pictures) -> Array:
    """The mean of each metric for each model's results."""
    fabric = processes.launch()
    lpips, scores = Lpips().to(fabric.device), []
    for truth, *pictures in zip(truths, *results, strict=True):
        tensors = torch.from_numpy(np.stack([truth, *pictures])).to(fabric.device).permute(0, 3, 1, 2) / 255
        with torch.no_grad(), processes.mixed_precision(fabric.device):
            distances = lpips(tensors[1:], tensors[:1]).tolist()
        scores.append(
            [
                [
                    decibels := psnr(picture, truth),
                    structural_similarity(picture, truth, channel_axis=-1),
                    10 ** (-decibels / 10),
                    distance,
                ]
                for picture, distance in zip(pictures, distances, strict=True)
            ]
        )
    return np.mean(scores, 0)


def on_real(model: str | Path, pairs: list[Pair]) -> Pictures:
    """Through the product, with `remove=1` alone."""
    with Enhancer(model=model, device="cpu", **REMOVE_ONLY) as enhancer:  # type: ignore[arg-type]
        return [still(enhancer, read(pair.shadow)) for pair in pairs]


@torch.no_grad()
def with_initial_mask(run: Path, pairs: list[Pair]) -> Iterator[Array]:
    """Face Shadow Eraser given the mask that comes from the truth, and else applied as the product does."""
    saved = Checkpoint.load(run)
    network, size = saved.network(), saved.settings.size
    with Enhancer(device="cpu", faces=1) as enhancer:
        for pair in pairs:
            shadow, clean = read(pair.shadow).copy(), read(pair.clean)
            for found in enhancer.analyse_still(shadow):
                assert isinstance(found, Correction), "brighten and warmth are 0"
                image, truth = (torch.from_numpy(cpu.crop(one, found.box, size)) for one in (shadow, clean))
                scale, offset = network(image, initial_mask(image, truth))
                change = torch.cat([scale[0] - 1, offset[0]]).contiguous().numpy() * weight(
                    found.box, [], size
                )
                Correction(found.box, change, found.rect).apply(shadow)
            yield shadow


def synthetic(name: str) -> Pairs:
    """A test set as published: 256 pixels, unseen faces and unseen silhouettes, with no part switched off."""
    synthesis, device = SYNTHESES[name], torch.device("cpu")
    people = synthesis.people(synthesis.load([DATA / "faces"], CACHE), device)
    with torch.compiler.set_stance("force_eager"):
        make = synthesis.of(Assets(people, DATA / "silhouettes", device, True, _SIDE, MARGIN), [])
        return make(BatchRng(2**31, _SYNTHETIC_PAIRS, device))


def on_synthetic(model: str | Path, stage_name: str, pairs: Pairs) -> Pictures:
    """One stage's exported network on the crops, with its maps brought back to their size."""
    opened = open_model(model)
    stage = getattr(opened, stage_name)
    given = {
        name: values.minimum(torch.tensor([stage.knobs.get(knob, 0.0) for knob in FACIAL_KNOBS]))
        if name == "knobs"
        else interpolate(values, stage.size, mode="area")
        for name, values in zip(INPUTS[stage_name], pairs.inputs, strict=False)
    }
    if opened.parts and "parts" in stage.inputs:
        label, crops = (
            onnxruntime.load(opened.parts.path),
            interpolate(pairs.source, opened.parts.size, mode="area"),
        )
        given["parts"] = torch.cat([torch.from_numpy(label(crop[None].numpy())[0]) for crop in crops])
    run = onnxruntime.load(stage.path)
    maps = [
        run(*(given[name][[index]].numpy() for name in stage.inputs)) for index in range(len(pairs.source))
    ]
    scale, offset = interpolate(torch.from_numpy(np.array(maps)).flatten(1, 3), _SIDE, mode="bilinear").chunk(
        2, 1
    )
    return pictures(pairs.source * scale + offset)


def pictures(batch: Tensor) -> Pictures:
    return list((batch.clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).numpy())
