"""Sums over the outcomes of a count and two auxiliary measurements.

A statistic is given on a lattice. A tail has a sharp edge in a continuous measurement, which no
quadrature rule resolves. So along each line of the lattice the edge is located, and the probability
beyond it comes from the distribution function. The lines run across the edge, and the sum over them
is smooth. The observed outcome is always a node, so that it and its ties are counted.

A large count has nodes several events apart, so that the lattice's size does not grow with it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hepstatlim.methods.profiled.axis import Axis
from hepstatlim.methods.profiled.one_bin import ABSENT, OneBin
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError
from hepstatlim.model.parameters import Constraint
from hepstatlim.parallel import one_blas_thread

REACH = 4.4  # standard deviations around every point that matters
# In standard deviations, for one nuisance and for two. Fits are made on the sparser knots.
_STEPS, _KNOT_STEPS = (0.08, 0.3), (0.4, 0.95)
_FEW_OUTCOMES, _MOST_OUTCOMES = 2000, 8_000_000
_NEGLIGIBLE = 1e-8

Point = tuple[float, float, float]
"""A count and two auxiliary measurements, or their expectations."""
Statistic = Callable[[Floats, list[Floats]], Floats]


class Law:
    """The probabilities along one axis, given the measurement's expectation."""

    def __init__(self, axis: Axis, true: float) -> None:
        self._axis, self._true = axis, true
        self.log_nodes = axis.log_weights(true)
        self.nodes = np.exp(self.log_nodes)

    @cached_property
    def cells(self) -> Floats:
        """The probability of the outcomes nearest to each node."""
        upper = self._axis.above(np.arange(self._axis.size), self._true)
        return np.where(upper, -np.diff(self._borders[1]), np.diff(self._borders[0]))

    def beyond_border(self, node: Any, edge: Floats, blur: Any) -> Floats:
        """Return the signed probability from the border after a node to an edge near it."""
        upper = self._axis.above(node + 0.5, self._true)
        tail = self._axis.tail(edge, self._true, upper, blur)
        return np.where(upper, self._borders[1][node + 1] - tail, tail - self._borders[0][node + 1])

    @cached_property
    def _borders(self) -> tuple[Floats, Floats]:
        return self._axis.borders(self._true)


Weights = list[Law]


class Lattice:
    """Every outcome that lies within a reach of some points."""

    def __init__(self, fit: OneBin, points: Sequence[Point], reach: float = REACH) -> None:
        self._fit, self._two = fit, ABSENT not in fit.parameters
        steps = [0.0 if p is ABSENT else _STEPS[self._two] for p in (None, *fit.parameters)]
        measured = Constraint.poisson(fit.count, 1.0), *fit.constraints
        self.axes = [
            Axis(c, near, reach, step)
            for c, near, step in zip(measured, zip(*points, strict=True), steps, strict=True)
        ]
        self.size = math.prod(axis.size for axis in self.axes)

    def exactly(self, statistic: Statistic, rows: slice = slice(None)) -> Floats:
        """Return a statistic at every outcome."""
        if self.size > _MOST_OUTCOMES:
            raise FitError('The sum has too many outcomes. Use calculator="asymptotic".')
        counts, first, second = (axis.nodes for axis in self.axes)
        return statistic(counts[rows, None, None], [first[:, None], second])

    @one_blas_thread()  # more only spin on the thin products
    def table(self, smooth: Statistic, then: Callable[[Floats], Floats] = np.asarray) -> Floats:
        """Return a function of smooth statistics at every outcome, with splines if that is less."""
        if not _FEW_OUTCOMES < self.size <= _MOST_OUTCOMES:
            return then(self.exactly(smooth))
        (counts, first, second), splines = zip(*self._knots(), strict=True)
        sparse = smooth(counts[:, None, None], [first[:, None], second])
        planes = splines[1] @ sparse @ splines[2].T
        filled = splines[0] @ planes.reshape(*planes.shape[:-2], -1)
        table = then(filled.reshape(*filled.shape[:-1], *planes.shape[-2:]))
        if not counts[0]:  # without events the outcomes tie, up to the wall, where splines ring
            table[:1] = (
                then(self.exactly(smooth, slice(1)))
                if self._fit.yields.shifted
                else splines[1] @ then(sparse[..., :1, :, :]) @ splines[2].T
            )
        return table

    def weights(self, true: Point) -> Weights:
        """Return the probabilities of the outcomes, given their expectations."""
        return [Law(axis, value) for axis, value in zip(self.axes, true, strict=True)]

    def log_tail(self, table: Floats, threshold: float, weights: Weights) -> float:
        """Return the logarithm of the probability that a tabulated statistic reaches a value."""
        inside = table >= threshold
        lines = [_Lines(self.axes, i, inside, weights) for i in (0, 1, 2) if not self.axes[i].exact]
        if not self.axes[0].exact:
            squarest = max(lines, key=lambda found: found.masses.sum())
            tail = squarest.sums(table, threshold).sum()
            return min(math.log(tail), 0.0) if tail > 0 else -math.inf
        # Each count has its own sum, since its probability may underflow and its edge may turn.
        given_count: Any
        if not lines:
            given_count = inside @ weights[2].nodes @ weights[1].nodes
        else:
            squareness = [found.by_count(found.masses) for found in lines]
            best = np.argmax(squareness, axis=0)
            given_count = sum(
                found.sums(table, threshold, best == i) * (best == i)
                for i, found in enumerate(lines)
            )
        if all(law.nodes.sum() > 0.99 for law in weights[1:]):  # the lattice holds the bulk
            given_count = np.where(inside.all(axis=(1, 2)), 1.0, given_count)
        terms = weights[0].log_nodes[given_count > 0] + np.log(given_count[given_count > 0])
        return min(float(np.logaddexp.reduce(terms, initial=-math.inf)), 0.0)

    def _knots(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield each axis' knots and spline. They are closer where a bound or a bend has a kink."""
        step = _KNOT_STEPS[self._two]
        yield self.axes[0].knots(step)
        fit = self._fit
        for axis, p, bent in zip(self.axes[1:], fit.parameters, fit.yields.bent, strict=True):
            kink = bent or axis.nodes[0] < p.lower or axis.nodes[-1] > p.upper
            yield axis.knots(step * (0.7 if kink else 1))


class _Lines:
    """The lines of a lattice along one axis, and where they cross the edge of a tail.

    Where each count is a node, the probabilities are those given the count.
    """

    def __init__(self, axes: Sequence[Axis], along: int, inside: Any, weights: Weights) -> None:
        self._axes, self._along, self._inside, self._law = axes, along, inside, weights[along]
        self._factors = [law.cells if law is self._law else law.nodes for law in weights]
        if axes[0].exact:
            self._factors[0] = np.ones(axes[0].size)
        changes = np.diff(inside, axis=along)
        self._index = np.array(np.unravel_index(np.flatnonzero(changes), changes.shape))
        first, second = (self._factors[i][self._index[i]] for i in range(3) if i != along)
        self._across, at = first * second, self._index[along]
        self.masses = self._across * (self._law.cells[at] + self._law.cells[at + 1])
        """The probability beside each crossing. Lines that cut the edge squarely have the most."""

    def by_count(self, values: Floats) -> Any:
        """Return the sums of a value of each crossing, for each count."""
        return np.bincount(self._index[0], values, self._axes[0].size)

    def sums(self, table: Floats, threshold: float, counts: Any = None) -> Floats:
        """Return the tail's probability for each count, exactly for the ``counts`` wanted."""
        matters = (
            self.masses > _NEGLIGIBLE * self.masses.sum()
            if counts is None
            else counts[self._index[0]]
        )
        index, along = self._index[:, matters], self._along
        earlier, before, after, later = (self._at(table, index, along, k) for k in (-1, 0, 1, 2))
        share = (before - threshold) / (fall := before - after)
        bend = (earlier - before - after + later) / (4 * fall)
        share += np.where(abs(bend) < 0.2, bend, 0.0) * share * (share - 1)
        edge = index[along] + np.clip(share, 1e-6, 1 - 1e-6)
        # A line stands for the outcomes half way to the next, over which the edge moves too.
        blur: Any = 0.0
        for i in range(3) if self._axes[along].stride else ():
            if i != along and not self._axes[i].exact:
                blur = np.hypot(blur, (self._at(table, index, i, 1) - before) / fall)
        gained = np.zeros(matters.size)
        gained[matters] = np.sign(fall) * self._law.beyond_border(index[along], edge, blur)
        whole = self._inside @ self._factors[2] @ self._factors[1] * self._factors[0]
        return whole + self.by_count(gained * self._across)

    @staticmethod
    def _at(table: Floats, index: Any, axis: int, nodes: int) -> Floats:
        """Return the values some nodes further along an axis, or at its end."""
        moved = np.minimum(np.maximum(index[axis] + nodes, 0), table.shape[axis] - 1)
        return table[(*index[:axis], moved, *index[axis + 1 :])]
