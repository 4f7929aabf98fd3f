"""Whether the memory and latency of `live` stay flat. Exits with 1 if memory or the work a frame grows.

    python -m benchmarks.live_soak [--frames 100000] [--size 320x240]

Each frame is taken as soon as the last has arrived. Every 256 frames the face leaves and comes back; every
2,500 the camera is closed and opened and a panel comes and goes. A recording runs throughout.
"""

import argparse
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil

from benchmarks.live_rig import DEMO, NUMBERS, NumberedCamera, pictures_of, rig, watch
from rtshadow.cli.options import parse_size
from rtshadow.live.sinks import RecordingSink
from rtshadow.media.camera.types import Mode
from rtshadow.media.recording import Recording

ROWS, ROUND = 10, 2500
#: From the second row to the last. The work a frame is judged, since latency also depends on other programs.
MOST_GROWTH_MB, MOST_SLOWDOWN = 10, 1.25


def soak(frames: int, mode: Mode, folder: Path) -> list[tuple[float, float]]:
    """Prints a table, and returns the megabytes and the CPU milliseconds a frame of each row."""
    delivered = threading.Semaphore()
    latencies: list[float] = []
    rows: list[tuple[float, float]] = []
    rounds = faces = 0
    cpu = 0.0

    def next_picture() -> float:
        delivered.acquire(timeout=0.2)
        return time.perf_counter()

    def arrived(latency: float) -> None:
        nonlocal faces
        latencies.append(latency)
        faces += bool(stream.effect.face)
        delivered.release()

    def done() -> bool:
        nonlocal rounds, cpu, faces
        stream.paused = False
        if stream.meter.frames // ROUND > rounds:
            rounds += 1
            stream.paused = True
            leave = stream.meter.frames + ROUND // 10
            threading.Thread(
                target=watch, args=(preview.panel_url, lambda: stream.meter.frames > leave)
            ).start()
        if stream.meter.frames >= (len(rows) + 1) * frames / ROWS:
            (p50, p99), count = np.percentile(latencies, (50, 99)), len(latencies)
            rows.append(
                (psutil.Process().memory_info().rss / 1e6, 1000 * (time.process_time() - cpu) / count)
            )
            figures = " ".join(f"{figure:7.1f}" for figure in (*rows[-1], p50, p99))
            print(f"{stream.meter.frames:7} {faces / count:6.0%} {figures}", flush=True)
            latencies.clear()
            cpu, faces = time.process_time(), 0
        return len(rows) == ROWS

    # For a third of the loop the camera sees only the picture's left edge, stretched.
    pictures = (
        rgb if n < NUMBERS * 2 // 3 else rgb[:, np.arange(mode.width) // 8]
        for n, rgb in enumerate(pictures_of(DEMO, mode))
    )
    with (
        rig(NumberedCamera(pictures, mode, next_picture), arrived) as (stream, preview),
        closing(RecordingSink(Recording(folder / "soak.mp4", mode))) as recording,
    ):
        stream.sinks.append(recording)
        print(" frames  faces      MB  CPU ms  p50 ms  p99 ms")
        cpu = time.process_time()
        stream.run(done)
        if stream.notices:
            sys.exit(stream.notices[0])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--size", type=parse_size, default="320x240")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = soak(args.frames, Mode(args.size.width, args.size.height, 30), Path(folder))
    growth, slowdown = rows[-1][0] - rows[1][0], rows[-1][1] / rows[1][1]
    print(f"memory {growth:+.1f} MB, work a frame ×{slowdown:.2f}")
    sys.exit(int(growth > MOST_GROWTH_MB or slowdown > MOST_SLOWDOWN))


if __name__ == "__main__":
    main()
