"""Minimisation of a plain Python function, whose derivatives are differences."""

import numpy as np
from iminuit import Minuit

from hepstatlim.fit.minuit import silent
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.stencil import Stencil

_STIFFNESS = ((1e-20, 2), (1e-12, 40))  # least curvature per stencil step, and lengths to try
_MAX_STEPS = 150
_CONVERGED = 1e-7  # twice the fall that the last step promises
_STALLED = 1e-4  # the same, where rounding or a kink leaves no step that helps


def newton(
    stencil: Stencil, start: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, float] | None:
    """Return the minimum that damped Newton steps reach and its value, or None."""
    x = np.clip(start, lower, upper)
    value = stencil.function(x)
    for _ in range(_MAX_STEPS if value < np.inf else 0):
        gradient, hessian = stencil.expansion(x, value, lower < upper)
        # Where a direction is flat, rounding sets its step, and only a stiffer one helps.
        for least, trials in _STIFFNESS:
            step = _step(gradient, hessian, stencil.steps, least, x <= lower, x >= upper)
            promised = -gradient @ step
            tried = 2 if promised < _CONVERGED else trials
            if lowered := _search(stencil, x, value, step, (lower, upper), tried):
                break
        else:
            return (x, value) if promised < _STALLED else None
        x, value = lowered
        if promised < _CONVERGED:
            return x, value
    return None


def _step(
    gradient: Floats, hessian: Floats, units: Floats, least: float, at_lower: Flags, at_upper: Flags
) -> Floats:
    """Return Newton's step within the bounds, turned downhill along any negative curvature."""
    free = (~at_lower | (gradient < 0)) & (~at_upper | (gradient > 0))
    while True:
        step, unit = np.zeros(gradient.size), units[free]
        scaled = hessian[np.ix_(free, free)] * unit * unit[:, None]
        curvatures, axes = np.linalg.eigh(np.nan_to_num(scaled))
        along = gradient[free] * unit @ axes / np.maximum(abs(curvatures), least)
        step[free] = -unit * (axes @ along)
        if not (outward := (at_lower & (step < 0)) | (at_upper & (step > 0))).any():
            return step
        free &= ~outward


def _search(
    stencil: Stencil,
    x: Floats,
    value: float,
    step: Floats,
    bounds: tuple[Floats, Floats],
    trials: int,
) -> tuple[Floats, float] | None:
    """Return the first lower point along ever shorter steps. One ends on the nearest bound."""
    ends = np.where(step < 0, *bounds)
    room = np.divide(ends - x, step, out=np.full(x.size, np.inf), where=step != 0)
    lengths = {*0.3 ** np.arange(trials), min(room.min(), 1.0)} if step.any() else set()
    for length in sorted(lengths, reverse=True):
        trial = np.where(length >= room, ends, x + length * step)
        if (lowered := stencil.function(trial)) < value:
            return trial, lowered
    return None


def by_migrad(stencil: Stencil, start: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return where MIGRAD ends, with its own derivatives and its retries after SIMPLEX."""
    x, moving = np.clip(start, lower, upper), lower < upper
    value = stencil.function(x)
    if not moving.any() or value == np.inf:
        return x
    stencil.gradient(x, moving)
    unit, wall = 500 * stencil.steps[moving], value + abs(value) + 1e6

    def point(moves: Floats) -> Floats:
        moved = x.copy()
        moved[moving] += unit * moves
        return np.clip(moved, lower, upper)

    minuit = Minuit(lambda moves: min(stencil.function(point(moves)), wall), np.zeros(unit.size))
    minuit.errors, minuit.strategy = np.ones(unit.size), 0
    minuit.limits = list(zip((lower - x)[moving] / unit, (upper - x)[moving] / unit, strict=True))
    with silent(minuit):
        minuit.migrad()
    end = point(np.array(minuit.values))
    return end if stencil.function(end) < value else x


def bounded_steps(
    pull: Floats, curvature: Floats, damping: Floats, down: Floats, up: Floats
) -> Floats:
    """Return each row's Newton step. What would pass a bound stops there, and the rest adapt."""
    diagonal = np.arange(pull.shape[1])
    matrix = curvature.copy()
    matrix[:, diagonal, diagonal] = matrix[:, diagonal, diagonal] * (1 + 1e-12) + damping
    held = ((down >= 0) & (pull <= 0)) | ((up <= 0) & (pull >= 0))
    move, rows = np.zeros(pull.shape), np.arange(len(pull))
    while rows.size:
        system = np.where(held[rows, :, None], np.eye(diagonal.size), matrix[rows])
        wanted = np.where(held[rows], move[rows], pull[rows])
        step = np.linalg.solve(system, wanted[..., None])[..., 0]
        # Go only as far as the first bound, so that the parabola keeps falling.
        onward = np.where(held[rows], 0.0, step - move[rows])
        room = np.where(onward > 0, up[rows], down[rows]) - move[rows]
        reach = np.divide(room, onward, out=np.full(room.shape, np.inf), where=onward != 0)
        first = reach.argmin(axis=1)
        share = np.clip(reach[np.arange(rows.size), first], 0.0, 1.0)
        move[rows] += share[:, None] * onward
        rows, first = rows[share < 1], first[share < 1]
        held[rows, first] = True
    return move
