"""The gradient and Hessian of a deviance by differences, in whatever units its parameters have."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hepstatlim.model.arrays import Flags, Floats

_RISE = 8e-6  # the second difference aimed for: a step of 0.002 standard deviations
_TRIALS = 40
_NARROW = 1e-3  # the ratio of curvatures that makes a valley


class _Axis(NamedTuple):
    step: float
    ahead: float
    behind: float | None  # None beside a bound
    slope: float
    bend: float


class Stencil:
    """Differences that stay within bounds, and where the function is finite."""

    def __init__(
        self, function: Callable[[Floats], float], lower: Floats, upper: Floats, steps: Floats
    ) -> None:
        self.function, self._lower, self._upper = function, lower, upper
        self.steps = steps
        """Adapted in place, so that the next point starts from these."""

    def gradient(self, x: Floats, moving: Flags) -> Floats:
        """Return the slope in each moving parameter, and 0 for the others."""
        gradient, value = np.zeros(x.size), self.function(x) if moving.any() else 0.0
        for i in np.flatnonzero(moving).tolist():
            gradient[i] = self._axis(x, value, i).slope
        return gradient

    def expansion(
        self, x: Floats, value: float, moving: Flags, turns: int = 3
    ) -> tuple[Floats, Floats]:
        """Return the gradient and the Hessian at a point whose value is known."""
        gradient, hessian = self._along_axes(x, value, moving)
        block, units = np.ix_(moving, moving), self.steps[moving]
        sizes, directions = np.linalg.eigh(np.nan_to_num(hessian[block] * units * units[:, None]))
        inside = (x - self.steps > self._lower) & (x + self.steps < self._upper)
        narrow = sizes.size > 1 and abs(sizes).min() < _NARROW * sizes.max()
        if not (turns and narrow and inside[moving].all()):
            return gradient, hessian

        # Steps along the axes cannot see the length of a narrow valley, so turn them into it.
        def turned(moves: Floats) -> float:
            moved = x.copy()
            moved[moving] += units * (directions @ moves)
            allowed = (moved >= self._lower).all() and (moved <= self._upper).all()
            return self.function(moved) if allowed else np.inf

        ones, back = np.ones(units.size), directions / units[:, None]
        valley = Stencil(turned, -np.inf * ones, np.inf * ones, ones.copy())
        slopes, bends = valley.expansion(0 * ones, value, ones > 0, turns - 1)
        gradient[moving], hessian[block] = back @ slopes, back @ bends @ back.T
        return gradient, hessian

    def _along_axes(self, x: Floats, value: float, moving: Flags) -> tuple[Floats, Floats]:
        gradient, hessian = np.zeros(x.size), np.zeros((x.size, x.size))
        axes = {i: self._axis(x, value, i) for i in np.flatnonzero(moving).tolist()}
        for i, one in axes.items():
            gradient[i], hessian[i, i] = one.slope, one.bend
            for j, other in axes.items():
                if j >= i:
                    break
                move = np.zeros(x.size)
                move[i], move[j] = one.step, other.step
                mixed = self.function(x + move) - one.ahead - other.ahead + value
                if one.behind is not None and other.behind is not None:
                    mixed += self.function(x - move) - one.behind - other.behind + value
                    mixed /= 2
                if math.isfinite(mixed):
                    hessian[i, j] = hessian[j, i] = mixed / one.step / other.step
        return gradient, hessian

    def _axis(self, x: Floats, value: float, i: int) -> _Axis:
        def at(move: float) -> float:
            moved = x.copy()
            moved[i] += move
            return self.function(moved) if self._lower[i] <= moved[i] <= self._upper[i] else np.inf

        aim = max(_RISE, math.sqrt(2e-16 * abs(value)))  # well above the rounding
        longest = float(max(self._upper[i] - x[i], x[i] - self._lower[i])) / 2.5
        step, found = min(float(self.steps[i]), longest), _Axis(self.steps[i], value, value, 0, 0)
        for trial in range(_TRIALS):
            step = float(x[i] + step - x[i]) or float(np.spacing(abs(x[i])))
            ahead, behind = at(step), at(-step)
            if math.isfinite(ahead + behind):
                first, second = (ahead - behind) / 2, ahead + behind - 2 * value
                axis = _Axis(step, ahead, behind, first / step, second / step / step)
            else:
                signed, near = (step, ahead) if math.isfinite(ahead) else (-step, behind)
                second = at(2 * signed) - 2 * near + value
                first = near - value - second / 2
                axis = _Axis(signed, near, None, first / signed, second / step / step)
            # A straight line has no curvature to set the step, so its slope does.
            size = max(abs(second) / aim, (1e-6 * first / aim) * (1e-6 * first / aim))
            if not math.isfinite(size):
                step, longest = step / 10, step / 2
                continue
            if size:
                found, self.steps[i] = axis, step
            if (
                0.05 < size < 20
                or (size < 1 and step > 0.99 * longest)
                or (trial > 11 and not size)
            ):
                break
            step = min(step * min(max((size or 1e-8) ** -0.5, 1e-4), 1e4), longest)
        return found


def first_steps(x: Floats) -> Floats:
    """Return steps for a `Stencil` to adapt."""
    return 1e-3 * np.where(x, abs(x), 1.0)
