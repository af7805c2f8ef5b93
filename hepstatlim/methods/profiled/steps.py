"""The steps to a minimum of one bin's deviance over two nuisances, for many data sets.

Each step keeps the count's Poisson term exact and expands only the expected count and the
constraints. It so ends on the zero-yield wall where it must, and a Gaussian case takes one step.
Such steps can cycle about a bend. The few fits that do go on with damped steps that only fall.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import kl_div

from hepstatlim.methods.profiled.yields import Yields
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN, SMALLEST_MEAN
from hepstatlim.model.parameters import Constraint

Box = tuple[tuple[float, float], ...]

_CONVERGED, _TINY = 1e-8, 1e-150
_STIFFEST = 1e12  # the damping at which no step is left that could fall
_FULL_STEPS, _DAMPED_STEPS = 12, 300


class Steps:
    """Local fits to columns of data, whose rows are mu, the count and the constraints' centres."""

    def __init__(self, yields: Yields, constraints: Sequence[Constraint]) -> None:
        self._yields, self._constraints = yields, constraints
        self.weights = np.array([constraint.weight for constraint in constraints])

    def constraint_deviance(self, centres: list[Any], x: list[Any]) -> Any:
        """Return the deviance of the auxiliary measurements."""
        return sum(map(auxiliary_deviance, self._constraints, centres, x))

    def stepped(self, data: Floats, start: Floats, box: Box) -> Floats:
        """Return the `_rows` after full steps."""
        found = np.zeros((4, data.shape[1]))
        live, left = np.arange(data.shape[1]), data
        state = np.array([0 * data[0], *(np.clip(start[i], *box[i]) for i in (0, 1))])
        for step in range(1, _FULL_STEPS + 1):
            moving = np.logical_or(*self._step(left, state, box))
            if step > 1 and (2 * np.count_nonzero(moving) <= moving.size or step == _FULL_STEPS):
                found[0, live], found[1:, live] = moving, state
                live, left, state = live[moving], left[:, moving], state[:, moving]
                if not live.size:
                    break
        return self._rows(data, found)

    def descended(self, data: Floats, start: Floats, box: Box) -> Floats:
        """Return the `_rows` after steps that Levenberg's rule damps until they fall."""
        live, damping = np.arange(data.shape[1]), np.ones(data.shape[1])
        state = np.array([0 * data[0], *start])
        for step in range(_DAMPED_STEPS):
            left, tried = data[:, live], np.stack([state[:, live]] * 3, axis=1)
            moving = self._step(left, tried[:, 1], box, damping)[0]
            tried[:, 2] = tried[:, 1]  # a second step leads back into a curved valley
            moving |= self._step(left, tried[:, 2], box, damping)[0]
            tried[0, 0] = tried[0, 1]
            if step > _FULL_STEPS:  # stiff steps return to a curved wall without moving along it
                pull = tried[0, 2].copy()
                for _ in range(2):
                    self._step(left, tried[:, 2], box, 30 * (1 + damping))
                tried[0, 2] = pull
            heights = self._heights(left, tried)
            lowest = heights.argmin(axis=0)
            state[:, live] = tried[:, lowest, np.arange(live.size)]
            one, two = (self.weights @ (tried[1:, k] - tried[1:, 0]) ** 2 for k in (1, 2))
            onward = (lowest == 2) & (two > one / 2)  # a cycle may fall too, by next to nothing
            damping = np.where(onward, damping / 3, 3 * damping + 0.1)
            # A fit that still crawls is in a flat valley, where its deviance hardly changes.
            crawling = onward & (heights[0] - heights[2] < _CONVERGED * 10 ** min(step // 6, 3))
            moving &= (damping < _STIFFEST) & ~(crawling & (damping < 1))
            live, damping = live[moving], damping[moving]
            if not live.size:
                break
        return self._rows(data, np.array([np.isin(np.arange(data.shape[1]), live), *state]))

    def polished(self, data: Floats, state: Floats, box: Box) -> Floats:
        """Return the `_rows` after further steps from a minimum, unless they leave it."""
        moved = state.copy()
        for _ in range(4):
            self._step(data, moved, box)
        state = np.where(self.weights @ (moved - state)[1:] ** 2 < 1e-5, moved, state)
        return self._rows(data, np.array([0 * data[0], *state]))

    def _rows(self, data: Floats, found: Floats) -> Floats:
        """Return the rows deviance, mean, whether the fit still moves, pull and the nuisances."""
        x = list(found[2:])
        mean = np.maximum(self._yields.expanded(data[0], x).mean, np.zeros(data.shape[1]))
        deviance = 2 * kl_div(data[1], mean) + self.constraint_deviance(list(data[2:]), x)
        return np.array([deviance, mean, *found])

    def _heights(self, data: Floats, states: Floats) -> Floats:
        """Return the deviances of rival states, with a slope that leads out of a negative yield."""
        mu, count, *centres = data
        pulls, *x = states
        mean, floor = self._yields.expanded(mu, x).mean, SMALLEST_MEAN * count
        wall = np.where(count > 0, 1 / SMALLEST_MEAN, 1 + 2 * abs(pulls).max(axis=0))
        counted = kl_div(count, np.maximum(mean, floor)) + wall * np.maximum(floor - mean, 0)
        return 2 * counted + self.constraint_deviance(centres, x)

    def _step(self, data: Floats, state: Floats, box: Box, damping: Any = None) -> tuple[Any, Any]:
        """Move the pull and the nuisances in ``state``.

        Return where they still move, and where one has begun or ceased to press on a bound.
        """
        mu, count, *centres = data
        pull, *x = state
        mean, slopes, curvatures, cross = self._yields.expanded(mu, x)
        forces, stiffness, free = [], [], []
        for i, constraint in enumerate(self._constraints):
            force, own = _constraint_derivatives(constraint, centres[i], x[i])
            forces.append(force)
            bending = pull * curvatures[i] if self._yields.rates[i] else 0.0
            stiffness.append(np.maximum(own + bending, 0.2 * own))
            if damping is not None:
                stiffness[i] = stiffness[i] * (1 + damping)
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
        moving, switching, change = False, False, 0.0
        for i, constraint in enumerate(self._constraints):
            move = -relaxing[i] - new_pull * yielding[i]
            change = change + slopes[i] * move
            moving |= move * move * stiffness[i] > _CONVERGED
            switching |= free[i] != _free(x[i], box[i], forces[i] + new_pull * slopes[i])
            if rate := self._yields.rates[i]:
                farthest = np.minimum(1 / rate, 1.5 + 0.75 * abs(x[i])) + 0.25 * abs(x[i])
                move = np.minimum(np.maximum(move, -farthest), farthest)
            low, high = _reachable(constraint, centres[i], x[i], box[i])
            x[i][:] = np.minimum(np.maximum(x[i] + move, low), high)
        pull[:] = new_pull
        return moving | (change * change > _CONVERGED * (abs(mean) + 1e-3)), switching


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


def auxiliary_deviance(constraint: Constraint, centre: Any, x: Any) -> Any:
    """Return the deviance of one auxiliary measurement."""
    kind, _, weight, _ = constraint
    if kind == GAUSSIAN:
        return weight * (x - centre) ** 2
    failing = kl_div(1 - centre, 1 - x) if kind == BINOMIAL else 0.0
    return 2 * weight * (kl_div(centre, x) + failing)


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
