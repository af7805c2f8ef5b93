"""The limit, its bands and the theory as functions of mass."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.limit.interpolation import Curve, mass_scale, spaced
from hepstatlim.limit.theory import Theory
from hepstatlim.model.arrays import Floats
from hepstatlim.model.options import BAND
from hepstatlim.model.results import UpperLimit

Function = Callable[[ArrayLike], Floats]

_STEPS_BETWEEN_POINTS = 40


class LimitCurves:
    """The observed limit and the expected band. Each has a gap where a point has no limit."""

    def __init__(self, masses: Sequence[float], limits: Sequence[UpperLimit], interpolation: str):
        def through(values: Sequence[float | None]) -> Curve:
            usable = [v if v and math.isfinite(v) else math.nan for v in values]
            return Curve(masses, usable, interpolation)

        self.observed = through([limit.value for limit in limits])
        bands = [limit.expected or (None,) * len(BAND) for limit in limits]
        self.expected = [through(edge) for edge in zip(*bands, strict=True)]
        errors = np.array([limit.error for limit in limits], float)
        # A spline could swing the band's width beyond what any point has.
        of_width = "pchip" if interpolation == "spline" else interpolation
        self._relative_error = Curve(masses, errors / self.observed.values, of_width)

    def lower_edge(self, masses: ArrayLike) -> Floats:
        """Return the limit less its error. It is negative where the error exceeds 100%."""
        return self.observed(masses) * (1 - self._relative_error(masses))

    def upper_edge(self, masses: ArrayLike) -> Floats:
        """Return the limit plus its error."""
        return self.observed(masses) * (1 + self._relative_error(masses))


def theory_curves(theory: Theory) -> tuple[Curve, Curve, Curve]:
    """Return the lower edge, the value and the upper edge of a theory that is `settled`."""
    lower, value, upper = (
        Curve(theory.masses, column or theory.values, str(theory.interpolation), theory.mass_scale)
        for column in (theory.lower, theory.values, theory.upper)
    )
    return lower, value, upper


def fine_grid(masses: Sequence[float], theory: Theory | None = None) -> Floats:
    """Return masses across a scan that resolve every curve, all their points among them."""
    scale = mass_scale(masses)
    steps = [spaced(*ends, _STEPS_BETWEEN_POINTS + 1, scale) for ends in pairwise(masses)]
    inside = [mass for mass in (theory.masses if theory else ()) if masses[0] < mass < masses[-1]]
    return np.unique(np.concatenate([masses, inside, *steps]))
