"""The colours that the figures share."""

from collections.abc import Sequence
from typing import NamedTuple

# Those of mplhep's ROOT style.
BLUE, ORANGE, RED, PURPLE, GREY = "#5790fc", "#f89c20", "#e42536", "#964a8b", "#9c9ca1"
GREEN, YELLOW, ERROR_BLUE, THEORY_RED = "#62c25a", "#fbe560", "#1f55c8", "#b00d28"


class Band(NamedTuple):
    """The area between two of the five expected limits, which ``low`` and ``high`` index."""

    low: int
    high: int
    label: str
    colour: str
    zorder: float


def expected_bands(quantiles: Sequence[float]) -> list[Band]:
    """Return the inner, green band and the outer, yellow one."""
    return [
        Band(low, high, f"{quantiles[high] - quantiles[low]:.0%} expected", colour, zorder)
        for low, high, colour, zorder in ((1, 3, GREEN, 1.1), (0, 4, YELLOW, 1.0))
    ]
