"""iminuit, the fitter of record, on any `Objective`."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from iminuit import Minuit
from numpy.typing import NDArray

from hepstatlim.fit.likelihood import Floats, Objective

_TOLERANCE = 1e-6  # MIGRAD stops at 0.002 times this above the minimum
_ROUNDS = 8


def migrad(objective: Objective, start: Floats) -> Floats | None:
    """Return the minimum that MIGRAD reaches from a start, or None if it reaches none.

    MIGRAD's own transformation of a bounded parameter is flat at the bound, where it would neither
    converge nor leave. So a parameter that presses on its bound is held, until it stops pressing.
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
        before = objective.value(x)
        x, valid = descend(objective, x, ~held, scale)
        if valid and before - objective.value(x) < 1e-8:
            return x
    return x if valid else None


def descend(
    objective: Objective, start: Floats, free: NDArray[np.bool_], scale: Floats
) -> tuple[Floats, bool]:
    """Run MIGRAD once on some parameters, in units of ``scale``. Return its end and its verdict."""
    if not free.any():
        return start, True
    indices = np.flatnonzero(free)
    origin, unit = start[free], scale[free]
    part = restricted(objective, start, indices, origin, unit)
    minuit = minuit_on(part, np.zeros(origin.size), [f"x{i}" for i in indices])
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
    objective: Objective, x: Floats, indices: NDArray[np.intp], origin: Floats, unit: Floats
) -> Objective:
    """Return an objective of some parameters, as ``origin + unit * value``, the rest kept at x."""
    block, units = np.ix_(indices, indices), np.outer(unit, unit)

    def full(values: Floats) -> Floats:
        moved = x.copy()
        moved[indices] = origin + unit * values
        return np.minimum(np.maximum(moved, objective.lower), objective.upper)

    return Objective(
        lambda values: objective.value(full(values)),
        lambda values: objective.gradient(full(values))[indices] * unit,
        lambda values: objective.hessian(full(values))[block] * units,
        (objective.lower[indices] - origin) / unit,
        (objective.upper[indices] - origin) / unit,
    )


def minuit_on(objective: Objective, start: Floats, names: Sequence[str]) -> Minuit:
    """Return a `Minuit` that has the exact gradient and Hessian, and no limits yet."""
    with warnings.catch_warnings():
        # iminuit calls g2 redundant beside the Hessian, but needs it at a negative curvature.
        warnings.filterwarnings("ignore", "hessian overrides g2")
        return Minuit(
            objective.value,
            start,
            grad=objective.gradient,
            g2=lambda x: np.diag(objective.hessian(x)),
            hessian=objective.hessian,
            name=names,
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
