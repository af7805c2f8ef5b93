"""The outcomes of one measurement: every one of a small count, and else evenly spaced nodes."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from hepstatlim.methods.poisson import log_at_least, log_pmf
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN, POISSON
from hepstatlim.model.parameters import Constraint


class Axis:
    """Outcomes a ``step`` apart and within a ``reach``, in standard deviations, of some values.

    Those of a count are whole numbers over its weight. The constraint's centre is on the lattice.
    """

    def __init__(self, constraint: Constraint, near: Sequence[float], reach: float, step: float):
        self._kind, centre, weight, _ = self._constraint = constraint
        self._step = step
        if self._kind == GAUSSIAN:
            self._origin, self._unit = centre, step * weight**-0.5
            low, high = min(near) - reach * weight**-0.5, max(near) + reach * weight**-0.5
            self.exact, self.stride = not step, 0
        else:
            low, high = _count_range(constraint, min(near), max(near), reach)
            self.stride = max(int(step * min(map(self._spread, near))), 1)
            """The events between two nodes of a count."""
            self._origin, self._unit = round(centre * weight) / weight, self.stride / weight
            self.exact = self.stride == 1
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

    def knots(self, step: float) -> tuple[Floats, Floats]:
        """Return nodes about a step apart, and the matrix that takes values there to all nodes.

        The observed outcome is one of them.
        """
        start, nodes = min(max(-self._first, 0), self.size - 1), self.nodes.tolist()
        knots = {start}
        for sign, end in ((-1, 0), (1, self.size - 1)):
            at = start
            while at != end:
                ahead = (self._spread(nodes[at]) - step) / self.stride if self.stride else 0.0
                gap = step * ahead if self.stride else step / self._step
                at += sign * min(max(int(gap), 1), abs(end - at))
                knots.add(at)
        return self.nodes[indices := sorted(knots)], _spline(tuple(indices))

    def log_weights(self, true: float) -> Floats:
        """Return the logarithm of each node's probability, or its weight in the trapezoid rule."""
        weight = self._constraint.weight
        if self._kind == GAUSSIAN:
            if self.exact:
                return np.zeros(1)
            peak = self._unit * math.sqrt(weight / (2 * math.pi))
            return math.log(peak) - weight * (self.nodes - true) ** 2 / 2
        events, mean = np.round(self.nodes * weight), np.array(true * weight)
        log = log_pmf(events, mean)
        if self._kind == BINOMIAL:  # two Poisson counts, given their sum
            failing = log_pmf(np.maximum(weight - events, 0), weight - mean)
            log = log + failing - log_pmf(weight, np.array(weight))
        return log + math.log(self.stride)

    def borders(self, true: float) -> tuple[Floats, Floats]:
        """Return the probabilities below and above each border between the cells of two nodes."""
        positions = np.arange(-0.5, self.size)
        # An outer cell takes in all beyond it, unless that would be the bulk of the distribution.
        positions[0] -= 50 * (not self.above(positions[0] - 1, true))
        positions[-1] += 50 * self.above(positions[-1] + 1, true)
        both = self.tail(np.tile(positions, 2), true, np.repeat([False, True], positions.size))
        return both[: positions.size], both[positions.size :]

    def above(self, position: Any, true: float) -> Any:
        """Return whether a position, which counts nodes from the first, lies above a value."""
        return self._origin + self._unit * (self._first + position) > true

    def tail(self, position: Floats, true: float, upper: Any, blur: Any = 0.0) -> Floats:
        """Return the probability up to each position, or beyond it where ``upper``.

        The steps of a count are averaged over a range of ``blur`` nodes, or of one event at most.
        """
        at, weight = self._origin + self._unit * (self._first + position), self._constraint.weight
        if self._kind == GAUSSIAN:
            return special.ndtr(np.where(upper, true - at, at - true) * weight**0.5)
        width = np.clip(blur * self.stride, 1e-9, 1.0)
        nearest = np.round(events := at * weight)
        share = np.clip((events - nearest) / width + 0.5, 0, 1)
        # The average of two steps lies off the curve through them, by the curvature.
        curvature = np.clip((true * weight - nearest) / max(self._spread(true) ** 2, 1.0), -1, 1)
        share += share * (1 - share) * (1 - width / 2) * curvature / 2
        events = np.maximum(nearest + share, 1e-300)
        if self._kind == BINOMIAL:
            rest = np.maximum(weight - events + 1, 1e-300)
            first, second = np.where(upper, (events, rest), (rest, events))
            return special.betainc(first, second, np.where(upper, true, 1 - true))
        tails = np.empty(events.shape)
        tails[upper] = np.exp(log_at_least(events[upper], np.array(true * weight)))
        tails[~upper] = special.gammaincc(events[~upper], true * weight)
        return tails

    def _spread(self, true: float) -> float:
        """Return the standard deviation of a count, in events."""
        return math.sqrt(self._constraint.weight * true * (1 - true * (self._kind == BINOMIAL)))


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
    if len(knots) > knots[-1]:
        return np.eye(len(knots))
    return CubicSpline(knots, np.eye(len(knots)))(np.arange(knots[-1] + 1))
