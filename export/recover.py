"""python -m export.recover: the checkpoints behind a shipped model of format 1, from its ONNX files.

The export folded each batch norm into its convolution. Here they are split again, with statistics taken from
training pairs, so that training can go on from them.
"""

import json
from pathlib import Path

import onnx
import torch
from onnx.numpy_helper import to_array
from torch import nn

from rtshadow.backends.cpu.onnxruntime import OnnxRunner
from train.checkpoint import Checkpoint
from train.paths import CACHE, DATA, ROOT, WEIGHTS
from train.settings import Settings
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import Pairs

#: About the length that Muon's steps and weight decay give a filter. It decides how fast the filter learns.
_FILTER_NORM = 2.5


@torch.no_grad()
def _load(network: nn.Module, path: Path, pairs: Pairs) -> None:
    graph = onnx.load(path).graph
    values = {one.name: one for one in graph.initializer}
    values |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    convolutions = iter(node for node in graph.node if node.op_type == "Conv")
    norms = iter(node for node in graph.node if node.op_type == "BatchNormalization")
    folded: list[torch.Tensor] = []

    def read(name: str) -> torch.Tensor:
        return torch.tensor(to_array(values[name]))

    def before_convolution(layer: nn.Conv2d, _: object) -> None:
        weight, *bias = map(read, next(convolutions).input[1:])
        if layer.bias is not None:
            layer.bias.copy_(*bias)
        else:
            if not bias:
                gain, shift, mean, variance = map(read, next(norms).input[1:])
                gain = gain / (variance + 1e-5).sqrt()
                weight, bias = weight * gain[:, None, None, None], [shift - mean * gain]
            if hasattr(layer, "balance"):
                weight = (weight.permute(0, 2, 3, 1) @ layer.balance.inverse()).permute(0, 3, 1, 2)  # type: ignore[operator]
            folded[:] = weight.flatten(1).norm(dim=1).clamp(min=1e-12) / _FILTER_NORM, *bias
            weight = weight / folded[0][:, None, None, None]
        layer.weight.copy_(weight)

    def before_norm(layer: nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
        variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
        layer.running_mean, layer.running_var = mean, variance
        layer.weight.copy_(folded[0] * (variance + layer.eps).sqrt())
        layer.bias.copy_(folded[1] + folded[0] * mean)

    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.BatchNorm2d):
            layer.register_forward_pre_hook(
                before_convolution if isinstance(layer, nn.Conv2d) else before_norm
            )  # type: ignore[arg-type]
    ours = network(*pairs.inputs)
    for one, theirs in zip(ours, OnnxRunner(path)(*(x[:1].numpy() for x in pairs.inputs)), strict=True):
        torch.testing.assert_close(one[:1], torch.from_numpy(theirs), rtol=1e-3, atol=1e-3)


def main() -> None:
    folder, cpu = ROOT / "rtshadow" / "models" / "live", torch.device("cpu")
    for stage, entry in json.loads((folder / "card.json").read_text())["stages"].items():
        training = entry["training"]
        step, figures = training.pop("steps_done"), training.pop("validation")
        shape = {key: training["shape"][key] for key in ("widths", "down", "up", "head")} | {"parts": False}
        settings = Settings(**training | {"shape": shape})
        people = settings.pairs.people(
            settings.pairs.load([DATA / one for one in settings.pairs.folders], CACHE), cpu
        )
        assets = Assets(people, DATA / "silhouettes", cpu, False, settings.size, settings.margin)
        with torch.compiler.set_stance("force_eager"):
            pairs = settings.pairs.of(assets, [])(BatchRng(0, 96, cpu))
        _load(network := settings.network().eval(), folder / f"{stage}.onnx", pairs)
        Checkpoint(settings, step, network.state_dict(), [], figures, []).save(WEIGHTS / stage)


if __name__ == "__main__":
    main()
