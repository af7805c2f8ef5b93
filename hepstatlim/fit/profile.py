"""The profile of a likelihood in one parameter, and the root finder that walks along it."""

import math
from collections.abc import Callable

import numpy as np

from hepstatlim.fit.likelihood import Floats, Likelihood, Minimum, Ranges
from hepstatlim.fit.minuit import descend, step_sizes
from hepstatlim.model.errors import FitError

_LOWER = 1e-6  # a fall in the deviance that counts as another minimum
_MOST_CONFIRMED = 600  # MIGRAD's matrices are dense, so it takes this many parameters at most


class Profile:
    """Fits to one data set with one parameter held. Each starts from the nearest earlier ones."""

    def __init__(
        self, likelihood: Likelihood, data: Floats, index: int, start: Floats, ranges: Ranges = {}
    ) -> None:
        self.likelihood, self.data, self.index = likelihood, data, index
        self._start, self._ranges = start, ranges
        self._fits: dict[float, Minimum] = {}

    def at(self, value: float) -> Minimum:
        """Return the fit with the parameter held at a value."""
        if value not in self._fits:
            self._fits[value] = self.likelihood.minimize(
                self.data, self._guess(value), self._held(value)
            )
        return self._fits[value]

    def confirm(self, value: float) -> bool:
        """Check the fit at a value with MIGRAD. If it was not the lowest, redo it and return False."""
        fit = self.at(value)
        better = confirmed(self.likelihood, self.data, fit, self._held(value))
        if better is not fit:
            self._fits = {value: better}
        return better is fit

    def _held(self, value: float) -> Ranges:
        return {**self._ranges, self.index: (value, value)}

    def _guess(self, value: float) -> Floats:
        near = sorted(self._fits, key=lambda known: abs(known - value))[:2]
        if not near:
            return self._start
        x = self._fits[near[0]].x
        if len(near) == 2 and abs(share := (value - near[0]) / (near[1] - near[0])) < 1:
            x = x + share * (self._fits[near[1]].x - x)
        return x


def confirmed(likelihood: Likelihood, data: Floats, fit: Minimum, ranges: Ranges) -> Minimum:
    """Return the same fit if MIGRAD gets no lower from it, and else the lower one."""
    objective = likelihood.objective(fit)
    free = (fit.x > objective.lower) & (fit.x < objective.upper)
    free &= np.cumsum(free) <= _MOST_CONFIRMED
    end, _ = descend(objective, fit.x, free, step_sizes(objective.hessian(fit.x), fit.x))
    if not objective.value(end) < fit.deviance - _LOWER:
        return fit
    return min(fit, likelihood.minimize(data, end, ranges), key=lambda found: found.deviance)


def best_fit(likelihood: Likelihood, data: Floats, starts: list[Floats], ranges: Ranges) -> Minimum:
    """Return the lowest of the fits from several starts, confirmed by MIGRAD."""
    fits = [likelihood.minimize(data, start, ranges) for start in starts]
    return confirmed(likelihood, data, min(fits, key=lambda fit: fit.deviance), ranges)


def rising_root(
    function: Callable[[float], tuple[float, float]], guess: float, ceiling: float, tolerance: float
) -> tuple[float, float]:
    """Return where a function, given with its slope, rises through 0 on the positive axis.

    Newton's steps are kept inside a bracket. The second number is the last point evaluated, within
    ``tolerance`` (relative) of the root. The root is 0 if the function is never negative, and
    infinite if it is still negative at the ceiling.
    """
    low, high, at, last_step = 0.0, math.inf, min(guess, ceiling), math.inf
    for _ in range(200):
        value, slope = function(at)
        if value < 0 and at >= ceiling:
            return math.inf, at
        if value > 0 and at < 1e-9 * guess:
            return 0.0, at
        low, high = (at, high) if value < 0 else (low, at)
        step = -value / slope if 0 < slope < math.inf else math.inf
        if abs(step) <= tolerance * at:
            return at + step, at
        if high - low <= 1e-7 * at:
            return at, at
        if high == math.inf:
            step = min(step, 9 * at, ceiling - at)
        elif not (low < at + step < high and abs(step) < 0.7 * last_step):
            step = (math.sqrt(low * high) if low else high / 8) - at
        at, last_step = at + step, abs(step) if high < math.inf and low else math.inf
    raise FitError("The search for the end of the interval did not converge.")


def distance_to_rise(
    profile: Profile, best: Minimum, rise: float, bound: float, guess: float
) -> float:
    """Return the signed move towards a bound over which the deviance rises, or else to the bound."""
    origin = best.x[profile.index]
    sign, room = math.copysign(1.0, bound - origin), abs(bound - origin)
    if room == 0:
        return 0.0

    def excess(distance: float) -> tuple[float, float]:
        fit = profile.at(origin + sign * distance)
        root = math.sqrt(max(fit.deviance - best.deviance, 1e-300))
        return root - math.sqrt(rise), sign * fit.gradient[profile.index] / (2 * root)

    distance, _ = rising_root(excess, min(guess, 0.9 * room), min(room, 1e6 * guess), 1e-5)
    return sign * min(distance, room)
