"""The distribution of the profile likelihood ratio of one bin, at one signal strength."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, ndtri_exp

from hepstatlim.methods.profiled.minimum import Fitted
from hepstatlim.methods.profiled.one_bin import OneBin
from hepstatlim.methods.profiled.outcomes import REACH, Lattice, Point, Weights
from hepstatlim.model.arrays import Floats

DEEPEST = 20.0
"""Beyond this many standard deviations a tail is taken from the asymptotic formula."""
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
        self._table = self._straightened(self.lattice.table(self._roots, self._bounded))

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
        @cache
        def surplus(threshold: float) -> float:
            """Return it as a normal score, which falls about as the threshold rises."""
            log_tail = self.lattice.log_tail(table, threshold, weights)
            return float(ndtri_exp(min(max(log_tail, -50.0), -1e-12)) - ndtri(level))

        low = high = max(self._separation - float(ndtri(level)), 0.0)
        for step in (1.2 * abs(surplus(low)) + 1e-3) * 2.0 ** np.arange(60):
            if surplus(high) > 0:
                low, high = high, high + step
            elif surplus(low) > 0 or not low:
                break
            else:
                low, high = max(low - step, 0.0), low
        if surplus(low) <= 0:
            return 0.0
        # A little lower, since the probability may pass the level in a jump.
        return max(brentq(surplus, low, high, xtol=4e-6, maxiter=300) - 1e-5, 0.0)

    def _roots(self, counts: Floats, centres: list[Floats]) -> Floats:
        """Return the signed roots at mu and at 0. Without the bound on the fit both are smooth."""
        strengths = [self._mu, 0.0] if self._mu else [0.0]
        roots = self._fit.free_roots(np.reshape(strengths, (-1, 1, 1, 1)), counts, centres)
        roots[1:] = np.maximum(roots[1:], -DEEPEST)  # an infinite one would make the splines ring
        return np.clip(roots, -_IMPOSSIBLE, _IMPOSSIBLE)

    def _bounded(self, roots: Floats) -> Floats:
        """Return the statistic, for which a best fit below 0 is moved there."""
        if not self._mu:
            return roots[0]
        null = np.clip(roots[1], 0, abs(roots[0]))
        return np.copysign(np.sqrt(roots[0] ** 2 - null**2), roots[0])

    def _straightened(self, root: Floats) -> Floats:
        """Undo the bend at the bound mu = 0, so that the table is nearly linear in the data."""
        if not (bend := self._separation):
            return root
        return np.where(root > bend, (root**2 + bend**2) / (2 * bend), root)
