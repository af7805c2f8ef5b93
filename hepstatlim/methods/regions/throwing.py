"""The toys of one point of the plane, and the quantiles of their statistic.

Every point turns the same uniform numbers into toys, so neighbours differ by structure more than by
noise. A distribution is kept as roots of the statistic at a ladder of tail probabilities.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hepstatlim.methods.regions.plane import Plane, Survey
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options
from hepstatlim.parallel import generator

LOW, LEVEL, HIGH, LADDER = 0, 1, 2, slice(3, None)
"""Places among the roots: at the level plus its noise, at the level, less its noise, and all."""

_MOST_TOYS = 200_000  # at one point
_FEWEST_IN_TAIL = 5
_BATCH = 5000
_TIE = 1e-4
_ON_A_STEP = (2, 4, 8, 16)  # times the usual toys, until the p-value is clear of the level
_CLEAR = 3.0  # times its noise
_BESIDE = 0.25  # how near the observed root a gap among the toys' roots makes a step


def radius(tail: Floats | float) -> Floats:
    """Return the root of the chi-square of two degrees of freedom that has a tail probability."""
    return np.sqrt(-2 * np.log(tail))


def toys_per_point(options: Options) -> int:
    """Return the number that gives the critical root to the relative precision asked for."""
    alpha = 1 - options.cl
    needed = options.cl / alpha / (2 * math.log1p(-options.cl) * options.precision) ** 2
    fewest = math.ceil(_FEWEST_IN_TAIL / min(alpha, options.cl) - 1e-9)
    toys = options.toys or math.ceil(max(needed, 2 * fewest))
    if max(toys, fewest) > _MOST_TOYS:
        raise InputError(
            f"That takes {max(toys, fewest):.2g} toys at each point; the limit is {_MOST_TOYS}. "
            'Ask for less precision or a less extreme cl, or use method="likelihood".'
        )
    if toys < fewest:
        raise InputError(f"{toys} toys cannot place that level. Give at least {fewest}.")
    return toys


class Outcome(NamedTuple):
    """What the toys of one point gave."""

    roots: Floats
    p_value: float
    toys: int
    failed: int


class Thrower:
    """Throws and fits toys. It can be pickled."""

    def __init__(self, plane: Plane, survey: Survey, options: Options) -> None:
        self.toys, self._alpha, self._seed = toys_per_point(options), 1 - options.cl, options.seed
        self._statistic = plane.toy_statistic(survey)
        self._laws, self._observed = plane.laws, plane.observed
        self._allowed = options.precision * float(radius(self._alpha))
        self._totals = [] if options.toys else [min(k * self.toys, _MOST_TOYS) for k in _ON_A_STEP]
        even = np.exp(-(np.linspace(0, radius(_FEWEST_IN_TAIL / self.toys), 30) ** 2) / 2)
        self.ladder = np.union1d(even, [self._alpha])[::-1]

    def noise(self, toys: int) -> float:
        """Return the binomial error of a p-value at the level."""
        return math.sqrt(self._alpha * (1 - self._alpha) / toys)

    def tails(self, toys: int) -> Floats:
        """Return the tail probabilities at which the roots are kept."""
        return np.r_[self._alpha + self.noise(toys) * np.array([1, 0, -1]), self.ladder]

    def __call__(self, task: tuple[Floats, Floats, float, bool]) -> Outcome:
        """Take a fit's parameters, expectation and rise, and whether its counts are few."""
        x, expected, rise, few_counts = task
        toys, values = 0, np.zeros(0)
        for total in [self.toys, *self._totals * few_counts]:
            values = np.sort(np.r_[values, *self._batches(x, expected, rise, toys, total)])
            toys, values = total, values[~np.isnan(values)]
            if not values.size:
                return Outcome(np.zeros(self.tails(toys).size), 1.0, toys, toys)
            values[abs(values - rise) <= _TIE] = rise
            p_value = float(np.mean(values >= rise))
            if abs(p_value - self._alpha) > _CLEAR * self.noise(toys) or not self._steps(
                values, rise
            ):
                break
        reached = values[values.size - np.ceil(self.tails(toys) * values.size - 1e-6).astype(int)]
        # Halfway to the next outcome, so that a tie lies inside by a margin that interpolates.
        outcomes = np.sort(np.append(values, [rise, max(values[-1], rise) + _TIE]))
        following = outcomes[np.searchsorted(outcomes, reached, side="right")]
        roots = (np.sqrt(reached) + np.sqrt(following)) / 2
        return Outcome(roots, p_value, toys, toys - values.size)

    def _steps(self, values: Floats, rise: float) -> bool:
        """Whether a wrong decision here would move the contour by more than the precision."""
        near = np.clip(np.sqrt(values) - math.sqrt(rise), -_BESIDE, _BESIDE)
        return bool(np.diff(near, prepend=near[0], append=_BESIDE).max() > self._allowed)

    def _batches(
        self, x: Floats, expected: Floats, rise: float, start: int, stop: int
    ) -> Iterator[Floats]:
        """Yield the statistic of a range of the toys."""
        laws = self._laws
        for first in range(start, stop, _BATCH):
            shape = min(_BATCH, stop - first), expected.size
            data = laws.quantiles(expected, generator(self._seed, first).random(shape))
            # Equal toys are fitted once. One random projection tells them apart.
            direction = generator(0).normal(size=expected.size) * np.sqrt(laws.weights)
            keys = ((data - expected) * direction).sum(axis=1)
            _, kept, again = np.unique(keys, return_index=True, return_inverse=True)
            distinct = data[kept]
            values = self._statistic(x, expected, distinct)
            values[(distinct == self._observed)[:, laws.weights > 0].all(axis=1)] = rise
            yield values[again]
