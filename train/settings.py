"""Everything that decides what a run learns."""

from dataclasses import dataclass
from typing import Any

from torch import nn

from rtshadow.errors import InputError
from train.recipes import MARGIN, RECIPES, SYNTHESES, Synthesis


@dataclass(frozen=True)
class Settings:
    recipe: str
    steps: int
    #: The pairs in a step, over all processes.
    batch: int
    seed: int
    without: list[str]
    shape: dict[str, Any]
    size: int
    margin: float
    portraits: int
    #: None stands for the recipe's own.
    synthesis: str | None = None
    rate: float | None = None
    #: The VGG whose features the loss compares, if any.
    features: str = ""
    #: The digests of the networks whose output this one was given, if any.
    guide: str = ""

    @classmethod
    def of(
        cls,
        recipe: str,
        *,
        steps: int | None = None,
        batch: int | None = None,
        seed: int = 0,
        without: list[str] | None = None,
        width: float = 1.0,
        size: int | None = None,
        synthesis: str | None = None,
        rate: float | None = None,
    ) -> "Settings":
        """A recipe with a user's changes, checked. The run fills in `portraits`, `features` and `guide`."""
        if recipe not in RECIPES:
            raise InputError(f"no recipe is called {recipe!r}; choose {', '.join(RECIPES)}")
        chosen, without = RECIPES[recipe], sorted(set(without or []))
        fitting = [name for name, one in SYNTHESES.items() if one.stage == chosen.stage]
        if synthesis not in (None, *fitting):
            raise InputError(f"{recipe} cannot train on {synthesis!r}; it takes {', '.join(fitting)}")
        parts = [*SYNTHESES[synthesis or chosen.synthesis].parts, *chosen.modules]
        if unknown := set(without) - set(parts):
            raise InputError(
                f"this recipe has no part {unknown.pop()!r}; it has {', '.join(parts) or 'none'}"
            )
        if {"coarse", "refine"} <= set(without):
            raise InputError("without both coarse and refine, nothing would remove the shadow")
        if size and size % 32:
            raise InputError(f"the size must be a multiple of 32, not {size}")
        shape: dict[str, Any] = chosen.shape | {name: False for name in chosen.modules if name in without}
        shape["widths"] = [max(round(one * width / 8), 1) * 8 for one in shape["widths"]]
        steps, batch, size = steps or chosen.steps, batch or chosen.batch, size or chosen.size
        return cls(recipe, steps, batch, seed, without, shape, size, MARGIN, 0, synthesis, rate)

    @property
    def pairs(self) -> Synthesis:
        return SYNTHESES[self.synthesis or RECIPES[self.recipe].synthesis]

    @property
    def guides(self) -> list[str]:
        """The stages whose output the network takes."""
        if RECIPES[self.recipe].stage == "fine":
            return ["parts", "foreign"]
        return ["parts"] if self.shape.get("parts") else []

    def network(self) -> nn.Module:
        return RECIPES[self.recipe].network(**self.shape)
