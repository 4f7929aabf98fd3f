"""The strengths that a user sets, with their ranges, their defaults and the looks."""

from dataclasses import dataclass
from numbers import Real

from rtshadow.errors import InputError

#: The highest value of each knob, and the lowest.
LIMITS = {"remove": 1.0, "soften": 1.0, "fill": 1.0, "brighten": 2.0, "warmth": 1.0}
LOWEST = dict.fromkeys(LIMITS, 0.0) | {"warmth": -1.0}


@dataclass(frozen=True)
class Knobs:
    """Checked on construction, so holding one means that it is in range."""

    remove: float = 1.0
    soften: float = 0.7
    fill: float = 0.08
    brighten: float = 0.0
    warmth: float = 0.0

    def __post_init__(self) -> None:
        for name, limit in LIMITS.items():
            value = getattr(self, name)
            if not isinstance(value, Real) or not LOWEST[name] <= float(value) <= limit:
                raise InputError(f"{name} must be a number from {LOWEST[name]:g} to {limit:g}, not {value!r}")

    @property
    def foreign(self) -> bool:
        """Whether the foreign-shadow stage has work to do."""
        return self.remove > 0

    @property
    def facial(self) -> bool:
        """Whether the facial-shadow stage has work to do."""
        return self.soften > 0 or self.fill > 0

    @property
    def light(self) -> bool:
        """Whether a light is put on the whole person."""
        return self.brighten > 0 or self.warmth != 0


DEFAULTS = Knobs()
#: The knobs for common kinds of light, by the name that the user sees.
LOOKS = {
    "Natural": DEFAULTS,
    "Side light": Knobs(soften=1.0, fill=0.35),
    "Dim room": Knobs(fill=0.15, brighten=1.0),
    "Window behind me": Knobs(fill=0.15, brighten=1.5, warmth=0.15),
}
