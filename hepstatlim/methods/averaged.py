"""Poisson probabilities of one count, averaged over the priors of its nuisances.

The average is that of Cousins and Highland, NIM A320 (1992) 331, integrated numerically.
"""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from hepstatlim.methods.bins import Bin
from hepstatlim.methods.poisson import log_at_least, log_at_most, log_pmf
from hepstatlim.methods.quadrature import Grid
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import GAUSSIAN

_MANY_NODES, _MANY_EVENTS = 1500, 100
_LARGE, _MOVE = 30_000, 1.5  # nodes, and a ratio of signal strengths
_OFF_THE_GRID = -20.0  # the logarithm of the most probability that a first grid leaves out
_NEAR = 6.0  # in the square root of the mean, where a Poisson has a width of 0.5

LogProbability = Callable[[float, Floats], Floats]
_CERTAIN_SIDE: dict[LogProbability, int] = {log_at_most: -1, log_at_least: 1}


class Averaged:
    """One bin's yields over the priors. A grid that is not given adapts to each integrand."""

    def __init__(self, counted: Bin, typical_mu: float, grid: Grid | None) -> None:
        self._bin, self._adapts, self._laid_at = counted, grid is None, typical_mu
        self._follows = False
        self._use(grid or Grid.for_spreads(counted.spreads(typical_mu)))

    def log_mean(
        self,
        log_probability: LogProbability,
        count: float,
        mu: float = 0.0,
        floor: float = -math.inf,
    ) -> float:
        """Return the logarithm of the average of `log_pmf`, `log_at_most` or `log_at_least`.

        One that is surely below the ``floor`` stays rough, since the grid would grow for it.
        """
        moved = not mu / _MOVE <= self._laid_at <= mu * _MOVE
        self._follows |= self._adapts and self.grid.size > _LARGE and not self.grid.direction
        if self._follows and moved:
            self._lay_anew(mu)
        while True:
            terms = self._terms(log_probability, count, mu * self._signal + self._background)
            if (largest := float(terms.max())) == -math.inf:
                return largest
            shares = np.exp(terms - largest)
            total = float(shares.sum())
            found = largest + math.log(total)
            adapts = self._adapts and max(found, _OFF_THE_GRID) >= floor
            better = self.grid.refined(shares / total, found) if adapts else self.grid
            if better is self.grid:
                return found
            self._use(better)

    def nodes_below(self, count: float, mu: float, depth: float) -> list[Floats]:
        """Return log weight, signal and background of the nodes that give a count or fewer.

        They reach ``depth`` standard deviations from the likeliest.
        """
        self.log_mean(log_pmf, count, mu)
        arrays = np.broadcast_arrays(self._log_weights, self._signal, self._background)
        terms = self._terms(log_at_most, count, mu * self._signal + self._background)
        return [each[terms > terms.max() - depth**2 / 2] for each in arrays]

    def quantile(self, level: float, mu: float = 0.0) -> int:
        """Return the smallest count whose cumulative probability reaches a level."""

        def reached(count: int) -> bool:
            return count >= 0 and self.log_mean(log_at_most, count, mu) >= math.log(level)

        # Start near the answer, since a probe far in the tails would make the grid grow for good.
        weights, means = np.exp(self._log_weights), mu * self._signal + self._background
        order = np.argsort(means := np.broadcast_to(means, weights.shape), axis=None)
        middle = means.ravel()[order[np.searchsorted(np.cumsum(weights.ravel()[order]), level)]]
        low, high, step = int(middle) - 1, int(middle), int(math.sqrt(middle)) + 1
        while not reached(high):
            low, high, step = high, high + step, 2 * step
        while reached(low):
            low, high, step = max(low - step, -1), low, 2 * step
        return bisect_left(range(high), True, low + 1, key=reached)

    def _terms(self, log_probability: LogProbability, count: float, means: Floats) -> Floats:
        """Return the terms of the average. With many events few means lie near enough to matter."""
        if self._log_weights.size < _MANY_NODES or count < _MANY_EVENTS:
            return self._log_weights + log_probability(count, means)
        means = np.broadcast_to(means, self._log_weights.shape)
        distance = np.sqrt(means) - math.sqrt(count)
        certain = distance * _CERTAIN_SIDE.get(log_probability, 0) > _NEAR
        terms = np.where(certain, self._log_weights, -np.inf)
        near = abs(distance) <= _NEAR
        terms[near] = self._log_weights[near] + log_probability(count, means[near])
        # Chernoff's bound says which of the others could still add to the sum.
        rest = ~(near | certain) & (self._log_weights - distance**2 > terms.max() - _NEAR**2)
        terms[rest] = self._log_weights[rest] + log_probability(count, means[rest])
        return terms

    def _lay_anew(self, mu: float) -> None:
        """Drop what a large grid has gained for other signal strengths.

        The sum over a Gaussian that is cut off has a kink, which the next axis would converge on
        slowly. So the one with the nearest cut comes last.
        """
        cuts = {
            p.name: (p.nominal - p.lower) * p.constraint.weight**0.5
            for p in self._bin.nuisances
            if p.constraint and p.constraint.kind == GAUSSIAN and p.lower > -math.inf
        }
        last = min(cuts, key=cuts.__getitem__, default="")
        self._laid_at = mu
        self._use(Grid.for_spreads(self._bin.spreads(mu), last=last))

    def _use(self, grid: Grid) -> None:
        self.grid = grid
        values, self._log_weights = grid.nodes(self._bin.nuisances)
        self._signal, self._background = self._bin.yields(values)
