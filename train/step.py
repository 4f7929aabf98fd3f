"""One step of training. On a GPU it is a CUDA graph, as its kernels are shorter than their launches."""

from collections.abc import Callable

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor, nn

from train import losses, processes
from train.optimiser import Optimiser
from train.recipes import RECIPES
from train.settings import Settings
from train.synthesis.draw import Draw
from train.synthesis.pairs import Pairs

#: Steps before the capture, in which kernels are compiled and the optimisers make their state.
_WARM_UP = 2


class _Scored(nn.Module):
    """The network and its loss as one module, so that they compile together."""

    def __init__(self, network: nn.Module, loss: nn.Module) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, pairs: Pairs) -> Tensor:
        return self.loss(losses.corrected(pairs, *self.network(*pairs.inputs)), pairs)


class Step:
    """Its pairs depend only on the seed, the process and the step's number, so a run resumes exactly."""

    def __init__(
        self,
        fabric: Fabric,
        settings: Settings,
        synthesise: Callable[[Draw], Pairs],
        loss: nn.Module,
        optimiser: Optimiser,
    ) -> None:
        self._fabric, self._settings = fabric, settings
        self._synthesise, self._optimiser = synthesise, optimiser
        self._scored = fabric.setup_module(torch.compile(_Scored(optimiser.network, loss), dynamic=False))  # type: ignore[arg-type]
        self._draw = Draw(0, settings.batch // fabric.world_size, fabric.device)
        alone_on_gpu = fabric.device.type == "cuda" and fabric.world_size == 1
        self._run = _Replayed(self._work, self._draw.generator) if alone_on_gpu else self._work

    def __call__(self, index: int) -> Tensor:
        """Returns the loss, which the next step can overwrite."""
        seed = np.random.SeedSequence([self._settings.seed, index, self._fabric.global_rank])
        self._draw.generator.manual_seed(int(seed.generate_state(1)[0]))
        self._optimiser.schedule(index)
        return self._run()

    def _work(self) -> Tensor:
        pairs = RECIPES[self._settings.recipe].privilege(self._synthesise(self._draw), self._draw)
        with processes.mixed_precision(self._fabric.device):
            loss = self._scored(pairs)
        self._fabric.backward(loss)
        self._optimiser.step()
        return loss.detach()


class _Replayed:
    """`work` as a graph. It may not read a tensor on the host, nor copy one from there."""

    def __init__(self, work: Callable[[], Tensor], generator: torch.Generator) -> None:
        self._work, self._calls = work, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self._generator = generator

    def __call__(self) -> Tensor:
        self._calls += 1
        if self._calls <= _WARM_UP:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                self._result = self._work()
            torch.cuda.synchronize()
            return self._result
        if self._calls == _WARM_UP + 1:
            self._graph.register_generator_state(self._generator)  # type: ignore[arg-type]
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._result = self._work()
        self._graph.replay()
        return self._result
