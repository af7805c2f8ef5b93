"""Interpolation between masses. Nothing here extrapolates."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, PchipInterpolator, make_interp_spline

from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.checks import choice

INTERPOLATIONS = {
    "spline": "not-a-knot cubic spline of the logarithm",
    "pchip": "monotone cubic (PCHIP) of the logarithm",
    "log-linear": "straight lines of the logarithm",
    "linear": "straight lines",
}
DEFAULT = "log"
"""The spline, unless the scan finds a reason for PCHIP."""

MASS_SCALES = ("linear", "log")

_LARGEST_LOGARITHM = 700  # a spline may swing beyond what a float can hold
_ON_LOGARITHMS: dict[str, Callable[[Floats, Floats], Callable[[Floats], Any]]] = {
    "spline": CubicSpline,
    "pchip": PchipInterpolator,
    "log-linear": lambda masses, logs: make_interp_spline(masses, logs, k=1),
}


def checked_interpolation(name: str | None, what: str = "interpolation") -> str:
    """Return the interpolation that a user's word stands for."""
    return DEFAULT if name is None else choice(name, [DEFAULT, *INTERPOLATIONS], what)


def in_equal_ratios(values: Floats) -> bool:
    """Whether rising values span a wide range, more evenly in their logarithm than as they are."""

    def widest_gap(places: Floats) -> float:
        return float(np.diff(places).max() / np.ptp(places))

    return _is_wide(values) and widest_gap(np.log(values)) < widest_gap(values)


def mass_scale(masses: ArrayLike) -> str:
    """Return "log" if a curve through rising masses belongs in their logarithm, or else "linear".

    >>> [mass_scale(m) for m in ([1e-9, 1e-8, 1e-7], [0, 1, 10, 100], [1, 100, 200, 300])]
    ['log', 'log', 'linear']
    """

    def roughness(places: Floats) -> float:  # a spline swings where a long gap follows a short one
        return float(np.square(np.diff(np.log(np.diff(places)))).sum())

    masses = np.asarray(masses, float)
    masses = masses[masses != 0]
    if not (_is_wide(masses) and np.diff(np.log(masses)).all()):
        return "linear"
    smoother = 2 * roughness(np.log(masses)) < roughness(masses)
    return "log" if smoother or in_equal_ratios(masses) else "linear"


def _is_wide(values: Floats) -> bool:
    """Whether three or more values span over a factor 30, or 10 in steps of over a factor 2."""
    if len(values) < 3 or values[0] <= 0:
        return False
    span = float(values[-1]) / float(values[0])
    return span > 30 or (span >= 10 and span ** (1 / (len(values) - 1)) > 2)


def spaced(first: float, last: float, count: int, scale: str) -> Floats:
    """Return masses in equal steps on a scale, with both ends."""
    return (np.geomspace if scale == "log" and first > 0 else np.linspace)(first, last, count)


def runs(mask: Flags) -> list[slice]:
    """Return the unbroken stretches in which a mask is true.

    >>> runs(np.array([True, True, False, True]))
    [slice(0, 2, None), slice(3, 4, None)]
    """
    steps = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in steps.reshape(-1, 2).tolist()]


class Curve:
    """A function through points. It is NaN outside them, and beside a point that is NaN.

    Unless ``scale`` is given, the spacing of the masses decides whether it takes their logarithm.
    """

    def __init__(
        self, masses: ArrayLike, values: ArrayLike, interpolation: str, scale: str | None = None
    ):
        self.masses, self.values = np.array(masses, float), np.array(values, float)
        log = (scale or mass_scale(self.masses)) == "log"
        self._place: Callable[[Floats], Floats] = np.log if log else np.asarray
        self._pieces = []
        for run in runs((self.values > 0) & ((self.masses > 0) | (not log))):
            if interpolation != "linear" and len(knots := self.masses[run]) > 1:
                through = self._place(knots), np.log(self.values[run])
                self._pieces.append((knots[0], knots[-1], _ON_LOGARITHMS[interpolation](*through)))

    def __call__(self, masses: ArrayLike) -> Floats:
        """Return the value at each mass."""
        at = np.atleast_1d(np.asarray(masses, float))
        # Straight lines remain beside a value or a mass of 0, which has no logarithm.
        values: Floats = np.interp(at, self.masses, self.values, left=np.nan, right=np.nan)
        between = ~np.isin(at, self.masses)
        for first, last, logarithm in self._pieces:
            inside = between & (first < at) & (at < last)
            values[inside] = np.exp(logarithm(self._place(at[inside])).clip(max=_LARGEST_LOGARITHM))
        return values
