"""The training loop. A step's pairs depend only on the seed and its number, so a run resumes exactly."""

import dataclasses
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import torch
from lightning_fabric import Fabric
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from rtshadow.errors import InputError
from train import checkpoint, losses, processes
from train.checkpoint import Checkpoint
from train.paths import CACHE, DATA
from train.recipes import RECIPES
from train.settings import Settings
from train.synthesis.draw import Draw
from train.synthesis.pairs import Pairs
from train.synthesis.studio import Studio

log = logging.getLogger(__name__)

_VALIDATION_BATCHES = 24
_LOG_EVERY = 25


class _Scored(nn.Module):
    """The network and its loss as one module, so that they compile together."""

    def __init__(self, network: nn.Module, loss: nn.Module) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, pairs: Pairs) -> Tensor:
        return self.loss(losses.corrected(pairs, *self.network(*pairs.inputs)), pairs)


def train(settings: Settings, folder: Path, run: Path, save_every: int) -> None:
    """Train on the pictures in `folder` into the folder `run`, or carry on from the checkpoint there.

    Of several processes, only the first reads and writes `run`, so machines need no folder in common.
    """
    recipe, fabric = RECIPES[settings.recipe], processes.launch()
    device, first = fabric.device, fabric.is_global_zero
    saved = fabric.broadcast(_stopped(run, settings) if first else None)
    settings = saved.settings if saved else settings
    share, left_over = divmod(settings.batch, fabric.world_size)
    if left_over:
        raise InputError(f"{fabric.world_size} processes cannot share a batch of {settings.batch} evenly")
    features = saved.settings.features if saved else fabric.broadcast(recipe.features() if first else "")
    with fabric.rank_zero_first(local=True):  # one process on each machine fills the caches
        records, loss_of = settings.pairs.load(folder, CACHE), recipe.loss(features)
    if saved and saved.settings.portraits != len(records):
        log.warning(
            "the run began on %d pictures, and goes on with %d", saved.settings.portraits, len(records)
        )
    settings = dataclasses.replace(settings, portraits=len(records), features=features)

    torch.manual_seed(settings.seed)
    network = settings.network().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser, start = recipe.optimiser(network, settings.rate or recipe.rate, settings.steps), 0
    if saved:
        network.load_state_dict(saved.weights)
        optimiser.restore(saved.optimiser)
        start = saved.step

    people = settings.pairs.people(records, device)
    synthesise, unseen = (
        settings.pairs.of(
            Studio(people, DATA / "silhouettes", device, validate, settings.size, settings.margin),
            settings.without,
        )
        for validate in (False, True)
    )
    batches = min(_VALIDATION_BATCHES, settings.steps) if first else 0
    validation = [unseen(Draw(index, share, device)) for index in range(batches)]
    scored = fabric.setup_module(torch.compile(_Scored(network, loss_of), dynamic=False))  # type: ignore[arg-type]

    with _reporting(fabric, run, start) as (progress, curves):
        for step in progress.track(range(start, settings.steps), description=settings.recipe):
            seed = np.random.SeedSequence([settings.seed, step, fabric.global_rank]).generate_state(1)[0]
            draw = Draw(int(seed), share, device)
            pairs = recipe.privilege(synthesise(draw), draw)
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
                figures = _validate(network, validation, run / "samples.jpg")
                Checkpoint(settings, done, network.state_dict(), optimiser.state(), figures).save(run)
                for name, value in figures.items():
                    curves.add_scalar(name, value, done)
                log.info(
                    "step %d: %s", done, ", ".join(f"{name} {value:.2f}" for name, value in figures.items())
                )
    fabric.barrier()


def _stopped(run: Path, settings: Settings) -> Checkpoint | None:
    if not (run / checkpoint.NAME).exists():
        return None
    saved, recipe = Checkpoint.load(run), RECIPES[settings.recipe]
    # A run keeps what nobody chose: its VGG, and its length, batch and network when the recipe's change.
    kept = {"portraits", "features"}
    kept |= {name for name in ("steps", "batch") if getattr(settings, name) == getattr(recipe, name)}
    wanted = vars(settings) | {"shape": {key: settings.shape.get(key) for key in saved.settings.shape}}
    if changed := [
        key for key, value in vars(saved.settings).items() if key not in kept and value != wanted[key]
    ]:
        raise InputError(f"{run} holds a run with other {', '.join(changed)}; choose another folder")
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
def _validate(network: nn.Module, validation: list[Pairs], sheet: Path) -> dict[str, float]:
    """The gain on pairs that differ, and the PSNR on those that do not. Draws input, result and target."""
    network.eval()
    results = [losses.corrected(pairs, *network(*pairs.inputs)).clamp(0, 1) for pairs in validation]
    network.train()
    before = torch.cat([losses.psnr(pairs.source, pairs) for pairs in validation])
    after = torch.cat([losses.psnr(result, pairs) for result, pairs in zip(results, validation, strict=True)])
    triples = torch.cat(
        [torch.cat([p.source, r, p.target], 3) for p, r in zip(validation[:2], results, strict=False)]
    )
    rows = [torch.cat(list(column), 1) for column in triples[:24].chunk(3)]
    picture = torch.cat([row for row in rows if row.shape == rows[0].shape], 2)
    cv2.imwrite(str(sheet), (picture * 255).byte().flip(0).permute(1, 2, 0).cpu().numpy())
    groups = {"gain_db": (after - before)[before < 40], "unchanged_db": after[before > 55]}
    return {name: values.mean().item() for name, values in groups.items() if len(values)}
