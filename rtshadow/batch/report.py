"""The progress bar and the summary of a batch, both on standard error."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unicodedata import category

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column

from rtshadow.batch.plan import Job, Plan
from rtshadow.batch.task import Result


@contextmanager
def progress_bar(jobs: list[Job]) -> Iterator[Callable[[Job, float], None]]:
    """Yields a function that takes a job and the share of it that is done."""
    # By size, so that the time left holds for a mix of photos and videos.
    sizes = {job: max(job.source.stat().st_size, 1) if job.source.is_file() else 1 for job in jobs}
    shares = dict.fromkeys(jobs, 0.0)
    lock = threading.Lock()
    name = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, width=30))
    columns = name, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), "left"
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=sum(sizes.values()))

        def advance(job: Job, share: float) -> None:
            with lock:
                step, shares[job] = share - shares[job], share
                bar.update(task, advance=step * sizes[job], description=printable(job.source.name))

        yield advance


def summary(plan: Plan, results: list[Result], idle: bool = False) -> list[str]:
    """A line for each file with a notice or a failure, then the totals. `idle`: all knobs are at 0."""
    results = sorted(results, key=lambda result: result.source)
    done = [result for result in results if not result.failure]
    failed = [result for result in results if result.failure]
    lines = [_line(result.source, notice) for result in done for notice in result.notices]
    lines += [_line(result.source, reason) for result in done if (reason := why_unchanged(result, idle))]
    lines += [f"rtshadow: {_line(result.source, result.failure or '')}" for result in failed]
    if results and (len(plan.jobs) + len(plan.refused) > 1 or (plan.jobs and plan.skipped)):
        lines.append(totals(plan, results))
    elif done:
        lines.append(printable(f"{'Already done:' if done[0].earlier else 'Wrote'} {plan.jobs[0].target}"))
    return lines


def why_unchanged(result: Result, idle: bool) -> str | None:
    if result.changed or result.failure:
        return None
    reason = "its faces need nothing" if result.has_face else "no face found"
    return f"{'all knobs are at 0' if idle else reason}, left unchanged"


def totals(plan: Plan, results: list[Result]) -> str:
    written = [result for result in results if not (result.failure or result.earlier)]
    counts = {
        "enhanced": sum(result.changed for result in written),
        "unchanged": sum(not result.changed for result in written),
        "already done": sum(result.earlier for result in results),
        "failed": sum(bool(result.failure) for result in results),
        "skipped (not photos or videos, or earlier outputs)": len(plan.skipped),
        "not reached": len(plan.jobs) + len(plan.refused) - len(results),
    }
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count)


def _line(path: Path, text: str) -> str:
    return printable(f"{path}: {text}")


def printable(text: str) -> str:
    """A file's name can hold line breaks, a terminal's control codes, or bytes that are no text."""
    return "".join(c if category(c) not in ("Cc", "Cs") else ascii(c)[1:-1] for c in text)
