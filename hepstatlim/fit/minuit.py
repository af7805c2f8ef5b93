"""iminuit, the fitter of record, on any `Objective`."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
from iminuit import Minuit
from scipy.linalg.lapack import dpotrf, dpotri

from hepstatlim.fit.likelihood import Objective
from hepstatlim.model.arrays import Flags, Floats, Positions

MOST_PARAMETERS = 600  # beyond this, Minuit takes seconds to invert a matrix
_TOLERANCE = 1e-6  # MIGRAD stops at 0.002 times this above the minimum
_ROUNDS = 8


def migrad(objective: Objective, start: Floats, kinked: Flags) -> Floats | None:
    """Return the minimum that MIGRAD reaches from a start, or None if it reaches none.

    MIGRAD's own transformation of a bounded parameter is flat at the bound, where it would neither
    converge nor leave. So a parameter that presses on its bound is held, until it stops pressing.
    So is one that is ``kinked`` at 0 and has its minimum there.
    """
    x, lower, upper = start.copy(), objective.lower, objective.upper
    for _ in range(_ROUNDS):
        slope, scale = objective.gradient(x), step_sizes(objective.hessian(x), x)
        for bound, outward in ((lower, slope > 0), (upper, slope < 0)):
            pressing = outward & (abs(x - bound) < 1e-4 * scale)
            x[pressing] = bound[pressing]
        held = ((x <= lower) & (slope >= 0)) | ((x >= upper) & (slope <= 0))
        margin = np.minimum(1e-2 * scale, (upper - lower) / 4)
        x = np.where(
            (x <= lower) & ~held, x + margin, np.where((x >= upper) & ~held, x - margin, x)
        )
        for i in np.flatnonzero(kinked & (abs(x) < 1e-2)).tolist():
            sides = [np.where(np.arange(x.size) == i, side, x) for side in (-1e-7, 1e-7)]
            if objective.gradient(sides[0])[i] <= 0 <= objective.gradient(sides[1])[i]:
                x[i], held[i] = 0.0, True
        before = objective.value(x)
        x, valid = descend(objective, x, ~held, scale)
        if valid and before - objective.value(x) < 1e-8:
            return x
    return x if valid else None


def descend(objective: Objective, start: Floats, free: Flags, scale: Floats) -> tuple[Floats, bool]:
    """Run MIGRAD once on some parameters, in units of ``scale``. Return its end and its verdict."""
    if not free.any():
        return start, True
    indices = np.flatnonzero(free)
    origin, unit = start[free], scale[free]
    part = restricted(objective, start, indices, origin, unit)
    minuit = _exact_minuit(part)
    minuit.strategy, minuit.tol = 0, _TOLERANCE
    # A distant bound is left to clipping, since Minuit's transformation would only cost digits.
    for i in np.flatnonzero((part.lower > -30) | (part.upper < 30)).tolist():
        low, high = part.lower[i], part.upper[i]
        minuit.limits[i] = (low if low > -30 else None, high if high < 30 else None)
    with silent(minuit):
        minuit.migrad(iterate=1)
    end = start.copy()
    end[free] += unit * np.array(minuit.values)
    return np.clip(end, objective.lower, objective.upper), minuit.valid


def restricted(
    objective: Objective, x: Floats, indices: Positions, origin: Floats, unit: Floats
) -> Objective:
    """Return an objective of some parameters, as ``origin + unit * value``, the rest kept at x."""
    units = np.outer(unit, unit)

    def full(values: Floats) -> Floats:
        moved = x.copy()
        moved[indices] = origin + unit * values
        return np.minimum(np.maximum(moved, objective.lower), objective.upper)

    return Objective(
        lambda values: objective.value(full(values)),
        lambda values: objective.gradient(full(values))[indices] * unit,
        lambda values: objective.hessian_of(full(values), indices) * units,
        (objective.lower[indices] - origin) / unit,
        (objective.upper[indices] - origin) / unit,
    )


def hesse(objective: Objective, x: Floats) -> Floats | None:
    """Return HESSE's errors: 0 where held, infinite where nothing measures, None if degenerate.

    It runs without limits, since Minuit's transformation distorts the curvature near one.
    Parameters on a bound are held if the Hessian is not positive with them.
    """
    hessian, moving = objective.hessian(x), objective.lower < objective.upper
    unmeasured = moving & ~hessian.any(axis=0) & (objective.gradient(x) == 0)
    inside, scale = (x > objective.lower) & (x < objective.upper), step_sizes(hessian, x)
    errors = np.where(unmeasured, np.inf, 0.0)
    for free in (moving & ~unmeasured, inside & ~unmeasured):
        if not free.any():
            return errors
        if (np.diag(hessian)[free] <= 0).any():
            continue
        part = restricted(objective, x, np.flatnonzero(free), x[free], scale[free])
        if (scaled := _parabolic_errors(part)) is not None:
            errors[free] = scale[free] * scaled
            return errors
    return None


def _parabolic_errors(objective: Objective) -> Floats | None:
    """Return the errors at 0, or None if the Hessian is not positive there."""
    factor, failed = dpotrf(objective.hessian(np.zeros(objective.lower.size)).T, overwrite_a=True)
    if failed:
        return None
    if len(factor) > MOST_PARAMETERS:
        return np.sqrt(2 * np.diag(dpotri(factor, overwrite_c=True)[0]))
    minuit = _exact_minuit(objective)
    with silent(minuit):
        minuit.hesse()
    sound = minuit.fmin and minuit.fmin.has_posdef_covar and not minuit.fmin.has_made_posdef_covar
    return np.array(minuit.errors) if sound else None


def named_minuit(
    objective: Objective, x: Floats, positions: Mapping[str, int], minos: Sequence[str]
) -> Minuit:
    """Return a `Minuit` in the parameters' own names and units, for the user to go on with."""
    order = np.array(list(positions.values()))
    own = restricted(objective, x, order, np.zeros(order.size), np.ones(order.size))
    minuit = Minuit(own.value, x[order], grad=own.gradient, name=list(positions))
    hessian = own.hessian(x[order])
    held = (own.lower == own.upper) | (~hessian.any(axis=0) & (own.gradient(x[order]) == 0))
    minuit.errors, minuit.fixed, minuit.tol = step_sizes(hessian, x[order]), held.tolist(), 1e-3
    for i in np.flatnonzero(~held).tolist():
        minuit.limits[i] = (own.lower[i], own.upper[i])
    with silent(minuit):
        if minuit.nfit:
            minuit.migrad().hesse()
        if minuit.valid and (wanted := [name for name in minos if not minuit.fixed[name]]):
            minuit.minos(*wanted)
    return minuit


class _Brief(Minuit):  # type: ignore[misc]
    """A `Minuit` that does not copy its covariance out, number by number, after each run."""

    def _make_covariance(self) -> None:
        self._covariance = None


def _exact_minuit(objective: Objective) -> Minuit:
    """Return a `Minuit` at 0 that has the exact Hessian. None of its parameters may be fixed.

    iminuit 2.33 would read the wrong block of that Hessian.
    """
    size, cost = objective.lower.size, partial(objective.value)
    vars(cost)["_parameters"] = dict.fromkeys(f"x{i}" for i in range(size))  # spares an inspection
    with warnings.catch_warnings():
        # iminuit calls g2 redundant beside the Hessian, but needs it at a negative curvature.
        warnings.filterwarnings("ignore", "hessian overrides g2")
        return _Brief(
            cost,
            np.zeros(size),
            grad=objective.gradient,
            g2=lambda x: np.diag(objective.hessian(x)),
            hessian=objective.hessian,
        )


@contextmanager
def silent(minuit: Minuit) -> Iterator[None]:
    """Keep Minuit2's own complaints off the terminal. Its verdict is read from the result."""
    level, minuit.print_level = minuit.print_level, -1  # one setting for the whole process
    try:
        yield
    finally:
        minuit.print_level = level


def step_sizes(hessian: Floats, x: Floats) -> Floats:
    """Return the move of each parameter alone that raises the deviance by about 1."""
    curvature = abs(np.diag(hessian))
    return np.where(
        curvature > 1e-200, np.sqrt(2 / np.maximum(curvature, 1e-200)), abs(x) + (x == 0)
    )
