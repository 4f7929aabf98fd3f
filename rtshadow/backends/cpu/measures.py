"""The loops that tell `cpu.ops` which networks can be skipped. All take S×S planes."""

import numpy as np
from numpy import float32 as f32

from rtshadow.compiled import compiled, compiled_for_nan
from rtshadow.pipeline.geometry import Array


@compiled
def _cells(plane: Array, cell: int) -> Array:
    """The mean of each square of `cell` pixels."""
    count, unit = len(plane) // cell, f32(1 / (cell * cell))
    out, line = np.zeros((count, count), f32), np.empty(count * cell, f32)
    for i in range(count):
        line[:] = 0
        for y in range(i * cell, (i + 1) * cell):
            row = plane[y]
            for x in range(line.size):
                line[x] += row[x] * unit
        for k in range(np.uint64(cell)):
            for j in range(np.uint64(count)):
                out[i, j] += line[j * np.uint64(cell) + k]
    return out


@compiled
def new_light(cached: Array, green: Array, weight: Array, cell: int, noise: float) -> float:
    """The mean change of light that `reference.count_skips` describes."""
    before, now, weights = _cells(cached, cell), _cells(green, cell), _cells(weight, cell)
    count, total = len(now), f32(0)
    lows, highs = np.empty(count + 2, f32), np.empty(count + 2, f32)
    for i in range(count):
        above, here, below = before[max(i - 1, 0)], before[i], before[min(i + 1, count - 1)]
        for j in range(count):
            lows[j + 1], highs[j + 1] = min(above[j], here[j], below[j]), max(above[j], here[j], below[j])
        lows[0], lows[count + 1], highs[0], highs[count + 1] = lows[1], lows[count], highs[1], highs[count]
        for j in range(count):
            low, high = min(lows[j], lows[j + 1], lows[j + 2]), max(highs[j], highs[j + 1], highs[j + 2])
            beyond = max(low - now[i, j], now[i, j] - high) / (min(here[j], now[i, j]) + f32(0.1))
            total += max(beyond - f32(noise), f32(0)) * weights[i, j]
    return float(total) / (count * count)


@compiled
def squared_change(green: Array, scale: Array, offset: Array, weight: Array, side: int) -> float:
    """The mean square of what the maps do to the first `side` rows and columns."""
    total = f32(0)
    for i in range(side):
        for j in range(side):
            change = (green[i, j] * (scale[i, j] - f32(1)) + offset[i, j]) * weight[i, j]
            total += change * change
    return float(total) / (side * side)


@compiled
def weighted_difference(green: Array, cached: Array, scale: Array, idle: float) -> float:
    """The mean that `reference.count_reuses` holds against its tolerance."""
    total = f32(0)
    for i in range(len(green)):
        for j in range(len(green)):
            total += abs(green[i, j] - cached[i, j]) * (abs(scale[i, j] - f32(1)) + f32(idle))
    return float(total) / green.size


@compiled_for_nan
def mean_lift(green: Array, scale: Array, offset: Array, least: float) -> float:
    """The mean from which `reference.fine_share` takes its result."""
    sums = np.zeros(len(green), f32)
    for i in range(len(green)):
        for j in range(len(green)):
            lift = (green[i, j] * (scale[i, j] - f32(1)) + offset[i, j]) / (green[i, j] + f32(0.1)) - f32(
                least
            )
            sums[j] += lift if (lift > 0) & (lift < f32(1e30)) else f32(0)
    total = 0.0
    for value in sums:  # NumPy's `sum` would load 14 MB of Numba's modules
        total += float(value)
    return total / green.size
