"""The linear error of an interval that rests on plain observations, and not on a model."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from hepstatlim.methods.method import Pieces
from hepstatlim.model.arrays import Floats
from hepstatlim.model.differences import difference
from hepstatlim.model.errors import InputError
from hepstatlim.model.results import EndError
from hepstatlim.studies.propagation import propagate


def continuous_errors(
    pieces_of: Callable[[Floats], Pieces], x: Floats, covariance: Floats, *, noisy: bool = False
) -> list[EndError | None]:
    """Return the error of each end from the covariance of some observations.

    The slope of a ``noisy`` end is taken over a quarter of a standard deviation.
    """
    names = ["observation"] if x.size == 1 else [f"observation {i}" for i in range(x.size)]
    finite = np.isfinite(_hull(pieces_of(x)))
    if not finite.any():
        return [None, None]
    matrix = np.atleast_2d(covariance)

    def ends(moves: Floats) -> Floats:
        return _hull(pieces_of(x + moves.reshape(x.shape)))[finite]

    try:
        function = _linearised(ends, np.sqrt(np.diag(matrix)) / 4) if noisy else ends
        found = propagate(function, np.zeros(x.size), matrix)
    except InputError:  # the set is empty on both sides of the observation
        return [None, None]
    shifts = found.transfer * np.sqrt(np.diag(matrix))[:, None]
    errors = (
        EndError(
            error=float(error),
            components=dict(zip(names, abs(column).tolist(), strict=True)),
            shifts=dict(zip(names, column.tolist(), strict=True)),
        )
        for error, column in zip(found.error, shifts.T, strict=True)
    )
    return [next(errors) if has_one else None for has_one in finite]


def count_errors(
    pieces_of: Callable[[float], Pieces],
    count: float,
    variance: float,
    support: Sequence[float],
    step: float = 1.0,
) -> list[EndError | None]:
    """Return the error of each end from a count, and at least the change from one more event."""
    low, high = support

    def ends(at: float) -> Floats:
        return _hull(pieces_of(at))

    with np.errstate(invalid="ignore"):
        shifts = difference(ends, count, step, (low, high)) * math.sqrt(variance)
        floors = ends(count + 1) - ends(count) if count < high else ends(count) - ends(count - 1)
    errors: list[EndError | None] = []
    for shift, floor in zip(shifts.tolist(), floors.tolist(), strict=True):
        larger = max(floor, shift, key=abs) if math.isfinite(shift) else floor
        details = EndError(
            error=abs(larger),
            components={"counts": abs(larger)},
            floor_applied=larger != shift,
            shifts={"count": larger},
        )
        errors.append(details if math.isfinite(larger) else None)
    return errors


def _linearised(function: Callable[[Floats], Floats], steps: Floats) -> Callable[[Floats], Floats]:
    """Return the plane through a function's values a step from 0, on the sides that have one."""
    slopes = []
    for step, axis in zip(steps.tolist(), np.eye(steps.size), strict=True):
        values = {move: function(move * axis) for move in (-step, 0.0, step)}
        usable = [move for move, value in values.items() if np.isfinite(value).all()]
        if len(usable) < 2:
            raise InputError("The function has no finite value on either side.")
        slopes.append(difference(values.__getitem__, 0.0, step, (usable[0], usable[-1])))
    return lambda moves: moves @ np.array(slopes)


def _hull(pieces: Pieces) -> Floats:
    return np.array([pieces[0][0], pieces[-1][1]] if pieces else [np.nan, np.nan])
