"""Interpolation between masses. Nothing here extrapolates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import CubicSpline, PchipInterpolator, make_interp_spline

from hepstatlim.model.checks import choice

Array = NDArray[np.float64]

INTERPOLATIONS = {
    "spline": "not-a-knot cubic spline of the logarithm",
    "pchip": "monotone cubic (PCHIP) of the logarithm",
    "log-linear": "straight lines of the logarithm",
    "linear": "straight lines",
}
DEFAULT = "log"
"""The spline, unless the scan finds a reason for PCHIP."""

_ON_LOGARITHMS: dict[str, Callable[[Array, Array], Callable[[Array], Any]]] = {
    "spline": CubicSpline,
    "pchip": PchipInterpolator,
    "log-linear": lambda masses, logs: make_interp_spline(masses, logs, k=1),
}


def checked_interpolation(name: str | None, what: str = "interpolation") -> str:
    """Return the interpolation that a user's word stands for."""
    return DEFAULT if name is None else choice(name, [DEFAULT, *INTERPOLATIONS], what)


def runs(mask: NDArray[np.bool_]) -> list[slice]:
    """Return the unbroken stretches in which a mask is true.

    >>> runs(np.array([True, True, False, True]))
    [slice(0, 2, None), slice(3, 4, None)]
    """
    steps = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in steps.reshape(-1, 2).tolist()]


class Curve:
    """A function through points. It is NaN outside them, and beside a point that is NaN."""

    def __init__(self, masses: ArrayLike, values: ArrayLike, interpolation: str):
        self.masses, self.values = np.array(masses, float), np.array(values, float)
        self._pieces = [
            (knots[0], knots[-1], _ON_LOGARITHMS[interpolation](knots, np.log(self.values[run])))
            for run in runs(self.values > 0)
            if interpolation != "linear" and len(knots := self.masses[run]) > 1
        ]

    def __call__(self, masses: ArrayLike) -> Array:
        """Return the value at each mass."""
        at = np.atleast_1d(np.asarray(masses, float))
        # Straight lines remain beside a value of 0, which has no logarithm.
        values: Array = np.interp(at, self.masses, self.values, left=np.nan, right=np.nan)
        between = ~np.isin(at, self.masses)
        for first, last, logarithm in self._pieces:
            inside = between & (first < at) & (at < last)
            values[inside] = np.exp(logarithm(at[inside]))
        return values
