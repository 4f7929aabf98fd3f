"""How each recipe steps its weights. A rate depends only on the step's number, so a run resumes exactly."""

import math
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from train.processes import has_bfloat16


class Optimiser:
    def __init__(self, network: nn.Module, steps: int, parts: list[torch.optim.Optimizer]) -> None:
        self._network, self._steps, self._parts = network, steps, parts
        self._rates = [part.param_groups[0]["lr"] for part in parts]

    def share(self, index: int) -> float:
        """The share of the first rate that applies at a step."""
        raise NotImplementedError

    def step(self, index: int) -> None:
        for part, rate in zip(self._parts, self._rates, strict=True):
            part.param_groups[0]["lr"] = rate * self.share(index)
            part.step()
        self._network.zero_grad()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self._parts]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for part, saved in zip(self._parts, state, strict=True):
            part.load_state_dict(saved)


class SteppedAdam(Optimiser):
    """Portrait Shadow Manipulation: the rate falls by a tenth after each tenth of the run."""

    def __init__(self, network: nn.Module, rate: float, steps: int) -> None:
        super().__init__(network, steps, [torch.optim.Adam(network.parameters(), rate, fused=True)])

    def share(self, index: int) -> float:
        return 0.9 ** (10 * index // self._steps)


class CosineAdamW(Optimiser):
    """Face Shadow Eraser."""

    def __init__(self, network: nn.Module, rate: float, steps: int) -> None:
        super().__init__(network, steps, [torch.optim.AdamW(network.parameters(), rate, fused=True)])

    def share(self, index: int) -> float:
        return (1 + math.cos(math.pi * index / self._steps)) / 2


def _matrix(weight: Tensor) -> Tensor:
    return weight.permute(0, 2, 3, 1).reshape(len(weight), -1)


class _Float32(TorchFunctionMode):
    """Makes a conversion to bfloat16 one to float32.

    PyTorch's Muon always multiplies in bfloat16. On a processor that lacks it, that takes half of a step.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if kwargs.get("dtype") is torch.bfloat16:
            kwargs = kwargs | {"dtype": torch.float32}
        return func(*args, **kwargs)


class Muon(Optimiser):
    """Muon for the hidden convolutions and Adam for the rest.

    The network must be channels-last, so that a convolution's weights are a matrix without a copy.
    """

    _WARM_UP = 100
    #: The share of the run over which the rate falls to zero. Much of the gain comes then.
    _DECAY = 0.7

    def __init__(self, network: nn.Module, rate: float, steps: int) -> None:
        self._hidden: list[nn.Parameter] = []
        rest: list[nn.Parameter] = []
        for name, weight in network.named_parameters():
            hidden = weight.ndim == 4 and not name.endswith(("head.weight", "facts.weight"))
            (self._hidden if hidden else rest).append(weight)
        # Muon takes only matrices, so it is given views of the weights.
        self._views = [_matrix(weight.detach()) for weight in self._hidden]
        parts = [
            torch.optim.Muon(self._views, rate, weight_decay=0.015),
            torch.optim.Adam(rest, rate / 5, (0.9, 0.99), fused=True),
        ]
        super().__init__(network, steps, parts)

    def share(self, index: int) -> float:
        return min((index + 1) / self._WARM_UP, 1, (1 - index / self._steps) / self._DECAY)

    def step(self, index: int) -> None:
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0, foreach=True)
        for view, weight in zip(self._views, self._hidden, strict=True):
            assert weight.grad is not None and view.data_ptr() == weight.data_ptr()
            view.grad = _matrix(weight.grad)
        with nullcontext() if has_bfloat16(self._views[0].device) else _Float32():
            super().step(index)
