"""Sums over the outcomes of a count and two auxiliary measurements.

A statistic is given on a lattice. A tail has a sharp edge in a continuous measurement, which no
quadrature rule resolves. So along each line of the lattice the edge is located, and the probability
beyond it comes from the distribution function. The lines run across the edge, and the sum over them
is smooth. The observed outcome is always a node, so that it and its ties are counted.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from hepstatlim.methods.poisson import Floats, log_pmf
from hepstatlim.methods.profiled.one_bin import ABSENT, OneBin
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN, POISSON
from hepstatlim.model.errors import FitError
from hepstatlim.model.parameters import Constraint

REACH = 4.4  # standard deviations around every point that matters
# In standard deviations, for one nuisance and for two. With two, fits are made on sparser knots.
_STEPS, _KNOT_STEP = (0.08, 0.3), 0.75
_MOST_OUTCOMES = 8_000_000
_COUNT = Constraint(POISSON, 0.0, 1.0)

Point = tuple[float, float, float]
"""A count and two auxiliary measurements, or their expectations."""
Statistic = Callable[[Floats, list[Floats]], Floats]


class Axis:
    """The outcomes of one measurement. Those of a count are whole numbers over its weight."""

    def __init__(self, constraint: Constraint, near: Sequence[float], reach: float, step: float):
        self._kind, centre, weight, _ = self._constraint = constraint
        if self._kind == GAUSSIAN:
            self._origin, self._unit = centre, step * weight**-0.5
            low, high = min(near) - reach * weight**-0.5, max(near) + reach * weight**-0.5
            self.exact, self._stride = not step, 0
        else:
            low, high = _count_range(constraint, min(near), max(near), reach)
            self._stride = max(int(step * min(map(self._spread, near))), 1)
            self._origin, self._unit = round(centre * weight) / weight, self._stride / weight
            self.exact = self._stride == 1
        ends = [(end - self._origin) / self._unit if self._unit else 0 for end in (low, high)]
        self._first, self._last = math.ceil(ends[0] - 1e-9), math.floor(ends[1] + 1e-9)
        self.size = self._last - self._first + 1

    @cached_property
    def nodes(self) -> Floats:
        """The outcomes, as centres of the constraint."""
        nodes = self._origin + self._unit * np.arange(self._first, self._last + 1.0)
        weight = self._constraint.weight
        if self._kind == GAUSSIAN:
            return nodes
        return np.minimum(np.round(nodes * weight) / weight, self._constraint.support[1])

    def knots(self, step: float) -> tuple[int, ...]:
        """Return the indices of nodes about a step apart, with the observed one among them."""
        start = min(max(-self._first, 0), self.size - 1)
        knots = {start}
        for sign, end in ((-1, 0), (1, self.size - 1)):
            at = start
            while at != end:
                ahead = self._spread(self.nodes[at]) if self._stride else 0.0
                nodes = step * (ahead - step) / self._stride if self._stride else step / _STEPS[1]
                at += sign * min(max(int(nodes), 1), abs(end - at))
                knots.add(at)
        return tuple(sorted(knots))

    def weights(self, true: float) -> Floats:
        """Return the probability of each node's outcome, or its weight in the trapezoid rule."""
        weight = self._constraint.weight
        if self._kind == GAUSSIAN:
            if self.exact:
                return np.ones(1)
            peak = self._unit * math.sqrt(weight / (2 * math.pi))
            return peak * np.exp(-weight * (self.nodes - true) ** 2 / 2)
        events, mean = np.round(self.nodes * weight), np.array(true * weight)
        log = log_pmf(events, mean)
        if self._kind == BINOMIAL:  # two Poisson counts, given their sum
            failing = log_pmf(np.maximum(weight - events, 0), weight - mean)
            log = log + failing - log_pmf(weight, np.array(weight))
        return self._stride * np.exp(log)

    def between(self, low: Any, high: Any, true: float) -> Floats:
        """Return the signed probability between positions, which count nodes from the first."""
        upper = self._origin + self._unit * (self._first + (low + high) / 2) > true
        return self._tail(high, true, upper) - self._tail(low, true, upper)

    def cells(self, true: float) -> Floats:
        """Return the probability of the outcomes nearest to each node."""
        edges = np.arange(-0.5, self.size)
        edges[[0, -1]] += (-50, 50)
        return self.between(edges[:-1], edges[1:], true)

    def _tail(self, position: Floats, true: float, upper: Any) -> Floats:
        """Return the distribution function, less 1 where ``upper``, without losing digits."""
        at, weight = self._origin + self._unit * (self._first + position), self._constraint.weight
        sign = np.where(upper, -1.0, 1.0)
        if self._kind == GAUSSIAN:
            return sign * special.ndtr(sign * (at - true) * weight**0.5)
        events = np.maximum(np.floor(at * weight) + 1, 1e-300)
        if self._kind == POISSON:
            pair = special.gammainc(events, true * weight), special.gammaincc(events, true * weight)
        else:
            rest = np.maximum(weight - events + 1, 1e-300)
            pair = special.betainc(events, rest, true), special.betainc(rest, events, 1 - true)
        return sign * np.where(upper, *pair)

    def _spread(self, true: float) -> float:
        return self._constraint.weight * self._constraint._replace(centre=true).variance ** 0.5


class Weights(NamedTuple):
    """The probabilities of a lattice's outcomes under one hypothesis."""

    true: Point
    log_counts: Floats
    nodes: list[Floats]
    cells: list[Floats]


class Lattice:
    """Every outcome that lies within a reach of some points."""

    def __init__(self, fit: OneBin, points: Sequence[Point], reach: float = REACH) -> None:
        counts, *near = zip(*points, strict=True)
        self._two = ABSENT not in fit.parameters
        self._counts = Axis(_COUNT, counts, reach, 0.0)
        self.axes = [
            Axis(c, values, reach, 0.0 if p is ABSENT else _STEPS[self._two])
            for p, c, values in zip(fit.parameters, fit.constraints, near, strict=True)
        ]
        self._walled = fit.yields.shifted
        self.size = self._counts.size * self.axes[0].size * self.axes[1].size

    def exactly(self, statistic: Statistic, rows: slice = slice(None)) -> Floats:
        """Return a statistic at every outcome."""
        if self.size > _MOST_OUTCOMES:
            raise FitError('The sum has too many outcomes. Use calculator="asymptotic".')
        first, second = (axis.nodes for axis in self.axes)
        return statistic(self._counts.nodes[rows, None, None], [first[:, None], second])

    def table(self, statistic: Statistic) -> Floats:
        """Return a smooth statistic at every outcome, with splines through some if that is less."""
        if not self._two or self.size > _MOST_OUTCOMES:
            return self.exactly(statistic)
        knots = [axis.knots(_KNOT_STEP) for axis in self.axes]
        first, second = (axis.nodes[[*at]] for axis, at in zip(self.axes, knots, strict=True))
        sparse = statistic(self._counts.nodes[:, None, None], [first[:, None], second])
        table = _spline(knots[0]) @ sparse @ _spline(knots[1]).T
        if self._walled and not self._counts.nodes[0]:  # ties end at the wall, and splines ring
            table[:1] = self.exactly(statistic, slice(1))
        return table

    def weights(self, true: Point) -> Weights:
        """Return the probabilities of the outcomes, given their expectations."""
        nodes = [axis.weights(value) for axis, value in zip(self.axes, true[1:], strict=True)]
        cells = [
            own if axis.exact else axis.cells(value)
            for axis, value, own in zip(self.axes, true[1:], nodes, strict=True)
        ]
        return Weights(true, log_pmf(self._counts.nodes, np.array(true[0])), nodes, cells)

    def log_tail(self, table: Floats, threshold: float, weights: Weights) -> float:
        """Return the logarithm of the probability that a tabulated statistic reaches a value."""
        inside = table >= threshold
        # Only the counts for which the auxiliary measurements decide need a sum.
        given_count = inside.all(axis=(1, 2)).astype(float)
        mixed = np.flatnonzero(inside.any(axis=(1, 2)) & (given_count == 0))
        inside, excess = inside[mixed], table[mixed] - threshold
        sums = [self._along(i, inside, excess, weights) for i in (0, 1) if not self.axes[i].exact]
        if not sums:
            given_count[mixed] = inside @ weights.nodes[1] @ weights.nodes[0]
        else:
            given_count[mixed] = np.where(sums[0][1] >= sums[-1][1], sums[0][0], sums[-1][0])
        terms = weights.log_counts[given_count > 0] + np.log(given_count[given_count > 0])
        return min(float(np.logaddexp.reduce(terms, initial=-math.inf)), 0.0)

    def _along(self, i: int, inside: Any, excess: Floats, weights: Weights) -> tuple[Any, Any]:
        """Return each count's tail from lines along an axis, and how squarely they cut its edge."""
        if i == 0:
            inside, excess = inside.swapaxes(1, 2), excess.swapaxes(1, 2)
        across, cells = weights.nodes[1 - i], weights.cells[i]
        row, line, at = np.nonzero(inside[..., 1:] != inside[..., :-1])
        before, after = excess[row, line, at], excess[row, line, at + 1]
        edge = at + np.clip(before / (before - after), 1e-6, 1 - 1e-6)
        gained = np.where(before > after, 1, -1) * self.axes[i].between(
            at + 0.5, edge, weights.true[1 + i]
        )
        tails = inside @ cells @ across + np.bincount(row, gained * across[line], len(inside))
        return tails, np.bincount(row, (cells[at] + cells[at + 1]) * across[line], len(inside))


def _count_range(counted: Constraint, low: float, high: float, reach: float) -> tuple[float, float]:
    """Widen a range by a reach, on the scale on which a count has a constant variance."""
    half, one = reach / 2 / math.sqrt(counted.weight), 1 / counted.weight
    if counted.kind == POISSON:
        return max(max(low**0.5 - half, 0) ** 2 - one, 0), (high**0.5 + half) ** 2 + one
    first, last = math.asin(low**0.5) - half, math.asin(high**0.5) + half
    low, high = math.sin(max(first, 0)) ** 2, math.sin(min(last, math.pi / 2)) ** 2
    return max(low - one, 0), min(high + one, 1)


@lru_cache(maxsize=256)
def _spline(knots: tuple[int, ...]) -> Floats:
    """Return the matrix that takes values at some indices to all."""
    if len(knots) == 1:
        return np.ones((1, 1))
    return CubicSpline(knots, np.eye(len(knots)))(np.arange(knots[-1] + 1))
