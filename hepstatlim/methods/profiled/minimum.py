"""The minimum of one bin's deviance over two nuisances, for many data sets at once.

Each step keeps the count's Poisson term exact and expands only the expected count and the
constraints. It so ends on the zero-yield wall where it must, and a Gaussian case takes one step.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import kl_div

from hepstatlim.methods.profiled.yields import Yields
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN
from hepstatlim.model.errors import FitError
from hepstatlim.model.parameters import Constraint, Parameter

Box = tuple[tuple[float, float], ...]

_CONVERGED, _TINY = 1e-8, 1e-150
_FULL_STEPS, _MOST_STEPS = 12, 300
_STRAINED, _HOPELESS = 8.0, 1e3  # deviances: that may hide another minimum; that nothing rests on


class Fitted(NamedTuple):
    """The minimum at one signal strength: numbers for one data set, or arrays for many."""

    deviance: Any
    x: list[Any]
    mean: Any
    pull: Any
    """Half the slope of the deviance in the expected count."""


class Minimiser:
    """Fits to columns of data, whose rows are mu, the count and the two constraints' centres."""

    def __init__(self, yields: Yields, parameters: Sequence[Parameter]) -> None:
        self._yields = yields
        self._constraints = [p.constraint for p in parameters if p.constraint]
        # Each side of a kink or of a turning point has a minimum of its own.
        sides = [
            [(p.lower, -1e-12), (1e-12, p.upper)]
            if bent and p.lower < 0 < p.upper
            else [(p.lower, p.upper)]
            for p, bent in zip(parameters, yields.bent, strict=True)
        ]
        self._boxes = list(product(*sides))

    def fit(self, mu: Any, count: Any, centres: list[Any]) -> Fitted:
        """Return the lowest minimum, for arguments that broadcast together."""
        arrays = np.broadcast_arrays(mu, count, *centres)
        data = np.array(arrays, dtype=float).reshape(4, -1)
        best, *others = (self._lowest(data, box) for box in self._boxes)
        for other in others:
            best = np.where(other[0] < best[0], other, best)
        deviance, mean, moving, pull, *x = best.reshape(6, *arrays[0].shape)
        if moving.any() and ((moving > 0) & (deviance < _HOPELESS)).any():
            raise FitError('The nuisances\' fit did not converge. Use calculator="asymptotic".')
        return Fitted(deviance, x, mean, pull)

    def constraint_deviance(self, centres: list[Any], x: list[Any]) -> Any:
        """Return the deviance of the auxiliary measurements."""
        total = 0.0
        for (kind, _, weight, _), a, value in zip(self._constraints, centres, x, strict=True):
            if kind == GAUSSIAN:
                total = total + weight * (value - a) ** 2
                continue
            failing = kl_div(1 - a, 1 - value) if kind == BINOMIAL else 0.0
            total = total + 2 * weight * (kl_div(a, value) + failing)
        return total

    def _lowest(self, data: Floats, box: Box) -> Floats:
        """Fit from the centres. Where that may mislead, fit from far along each nuisance too."""
        best, yields = self._minimum(data, data[2:], box), self._yields
        if not (all(yields.rates) or any(yields.bent)):
            return best
        # Two factors compete for an excess once one of them has grown by about e.
        grown = [
            (rate * abs(best[4 + i]) > 0.9) & (best[3] < 0) for i, rate in enumerate(yields.rates)
        ]
        for i, sign in product((0, 1), (-1, 1)):
            doubtful = np.flatnonzero((grown[1 - i] | any(yields.bent)) & (best[0] > _STRAINED))
            if not (doubtful.size and yields.rates[i] and box[i][sign > 0] * sign > 1e-9):
                continue
            start, pull = data[2:, doubtful], np.sqrt(np.minimum(best[0, doubtful], _HOPELESS))
            start[i] += sign * pull * self._constraints[i].weight ** -0.5
            if not any(yields.bent):
                able = 2 * yields.expanded(data[0, doubtful], [*start]).mean > best[1, doubtful]
                start, doubtful = start[:, able], doubtful[able]
            if doubtful.size:
                other = self._minimum(data[:, doubtful], start, box)
                lower = other[0] < best[0, doubtful]
                best[:, doubtful[lower]] = other[:, lower]
        return best

    def _minimum(self, data: Floats, start: Floats, box: Box) -> Floats:
        """Return the rows deviance, mean, whether the fit failed, pull and the two nuisances."""
        found = np.zeros((4, data.shape[1]))
        live, left = np.arange(data.shape[1]), data
        state = np.array([0 * data[0], *(np.clip(start[i], *box[i]) for i in (0, 1))])
        for step in range(1, _MOST_STEPS + 1):
            moving = self._step(left, state, box, max(step - _FULL_STEPS, 0))
            if step > 1 and (2 * np.count_nonzero(moving) <= moving.size or step == _MOST_STEPS):
                found[0, live], found[1:, live] = moving, state
                live, left, state = live[moving], left[:, moving], state[:, moving]
                if not live.size:
                    break
        x = list(found[2:])
        mean = np.maximum(self._yields.expanded(data[0], x).mean, np.zeros(data.shape[1]))
        deviance = 2 * kl_div(data[1], mean) + self.constraint_deviance(list(data[2:]), x)
        return np.array([deviance, mean, *found])

    def _step(self, data: Floats, state: Floats, box: Box, late: int) -> Any:
        """Move the pull and the nuisances in ``state``. Return where they have not converged."""
        # Shorter steps end a cycle about the minimum. A fit that still crawls is in a flat valley,
        # where its deviance hardly changes.
        share, tolerance = 0.5 if late else 1.0, _CONVERGED * 10 ** min(late // 12, 4)
        mu, count, *centres = data
        pull, *x = state
        mean, slopes, curvatures, cross = self._yields.expanded(mu, x)
        forces, stiffness, free = [], [], []
        for i, constraint in enumerate(self._constraints):
            force, own = _constraint_derivatives(constraint, centres[i], x[i])
            forces.append(force)
            bending = pull * curvatures[i] if self._yields.rates[i] else 0.0
            stiffness.append(np.maximum(own + bending, 0.2 * own))
            free.append(_free(x[i], box[i], force + pull * slopes[i]))
        inverse = [free[i] / stiffness[i] for i in (0, 1)]
        coupling = None
        if np.any(cross):
            most = 0.9 * np.sqrt(stiffness[0] * stiffness[1])
            coupling = np.clip(pull * cross, -most, most) * inverse[0] * inverse[1]
            boost = 1 / (1 - coupling**2 * stiffness[0] * stiffness[1])

        def solved(vector: list[Any]) -> list[Any]:
            plain = [inverse[i] * vector[i] for i in (0, 1)]
            if coupling is None:
                return plain
            return [boost * (plain[i] - coupling * vector[1 - i]) for i in (0, 1)]

        relaxing, yielding = solved(forces), solved(slopes)
        relaxed = mean - slopes[0] * relaxing[0] - slopes[1] * relaxing[1]
        variance = slopes[0] * yielding[0] + slopes[1] * yielding[1]
        new_pull = _pull(count, relaxed, variance)
        moving, change = False, 0.0
        for i, constraint in enumerate(self._constraints):
            move = -relaxing[i] - new_pull * yielding[i]
            change = change + slopes[i] * move
            moving |= move * move * stiffness[i] > tolerance
            if late < 2 * _FULL_STEPS:  # a minimum within rounding of a bound flickers for ever
                moving |= free[i] != _free(x[i], box[i], forces[i] + new_pull * slopes[i])
            if rate := self._yields.rates[i]:
                farthest = np.minimum(1 / rate, 1.5 + 0.75 * abs(x[i])) + 0.25 * abs(x[i])
                move = np.minimum(np.maximum(move, -farthest), farthest)
            low, high = _reachable(constraint, centres[i], x[i], box[i])
            x[i][:] = np.minimum(np.maximum(x[i] + share * move, low), high)
        pull[:] = new_pull
        return moving | (change * change > tolerance * (abs(mean) + 1e-3))


def _pull(count: Floats, relaxed: Floats, variance: Floats) -> Floats:
    """Return 1 - count / mean at the best mean, which a Gaussian holds near ``relaxed``."""
    gap = relaxed - variance
    larger = (abs(gap) + np.sqrt(gap * gap + 4 * variance * count)) / 2 + _TINY
    mean = np.where(gap > 0, larger, variance * count / larger)
    loose = variance > mean
    pull = np.where(loose, relaxed - mean, mean - count + _TINY)
    return np.maximum(pull / np.where(loose, variance, mean + _TINY), -1e30)


def _free(x: Floats, bounds: tuple[float, float], force: Floats) -> Any:
    """Return where a nuisance does not press on one of its bounds."""
    if bounds[0] == bounds[1] or bounds == (-math.inf, math.inf):
        return bounds[0] != bounds[1]
    return x != np.where(force > 0, *bounds)


def _constraint_derivatives(constraint: Constraint, centre: Floats, x: Floats) -> tuple[Any, Any]:
    """Return half the slope and half the curvature of a constraint's deviance."""
    kind, _, weight, _ = constraint
    if kind == GAUSSIAN:
        return weight * (x - centre), weight
    ratio = centre / (x + _TINY)
    slope, curvature = 1 - ratio, ratio / (x + _TINY)
    if kind == BINOMIAL:
        failing = (1 - centre) / (1 - x + _TINY)
        slope, curvature = failing - ratio, curvature + failing / (1 - x + _TINY)
    # A count of 0 has no curvature, and any small one leads to the same minimum.
    return weight * slope, weight * np.where(curvature > 0, curvature, 1e-5 / (x + 1 / weight))


def _reachable(
    constraint: Constraint, centre: Floats, x: Floats, bounds: tuple[float, float]
) -> tuple[Any, Any]:
    """Return the range of one step, which stays clear of where a counted event is impossible."""
    low: Any
    high: Any
    low, high = bounds
    if constraint.kind != GAUSSIAN:
        low = np.maximum(low, (centre > 0) * x / 4)
    if constraint.kind == BINOMIAL:
        high = np.minimum(high, 1 - (centre < 1) * (1 - x) / 4)
    return low, high
