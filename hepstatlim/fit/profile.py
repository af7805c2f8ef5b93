"""The lowest minimum of a likelihood, free or along its profile in one parameter."""

import math
from collections.abc import Sequence

import numpy as np

from hepstatlim.fit.likelihood import Likelihood, Minimum, Ranges
from hepstatlim.fit.minuit import MOST_PARAMETERS, descend, step_sizes
from hepstatlim.model.arrays import Floats

LOWER = 1e-6  # a fall in the deviance that counts as another minimum
_RIVAL = 3.0  # a minimum less than this above the lowest may undercut it in a neighbouring fit
_BESIDE, _STEP, _WALK = 1e-6, 0.01, 6
_MOST_EXTRA = 24


class Profile:
    """Fits to one data set with one parameter held. Each starts from the nearest earlier ones."""

    def __init__(
        self,
        likelihood: Likelihood,
        data: Floats,
        index: int,
        start: Floats,
        ranges: Ranges | None = None,
    ) -> None:
        self.likelihood, self.data, self.index = likelihood, data, index
        self.rivals: list[Floats] = []
        """The competing minima met so far. Every later fit also starts from each."""
        self._start, self._ranges = start, ranges or {}
        self._fits: dict[float, Minimum] = {}
        self._explored: Minimum | None = None

    def at(self, value: float) -> Minimum:
        """Return the fit with the parameter held at a value."""
        if value not in self._fits:
            starts = [self._guess(value), *self.rivals]
            fit = lowest(self.likelihood, self.data, starts, self._held(value))
            self._fits[value] = self._walked(value, fit)
        return self._fits[value]

    def explore(self, value: float) -> bool:
        """Look farther for a lower minimum at a value. Return whether the fit there stands."""
        if self._explored is self.at(value):
            return True
        if not self.smooth(value):
            return False
        minima = explored(self.likelihood, self.at(value), self._held(value))
        if len(minima) > 1:
            self.rivals = [fit.x for fit in minima[:3]] + self.rivals[:3]
        stands = self._keep(value, minima[0])
        self._explored = self.at(value)
        return stands

    def smooth(self, value: float) -> bool:
        """Mend a step between the fits beside a value, on which a search for a root has closed.

        The true profile has none. Return whether the fits stand.
        """
        beside = [known for known in self._fits if abs(known - value) <= _BESIDE * abs(value)]
        if len(beside) < 2:
            return True
        low, *_, high = sorted(beside, key=lambda known: self._fits[known].deviance)
        start = self._fits[low].x
        if self._fits[high].deviance < self._fits[low].deviance + _STEP or self.offer(high, start):
            return True
        self.rivals = [start, *self.rivals[:3]]
        return False

    def confirm(self, value: float) -> bool:
        """Check the fit at a value with MIGRAD. Return whether it stands."""
        return self._keep(value, confirmed(self.likelihood, self.at(value), self._held(value)))

    def offer(self, value: float, start: Floats) -> bool:
        """Fit at a value from one more start. Return whether the earlier fit there stands."""
        return self._keep(value, self.likelihood.minimize(self.data, start, self._held(value)))

    def join(self, value: float, other: Minimum) -> bool:
        """Move to the well of a fit at another value, if it is lower here. Return whether not."""
        nearest = self.likelihood.attempt(self.data, other.x, self._held(value))
        if nearest and nearest.deviance < self.at(value).deviance - LOWER:
            return self.offer(value, nearest.x)
        return True

    def _keep(self, value: float, fit: Minimum) -> bool:
        if fit.deviance > self.at(value).deviance - LOWER:
            return True
        self._fits = {known: old for known, old in self._fits.items() if known == 0} | {value: fit}
        return False

    def _walked(self, value: float, fit: Minimum) -> Minimum:
        """Return a fit, or a lower one reached in short steps if it is far above its neighbours.

        A long step can land in another well, above all where counts are large.
        """
        near = sorted(self._fits, key=lambda known: abs(known - value))[:3]
        floor = min((known.deviance for known in self._fits.values()), default=0.0)

        def foreseen(known: float) -> float:
            rise = self._fits[known].deviance - floor
            linear = self._fits[known].gradient[self.index] * (value - known)
            return rise + linear + linear**2 / (4 * rise) if rise > _STEP else math.inf

        origin = min(near, key=foreseen, default=None)
        if origin is None or fit.deviance - floor <= 2 * foreseen(origin) + 1:
            return fit
        walked: Minimum | None = self._fits[origin]
        for on_the_way in np.linspace(origin, value, _WALK + 1)[1:].tolist():
            walked = walked and self.likelihood.attempt(self.data, walked.x, self._held(on_the_way))
        return walked if walked and walked.deviance < fit.deviance - LOWER else fit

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


def lowest(
    likelihood: Likelihood, data: Floats, starts: Sequence[Floats], ranges: Ranges
) -> Minimum:
    """Return the fit from the first start, unless one of the others leads lower."""
    first = likelihood.minimize(data, starts[0], ranges)
    others = filter(None, (likelihood.attempt(data, start, ranges) for start in starts[1:]))
    return min([first, *others], key=lambda fit: fit.deviance)


def explored(
    likelihood: Likelihood, fit: Minimum, ranges: Ranges, effort: int = 1
) -> list[Minimum]:
    """Return the lowest minimum that the likelihood's other starts lead to, then its rivals.

    With w of them in hand the search ends after 2 w^2 + 3 w + 2 starts, when less than half a
    minimum is expected to remain (Boender and Rinnooy Kan, Math. Program. 37 (1987) 59). It takes
    up to two more for each wild parameter, whose wells are small, and ``effort`` times all that.
    """
    minima, most, seen = [fit], 1, [fit.deviance]

    def is_new(found: Minimum) -> bool:
        return all(abs(found.deviance - known) > 100 * LOWER for known in seen)

    for tried, nearest in enumerate(likelihood.other_minima(fit, ranges, _RIVAL), start=1):
        if nearest and nearest.deviance < minima[0].deviance + _RIVAL and is_new(nearest):
            found = likelihood.minimize(fit.data, nearest.x, ranges)
            minima = sorted(minima + [found] * is_new(found), key=lambda known: known.deviance)
            seen += [nearest.deviance, found.deviance]
        ceiling = max(minima[0].deviance + _RIVAL, fit.deviance)
        minima = [known for known in minima if known.deviance <= ceiling]
        most = max(most, len(minima))
        if tried >= effort * (2 * most**2 + 3 * most + 2 + min(2 * likelihood.wild, _MOST_EXTRA)):
            break
    return minima


def confirmed(likelihood: Likelihood, fit: Minimum, ranges: Ranges) -> Minimum:
    """Return the same fit if MIGRAD gets no lower from it, and else the lower one."""
    objective = likelihood.objective(fit)
    free = (fit.x > objective.lower) & (fit.x < objective.upper)
    free &= np.cumsum(free) <= MOST_PARAMETERS
    scale = np.ones(free.size)
    scale[free] = step_sizes(objective.hessian_of(fit.x, np.flatnonzero(free)), fit.x[free])
    end, _ = descend(objective, fit.x, free, scale)
    if not objective.value(end) < fit.deviance - LOWER:
        return fit
    return min(fit, likelihood.minimize(fit.data, end, ranges), key=lambda found: found.deviance)


def best_fit(
    likelihood: Likelihood,
    data: Floats,
    starts: list[Floats],
    ranges: Ranges,
    *,
    explore: bool = True,
) -> Minimum:
    """Return the lowest minimum, confirmed by MIGRAD."""
    fit = lowest(likelihood, data, starts, ranges)
    return confirmed(likelihood, explored(likelihood, fit, ranges)[0] if explore else fit, ranges)
