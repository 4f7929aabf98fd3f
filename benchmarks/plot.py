"""The plot of docs/performance.md, from the JSON of the latency benchmark.

pytest benchmarks/test_latency.py --benchmark-json latency.json
python -m benchmarks.plot latency.json docs/latency.png
"""

import json
from pathlib import Path

from matplotlib.figure import Figure

from train import command

#: For each figure of a case: its label, marker and colour.
_SERIES = {
    "mediapipe ms": ("MediaPipe, tracking only", "s", "#8a8a8a"),
    "ours ms": ("rtshadow", "o", "#0b6bcb"),
    "script ms": ("A plain script", "^", "#d97706"),
    "gridnets ms": ("The script with GridNets", "D", "#b42318"),
}


def main(results: Path, picture: Path) -> None:
    """Draw the mean time of a frame for each case and baseline."""
    cases = {
        one["params"]["name"]: one["extra_info"] for one in json.loads(results.read_bytes())["benchmarks"]
    }
    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    for key, (label, marker, colour) in _SERIES.items():
        times = {name: figures[key] for name, figures in cases.items() if key in figures}
        axes.scatter(list(times.values()), list(times), marker=marker, color=colour, label=label, zorder=2)
    axes.set(xscale="log", xlabel="Milliseconds a frame, on two CPU cores")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.grid(color="#e4e4e4")
    axes.legend(loc="lower right")
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    command.run(main, "plot")
