"""How the speed benchmarks set a figure beside its target."""

from benchmarks.quality.targets import target


def verdict(measure: str, figure: float, most: float, details: str = "") -> str:
    """One line, which starts with whether the target is met."""
    row = target(measure, figure, most=most)
    line = f"{'met' if row['met'] == 'yes' else 'NOT MET':<8}{measure}: {figure:.3g}, target {row['target']}"
    return f"{line} ({details})" if details else line
