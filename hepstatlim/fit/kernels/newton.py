"""Damped Newton steps to the nearest minimum, with bounds kept by an active set."""

import math

import numpy as np

from hepstatlim.fit.kernels.arrays import Curvature, Flags, Floats, Point, Problem, Tables
from hepstatlim.fit.kernels.compiling import helper
from hepstatlim.fit.kernels.deviance import deviance, gradient
from hepstatlim.fit.kernels.hessian import hessian
from hepstatlim.fit.kernels.solver import factorise, solve
from hepstatlim.model.interpolation import KINK_WIDTH

_MAX_STEPS = 300
_MAX_HALVINGS = 90
_CONVERGED = 1e-10  # twice the fall in the deviance that one more step promises
_STALLED = 1e-6  # the same, where rounding leaves no step that helps
_STILL_GOOD = 0.01  # an old Hessian serves while each step promises this much less than the last


@helper
def newton(tables: Tables, problem: Problem, x: Floats, point: Point, work: Curvature) -> float:
    """Move ``x`` to a minimum and return its deviance, or infinity if there is no convergence."""
    slope, step, origin = np.empty(x.size), np.empty(x.size), np.empty(x.size)
    pinned, held = np.zeros(x.size, np.bool_), np.zeros(x.size, np.bool_)
    value, promised, ridge = deviance(tables, problem, x, point), 0.0, 0.0
    for _ in range(_MAX_STEPS):
        gradient(tables, x, point, slope)
        reusable = _pin(problem, x, slope, pinned) and promised > 0.0
        if reusable:
            enough = max(_CONVERGED, _STILL_GOOD * promised)
            promised = _newton_step(tables, work, slope, step)
            reusable = promised < enough
        exact = True
        if not reusable:
            hessian(tables, x, point, work)
            for p in range(x.size):
                held[p] = pinned[p]
            while True:
                ridge = factorise(tables.block_start, work, held, min(ridge or 2.0, 2.0) / 10)
                if ridge == math.inf:
                    return math.inf
                promised = _newton_step(tables, work, slope, step)
                exact = exact and ridge < 1e-6
                if not _hold_outward(problem, x, step, held):
                    break
                exact = False
        for p in range(x.size):
            origin[p] = x[p]
        length, moved = _search_line(tables, problem, origin, step, value, promised, x, point)
        if length == 0.0:
            return value if promised < _STALLED else math.inf
        at_kink = _changes_side(tables.kinked, origin, x)
        if promised < _CONVERGED and not at_kink:
            return moved
        value = moved
        if length < 1.0 or at_kink or not exact:
            promised = 0.0
    return math.inf


@helper
def _pin(problem: Problem, x: Floats, slope: Floats, pinned: Flags) -> bool:
    """Mark the parameters that press on a bound. Return whether they are the same as before."""
    same = True
    for p in range(x.size):
        low, high = x[p] <= problem.lower[p], x[p] >= problem.upper[p]
        now = (low and slope[p] >= 0.0) or (high and slope[p] <= 0.0)
        same = same and now == pinned[p]
        pinned[p] = now
    return same


@helper
def _hold_outward(problem: Problem, x: Floats, step: Floats, held: Flags) -> bool:
    """Hold the parameters that the step would take out through their bound, if there are any."""
    found = False
    for p in range(x.size):
        if (x[p] <= problem.lower[p] and step[p] < 0) or (x[p] >= problem.upper[p] and step[p] > 0):
            held[p] = found = True
    return found


@helper
def _newton_step(tables: Tables, work: Curvature, slope: Floats, step: Floats) -> float:
    for p in range(step.size):
        step[p] = -slope[p]
    solve(tables.block_start, work, step)
    promised = 0.0
    for p in range(step.size):
        promised -= slope[p] * step[p]
    return promised


@helper
def _search_line(
    tables: Tables,
    problem: Problem,
    origin: Floats,
    step: Floats,
    value: float,
    promised: float,
    x: Floats,
    point: Point,
) -> tuple[float, float]:
    """Shorten the step until the deviance falls. Return its length, or 0, and the deviance."""
    length, rounding = 1.0, 1e-13 * (1.0 + abs(value))
    for _ in range(_MAX_HALVINGS if promised > _STALLED else 3):
        first_stop = math.inf
        for p in range(x.size):
            lower, upper = problem.lower[p], problem.upper[p]
            if tables.kinked[p] and abs(origin[p]) >= KINK_WIDTH:  # stop on a kink, as on a bound
                lower, upper = (
                    (max(lower, 0.0), upper) if origin[p] > 0 else (lower, min(upper, 0.0))
                )
            wanted = origin[p] + length * step[p]
            x[p] = min(max(wanted, lower), upper)
            if x[p] != wanted and x[p] != origin[p]:
                first_stop = min(first_stop, (x[p] - origin[p]) / step[p] * (1.0 + 1e-14))
        moved = deviance(tables, problem, x, point)
        needed = min(1e-4 * min(length, first_stop) * promised, 1e-3)
        if moved <= value - needed + rounding:
            return length, moved
        length = first_stop if 0.25 * length < first_stop < 0.99 * length else 0.5 * length
    for p in range(x.size):
        x[p] = origin[p]
    return 0.0, deviance(tables, problem, x, point)


@helper
def _changes_side(kinked: Flags, origin: Floats, x: Floats) -> bool:
    """Return whether a step entered or left a kink, across which the Hessian says nothing."""
    for p in range(x.size):
        if kinked[p] and (abs(origin[p]) < KINK_WIDTH) != (abs(x[p]) < KINK_WIDTH):
            return True
    return False
