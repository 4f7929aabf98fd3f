"""The training loop. A step's pairs depend only on the seed and its number, so a run resumes exactly."""

import dataclasses
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from rtshadow.errors import InputError
from train import checkpoint, processes
from train.checkpoint import Checkpoint
from train.guide import Guide, digest
from train.paths import CACHE, DATA
from train.recipes import RECIPES, Recipe
from train.settings import Settings
from train.start import grow, trained
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import Pairs

log = logging.getLogger(__name__)

_VALIDATION_BATCHES = 24
_LOG_EVERY = 25


class _Scored(nn.Module):
    """The network and its loss as one module, so that they compile together."""

    def __init__(self, network: nn.Module, result: Callable[..., Tensor], loss: nn.Module) -> None:
        super().__init__()
        self.network, self.result, self.loss = network, result, loss

    def forward(self, pairs: Pairs) -> Tensor:
        return self.loss(self.result(pairs, *self.network(*pairs.inputs)), pairs)


def train(
    name: str,
    options: dict[str, Any],
    run: Path,
    folders: Sequence[Path] = (),
    start: str | Path | None = None,
    parts: str | Path = "live",
    foreign: str | Path = "live",
    save_every: int = 1000,
) -> None:
    """Train the recipe `name` into the folder `run`, or carry on from the checkpoint there.

    `options` are the keywords of `Settings.of` that the user chose, and `folders` replace the recipe's
    pictures. A new run begins with the weights of `start`. `parts` and `foreign` are the networks whose
    output this one is given, if it takes any. Of several processes, only the first reads and writes runs, so
    machines need no folder in common.
    """
    settings, fabric = Settings.of(name, **options), processes.launch()
    recipe, device, first = RECIPES[name], fabric.device, fabric.is_global_zero
    saved = fabric.broadcast(_stopped(run, settings, options) if first else None)
    settings = saved.settings if saved else settings
    parent = fabric.broadcast(trained(start, recipe.stage) if first and start and not saved else None)
    named = {"parts": parts, "foreign": foreign}
    guides = fabric.broadcast({stage: trained(named[stage], stage) for stage in settings.guides if first})
    share, left_over = divmod(settings.batch, fabric.world_size)
    if left_over:
        raise InputError(f"{fabric.world_size} processes cannot share a batch of {settings.batch} evenly")
    if saved and digest(guides) != settings.guide:
        stages, flags = " or ".join(guides), " and ".join(f"--{stage}" for stage in guides)
        raise InputError(
            f"{run} began with another {stages} network", f"name it with {flags}, or use --start"
        )

    torch.manual_seed(settings.seed)
    network = settings.network().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = recipe.optimiser(network, settings.rate or recipe.rate, settings.steps)
    first_step, lineage = 0, []
    if saved:
        network.load_state_dict(saved.weights)
        optimiser.restore(saved.optimiser)
        first_step, lineage = saved.step, saved.lineage
    elif parent:
        grow(network, parent)
        lineage = [*parent.lineage, parent.summary()]

    features = settings.features if saved else fabric.broadcast(recipe.features() if first else "")
    with fabric.rank_zero_first(local=True):  # one process on each machine fills the caches
        records = settings.pairs.load(folders or [DATA / one for one in settings.pairs.folders], CACHE)
        people, loss_of = settings.pairs.people(records, device), recipe.loss(features)
    if saved and settings.portraits != len(records):
        log.warning("the run began on %d pictures, and goes on with %d", settings.portraits, len(records))
    settings = dataclasses.replace(settings, portraits=len(records), features=features, guide=digest(guides))

    synthesise, unseen = (
        settings.pairs.of(
            Assets(people, DATA / "silhouettes", device, validate, settings.size, settings.margin),
            settings.without,
        )
        for validate in (False, True)
    )
    guide = Guide(guides, device)
    batches = min(_VALIDATION_BATCHES, settings.steps) if first else 0
    validation = [guide(unseen(BatchRng(index, share, device))) for index in range(batches)]
    scored = fabric.setup_module(torch.compile(_Scored(network, recipe.result, loss_of), dynamic=False))  # type: ignore[arg-type]

    with _reporting(fabric, run, first_step) as (progress, curves):
        for step in progress.track(range(first_step, settings.steps), description=name):
            seed = np.random.SeedSequence([settings.seed, step, fabric.global_rank]).generate_state(1)[0]
            rng = BatchRng(int(seed), share, device)
            pairs = guide(recipe.add_hints(synthesise(rng), rng), rng)
            with processes.mixed_precision(device):
                loss = scored(pairs)
            fabric.backward(loss)
            optimiser.step(step)
            done = step + 1
            if curves and done % _LOG_EVERY == 0:
                curves.add_scalar("loss", loss.item(), done)
            if curves and (done % save_every == 0 or done == settings.steps):
                if not all(weight.isfinite().all() for weight in network.parameters()):
                    raise InputError(f"the weights are not finite at step {done}, and were not saved")
                figures = _validate(recipe, network, validation, run / "samples.jpg")
                Checkpoint(settings, done, network.state_dict(), optimiser.state(), figures, lineage).save(
                    run
                )
                for figure, value in figures.items():
                    curves.add_scalar(figure, value, done)
                log.info(
                    "step %d: %s", done, ", ".join(f"{key} {value:.2f}" for key, value in figures.items())
                )
    fabric.barrier()


def _stopped(run: Path, wanted: Settings, options: dict[str, Any]) -> Checkpoint | None:
    """The run's checkpoint, if it has one. It keeps its own value of each option that the user left out."""
    if not (run / checkpoint.NAME).exists():
        return None
    saved = Checkpoint.load(run)
    was, now = (vars(one) | {"width": one.shape["widths"]} for one in (saved.settings, wanted))
    if changed := [key for key in ("recipe", *options) if was[key] != now[key]]:
        raise InputError(f"{run} holds a run with other {', '.join(changed)}; choose another folder")
    if not saved.optimiser:
        raise InputError(f"{run} holds only weights; name it with --start, and choose another folder")
    return saved


@contextmanager
def _reporting(fabric: Fabric, run: Path, start: int) -> Iterator[tuple[Progress, SummaryWriter | None]]:
    """A progress bar, and the writer of the curves. Only the first process has either."""
    columns, first = (*Progress.get_default_columns(), MofNCompleteColumn()), fabric.is_global_zero
    with Progress(*columns, console=Console(stderr=True), disable=not first) as progress:
        if first:
            with SummaryWriter(run, purge_step=start + 1) as curves:
                yield progress, curves
        else:
            yield progress, None


@torch.no_grad()
def _validate(recipe: Recipe, network: nn.Module, batches: list[Pairs], sheet: Path) -> dict[str, float]:
    network.eval()
    results = [recipe.result(pairs, *network(*pairs.inputs)) for pairs in batches]
    network.train()
    return recipe.validate(results, batches, sheet)
