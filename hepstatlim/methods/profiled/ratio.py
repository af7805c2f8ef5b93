"""The distribution of the profile likelihood ratio of one bin, at one signal strength."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from hepstatlim.methods.poisson import Floats
from hepstatlim.methods.profiled.minimum import Fitted
from hepstatlim.methods.profiled.one_bin import OneBin
from hepstatlim.methods.profiled.outcomes import REACH, Lattice, Point, Weights

_IMPOSSIBLE = 1e9  # stands for the root of an infinite ratio


def expected_data(fit: Fitted) -> Point:
    """Return the expectations of the count and of the auxiliary measurements at a fit."""
    return fit.mean, fit.x[0], fit.x[1]


def observed_data(fit: OneBin) -> Point:
    """Return the count and the auxiliary measurements."""
    return fit.count, fit.centres[0], fit.centres[1]


def with_ties(root: float) -> float:
    """Return a root that is lower by more than the noise of a fit, so that ties reach it."""
    return math.sqrt(max(root**2 * (1 - 1e-8) - 1e-10, 0.0))


class Ratio:
    """The signed root of t-tilde over the outcomes near some points. A deficit is positive.

    At a signal strength of 0 a deficit has its root over all signal strengths, and not 0.
    """

    def __init__(
        self, fit: OneBin, mu: float, points: Sequence[Point], reach: float = REACH
    ) -> None:
        self._fit, self._mu = fit, mu
        self._separation = mu / fit.sigma(mu)
        self.lattice = Lattice(fit, points, reach)
        self._table = self.lattice.table(self._statistic)

    def log_deficit(self, root: float, weights: Weights) -> float:
        """Return the logarithm of the probability of a deficit with this root or more."""
        if not self._mu:
            return -math.inf
        threshold = float(self._straightened(np.array(with_ties(min(root, _IMPOSSIBLE)))))
        return self.lattice.log_tail(self._table, threshold, weights)

    def log_excess(self, root: float, weights: Weights) -> float:
        """Return the same for an excess."""
        return self.lattice.log_tail(-self._table, with_ties(min(root, _IMPOSSIBLE)), weights)

    def quantile(self, level: float, weights: Weights) -> float:
        """Return the largest root that is reached with this probability, or 0 for an excess."""
        found = self._threshold(self._table, level, weights)
        bend = self._separation
        return math.sqrt(bend * (2 * found - bend)) if found > bend else found

    def median_excess(self, weights: Weights) -> float:
        """Return the median root of an excess."""
        found = self._threshold(-self._table, 0.5, weights)
        return found if found < 0.99 * _IMPOSSIBLE else math.inf

    def _threshold(self, table: Floats, level: float, weights: Weights) -> float:
        def surplus(threshold: float) -> float:
            return math.exp(self.lattice.log_tail(table, threshold, weights)) - level

        if surplus(0.0) <= 0:
            return 0.0
        # A little lower, since the probability may pass the level in a jump.
        return max(brentq(surplus, 0.0, table.max() + 1, xtol=4e-6, maxiter=300) - 1e-5, 0.0)

    def _statistic(self, counts: Floats, centres: list[Floats]) -> Floats:
        fit = self._fit
        count, *each = np.broadcast_arrays(counts, *centres)
        peak = fit.peak(centres)
        lowest = fit.constraint_deviance(centres, peak) + np.zeros(count.shape)
        bounded = (count < fit.background(centres)) & (self._mu > 0)
        # One call fits every outcome at mu, and at 0 those whose best fit lies there.
        data = [np.concatenate([column.ravel(), column[bounded]]) for column in (count, *each)]
        strengths = np.where(np.arange(data[0].size) < count.size, self._mu, 0.0)
        deviance = fit.fit(strengths, data[0], data[1:]).deviance
        lowest[bounded] = deviance[count.size :]
        rise = np.clip(deviance[: count.size].reshape(count.shape) - lowest, 0, _IMPOSSIBLE**2)
        excess = count > fit.yields.expanded(self._mu, peak).mean
        return self._straightened(np.where(excess & ~bounded, -1, 1) * np.sqrt(rise))

    def _straightened(self, root: Floats) -> Floats:
        """Undo the bend at the bound mu = 0, so that the table is nearly linear in the data."""
        if not (bend := self._separation):
            return root
        return np.where(root > bend, (root**2 + bend**2) / (2 * bend), root)
