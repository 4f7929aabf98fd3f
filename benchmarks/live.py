"""The share of a core and the latency of `live`, on the CPU. Prints JSON.

    python -m benchmarks.live [--clip FILE] [--size 1280x720] [--seconds 20]

`camera` and `camera_with_panel` run from a simulated MJPEG webcam to a simulated virtual camera, and read the
latency from a number in the pixels. `command` runs `rtshadow live` itself on the clip at the clip's own size.
`baseline` is `camera` at an earlier commit, if git has it. The verdicts on the targets go to standard error.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.live_rig import DEMO, NumberedCamera, pictures_of, rig, watch
from benchmarks.verdicts import verdict
from rtshadow.cli.options import parse_size
from rtshadow.media.camera.types import Mode
from rtshadow.models import face_model
from train.paths import ROOT

#: Seconds at the start that are not measured.
SETTLE = 2.0
#: A call should take at most half the CPU time that it took at this commit.
BASELINE = "652ec05"
_IN_BASELINE = """
import json, sys
from benchmarks.live import Mode, Path, from_camera
clip, width, height, fps, seconds = json.loads(sys.argv[1])
print(json.dumps(from_camera(Path(clip), Mode(width, height, fps), seconds, panel=False)))
"""


def from_camera(clip: Path, mode: Mode, seconds: float, panel: bool) -> dict[str, Any]:
    tick = time.perf_counter()

    def next_tick() -> float:
        # A picture that was taken while we were busy is there already, and has aged.
        nonlocal tick
        now = time.perf_counter()
        tick += max(1, (now - tick) * mode.fps // 1) / mode.fps
        time.sleep(max(0, tick - now))
        return tick

    latencies: list[float] = []
    marks: list[tuple[float, float, int]] = []
    with rig(NumberedCamera(pictures_of(clip, mode), mode, next_tick), latencies.append) as (stream, preview):
        start = time.perf_counter() + SETTLE

        def done() -> bool:
            if (now := time.perf_counter()) > start:
                marks.append((now, time.process_time(), len(latencies)))
            return now > start + seconds

        if panel:
            threading.Thread(target=watch, args=(preview.panel_url, lambda: False), daemon=True).start()
        stream.run(done)
    wall, cpu, frames = np.subtract(marks[-1], marks[0])
    p50, p99 = np.percentile(latencies[marks[0][2] :], (50, 99)).round(1)
    return {
        "fps": round(frames / wall, 1),
        "core_share": round(cpu / wall, 3),
        "cpu_ms_a_frame": round(1000 * cpu / frames, 2),
        "latency_ms_from_pixels": {"p50": p50, "p99": p99},
        "latency_ms_as_reported": stream.meter.latency_ms,
        "face_found": stream.effect.any_face,
    }


def from_baseline(clip: Path, mode: Mode, seconds: float) -> dict[str, Any] | None:
    """`from_camera` in a copy of the commit BASELINE, or None where git does not have that."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "commit.tar")
        command = ["git", "archive", "-o", str(archive), BASELINE]
        if not shutil.which("git") or subprocess.run(command, cwd=ROOT, capture_output=True).returncode:
            return None
        shutil.unpack_archive(archive, folder, filter="data")
        shutil.copytree(face_model("mesh").parent, Path(folder, "rtshadow", "models", "face"))
        command = [sys.executable, "-c", _IN_BASELINE, json.dumps([str(clip.resolve()), *mode[:3], seconds])]
        return json.loads(subprocess.check_output(command, cwd=folder))


def from_command(clip: Path, seconds: float) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats.json")
        command = [
            sys.executable,
            "-m",
            "rtshadow",
            "live",
            "--source",
            str(clip),
            "--loop",
            "--device",
            "cpu",
        ]
        command += ["--port", "0", "--seconds", str(seconds + 2 * SETTLE), "--stats", str(stats)]
        with psutil.Popen(
            command, stderr=subprocess.PIPE, text=True, env=os.environ | {"RTSHADOW_CONFIG": folder}
        ) as live:
            if not any(line.startswith("Panel:") for line in live.stderr):
                sys.exit(f"{' '.join(command)} failed")
            time.sleep(SETTLE)
            start, cpu, memory = time.perf_counter(), sum(live.cpu_times()[:2]), 0
            while time.perf_counter() < start + seconds:
                time.sleep(0.2)
                memory = max(memory, live.memory_info().rss)
            share = (sum(live.cpu_times()[:2]) - cpu) / (time.perf_counter() - start)
            live.communicate()
        figures = json.loads(stats.read_bytes())
    kept = {name: figures[name] for name in ("fps", "frames_in", "dropped", "latency_ms")}
    return kept | {"core_share": round(share, 3), "peak_mb": round(memory / 1e6)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--clip", type=Path, default=DEMO, help="a video with a face (default: the demo)")
    parser.add_argument("--size", type=parse_size, default="1280x720", help="of the simulated camera")
    parser.add_argument("--seconds", type=float, default=20, help="for each of the four")
    args = parser.parse_args()
    mode = Mode(args.size.width, args.size.height, 30)
    baseline = from_baseline(args.clip, mode, args.seconds)
    figures = {
        "camera": from_camera(args.clip, mode, args.seconds, panel=False),
        "camera_with_panel": from_camera(args.clip, mode, args.seconds, panel=True),
        "command": from_command(args.clip, args.seconds),
    }
    print(json.dumps(figures | {"baseline": baseline}, indent=2))
    if baseline:
        ours, theirs = figures["camera"]["cpu_ms_a_frame"], baseline["cpu_ms_a_frame"]
        details = f"{ours} ms a frame against {theirs}"
        print(
            verdict(f"CPU time of a call, × commit {BASELINE}", ours / theirs, 0.5, details), file=sys.stderr
        )
    print(verdict("Memory of the command, MB", figures["command"]["peak_mb"], 350), file=sys.stderr)


if __name__ == "__main__":
    main()
