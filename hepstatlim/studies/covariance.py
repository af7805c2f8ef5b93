"""The covariance between limits that share inputs (Raja, eqs. 10 and 11)."""

from collections.abc import Sequence

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.results import EndError, UpperLimit


def covariance(limits: Sequence[UpperLimit | EndError]) -> Floats | None:
    """Return the matrix that sums the products of the limits' shifts over inputs of equal name.

    A limit without an error has NaN in its row and column. The result is None if no limit has an
    error, or if two limits give one count different values: their events may then overlap in a
    way that the names do not tell.
    """
    counts: dict[str, float] = {}
    columns: dict[str, int] = {}
    for limit in limits:
        for name, count in (limit.counts or {}).items():
            if counts.setdefault(name, count) != count:
                return None
        for name in limit.shifts or {}:
            columns.setdefault(name, len(columns))
    unknown = np.array([limit.shifts is None for limit in limits])
    if unknown.all():
        return None
    shifts = np.zeros((len(limits), len(columns)))
    for row, limit in zip(shifts, limits, strict=True):
        for name, shift in (limit.shifts or {}).items():
            row[columns[name]] = shift
    matrix = np.where(unknown[:, None] | unknown, np.nan, shifts @ shifts.T)
    matrix.flags.writeable = False
    return matrix


def difference_error(first: UpperLimit | EndError, second: UpperLimit | EndError) -> float | None:
    """Return sqrt(E11 + E22 - 2 E12), the error of a difference (Raja, eq. 11), if it is known."""
    matrix = covariance([first, second])
    if matrix is None or np.isnan(matrix).any():
        return None
    return float(np.sqrt(max(matrix[0, 0] + matrix[1, 1] - 2 * matrix[0, 1], 0.0)))
