"""The table that ends a run: each figure beside its target."""

import math

#: A part returns its rows of that table under this title.
TARGETS = "Targets"
#: The least PSNR, in dB, that a face with no shadow should keep with `remove=1` alone.
SHADOW_FREE = 40


def target(
    measure: str, figure: float, least: float = -math.inf, most: float = math.inf
) -> dict[str, str | float]:
    """One row. A figure that could not be measured is NaN, and meets no target."""
    if math.isinf(most):
        wanted = f"at least {least:.3g}"
    else:
        wanted = f"at most {most:.3g}" if math.isinf(least) else f"{least:.3g} to {most:.3g}"
    met = least <= figure <= most
    return {"measure": measure, "figure": figure, "target": wanted, "met": "yes" if met else "NO"}
