"""python -m benchmarks.quality [PART]..."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.quality import (
    brims,
    caps,
    evenness,
    grain,
    grey,
    holding,
    knobs,
    light,
    one_light,
    pairs,
    pumping,
    review,
    signs,
    skipping,
    streams,
    texture,
    things,
    tones,
    wild,
)
from benchmarks.quality.pictures import Table, report
from benchmarks.quality.run import Run
from benchmarks.quality.targets import TARGETS
from train import command
from train.paths import DATA

PARTS: dict[str, Callable[[Run], dict[str, Table]]] = {
    "pairs": lambda run: pairs.measure(run.pairs, run.model, run.out),
    "wild": wild.measure,
    "caps": caps.measure,
    "things": things.measure,
    "brims": brims.measure,
    "signs": signs.measure,
    "grey": grey.measure,
    "tones": tones.measure,
    "texture": texture.measure,
    "one_light": one_light.measure,
    "evenness": evenness.measure,
    "review": review.measure,
    "knobs": lambda run: knobs.measure(run.data, run.model, run.out),
    "light": light.measure,
    "grain": grain.measure,
    "holding": holding.measure,
    "pumping": pumping.measure,
    "streams": lambda run: streams.measure(run.data, run.model, run.out),
    "skipping": skipping.measure,
}
_NEED_CLIPS = {"signs", "grain", "holding", "pumping", "streams", "skipping"}
_NEED_EVALUATION_DATA = {"pairs", "caps", "knobs", "one_light", "light"} | _NEED_CLIPS


def main(
    parts: Annotated[
        list[str] | None, typer.Argument(description=f"Any of {', '.join(PARTS)}; all by default.")
    ] = None,
    model: Annotated[str, typer.Option(description="'live' or a model folder.")] = "live",
    pairs: Annotated[Path, typer.Option(description="A folder with shadow/ and clean/.")] = DATA / "ucb",
    out: Annotated[Path, typer.Option("-o", "--output", description="For the sheets and figures.")] = Path(
        "runs/quality"
    ),
    set_aside: Annotated[
        bool,
        typer.Option(
            "--set-aside",
            description="For choosing checkpoints: read only the portraits that training sets aside.",
        ),
    ] = False,
) -> None:
    """Measure picture quality, draw contact sheets, and set each figure beside its target."""
    if unknown := set(parts or []) - set(PARTS):
        raise typer.BadParameter(f"no part is called {unknown.pop()!r}")
    run, targets = Run(DATA, model, out, pairs, set_aside), []
    for part in parts or PARTS:
        if set_aside and part in _NEED_EVALUATION_DATA:
            print(f"Skipped {part}: it needs evaluation data.\n")
        elif part in _NEED_CLIPS and not (DATA / "video").is_dir():
            print(f"Skipped {part}: there is no {DATA / 'video'}.\n")
        else:
            start = time.process_time()
            tables = PARTS[part](run)
            targets += tables.pop(TARGETS, [])
            report(tables, out / f"{part}.json")
            print(f"Measured {part} in {time.process_time() - start:.0f} s of CPU time.\n")
    if targets:
        report({TARGETS: targets}, out / "targets.json")


command.run(main, "quality")
