"""The page that `--report` writes: one HTML file that loads nothing else."""

from base64 import b64encode
from html import escape
from pathlib import Path

from rtshadow.batch.closeups import CloseUp
from rtshadow.batch.plan import REPORT_MARK, Plan, describe
from rtshadow.batch.report import printable, totals, why_unchanged
from rtshadow.batch.task import Result
from rtshadow.errors import InputError
from rtshadow.files import atomic_write

_HEAD = """<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rtshadow report</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
.faces { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(min(22rem, 100%), 1fr)); }
figure { margin: 0; }
img { width: 50%; vertical-align: top; }
small { opacity: 0.7; white-space: nowrap; }
</style>
<h1>rtshadow report</h1>
"""


def write_report(path: Path, plan: Plan, results: list[Result], idle: bool) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path, 0o600) as draft:  # It shows faces from files that may be private.
            draft.write_text(_page(plan, results, idle), "utf-8")
    except OSError as error:
        raise InputError(printable(f"cannot write {path}: {describe(error)}")) from error


def _page(plan: Plan, results: list[Result], idle: bool) -> str:
    """The faces, most changed first, then the files that need a look. `idle`: all knobs are at 0."""
    results = sorted(results, key=lambda result: result.source)
    faces = [(result, face) for result in results for face in result.close_ups]
    faces.sort(key=lambda pair: -pair[1].change)
    lists = {
        "Failed": [(result, result.failure) for result in results if result.failure],
        "Lost or converted": [(result, notice) for result in results for notice in result.notices],
        "Unchanged": [(result, reason) for result in results if (reason := why_unchanged(result, idle))],
        "Done in an earlier run": [(result, "no close-up") for result in results if result.earlier],
    }
    page = ["<!doctype html>", REPORT_MARK, _HEAD, f"<p>{totals(plan, results)}</p>"]
    if faces:
        page += ["<h2>Faces</h2><p>Before on the left, after on the right. The most changed come first.</p>"]
        page += ['<div class="faces">', *(_figure(*pair) for pair in faces), "</div>"]
    for title, entries in lists.items():
        if entries:
            items = (f"<li><b>{_text(result.source)}</b>: {_text(text)}</li>" for result, text in entries)
            page += [f"<h2>{title}</h2><ul>", *items, "</ul>"]
    return "\n".join(page)


def _figure(result: Result, face: CloseUp) -> str:
    pictures = "".join(
        f'<img alt="{name}" src="data:image/jpeg;base64,{b64encode(data).decode()}">'
        for name, data in (("before", face.before), ("after", face.after))
    )
    caption = f"{_text(result.source)} <small>mean change {face.change:.1f} of 255</small>"
    return f"<figure>{pictures}<figcaption>{caption}</figcaption></figure>"


def _text(value: object) -> str:
    return escape(printable(str(value)))
