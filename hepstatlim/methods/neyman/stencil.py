"""Interpolation of logarithms of probabilities, which may fall off a cliff far out in a tail."""

import numpy as np

from hepstatlim.model.arrays import Floats

POINTS = 6
_OVERSHOOT = 0.1  # how far a peak between two knots can lie above both


class Stencil:
    """Polynomials through the nearest knots. Unlike a spline's, their ringing stays at a cliff."""

    def __init__(self, knots: Floats, at: Floats) -> None:
        size = min(POINTS, knots.size)
        self._left = np.clip(np.searchsorted(knots, at, "right") - 1, 0, knots.size - 2)
        self._used = np.clip(self._left + 1 - size // 2, 0, knots.size - size) + np.c_[:size]
        nodes, own = knots[self._used], np.eye(size, dtype=bool)[..., None]
        gaps = np.where(own, 1.0, nodes[:, None] - nodes)
        self._weights = np.where(own, 1.0, (at - nodes) / gaps).prod(axis=1)

    def __call__(self, values: Floats) -> Floats:
        """Return the values at the points, from those at the knots along the last axis."""
        found = (values[..., self._used] * self._weights).sum(axis=-2)
        left, right = values[..., self._left], values[..., self._left + 1]
        low, high = np.minimum(left, right), np.maximum(left, right)
        return np.clip(found, low - _OVERSHOOT, high + _OVERSHOOT)
