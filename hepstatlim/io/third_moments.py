"""A background with a skew: a + b t + c t^2 in each bin, for correlated unit Gaussians t.

See Buckley et al., JHEP 04 (2019) 064, arXiv:1809.05548.
"""

from typing import NamedTuple

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError


class Quadratic(NamedTuple):
    """The coefficients of each bin, and the correlations of the bins' Gaussians."""

    a: Floats
    b: Floats
    c: Floats
    correlation: Floats


def quadratic(mean: Floats, covariance: Floats, third: Floats) -> Quadratic:
    """Return the quadratic with these moments: a + c, b^2 + 2 c^2 and 6 b^2 c + 8 c^3."""
    if abs(covariance).max() > 1e100:
        raise InputError("covariance is over 1e100. Give it in events squared.")
    variance = np.diag(covariance)
    most = (2 * variance) ** 1.5  # at b = 0
    for index in np.flatnonzero((abs(third) >= most) & (third != 0)):
        raise InputError(
            f"third_moment[{index}] is {third[index]:g}, but with that bin's variance its size "
            f"must be below {most[index]:.4g}. Give the third central moment, in events cubed."
        )
    # The root of the cubic 6 variance c - 4 c^3 = third that is 0 for no skew.
    c = np.sqrt(2 * variance) * np.sin(np.arcsin(third / np.where(most > 0, most, 1)) / 3)
    b = np.sqrt(variance - 2 * c**2)
    linear = np.outer(b, b)
    # covariance = linear rho + 2 c c rho^2, solved in the form that also holds for c = 0.
    square = linear**2 + 8 * np.outer(c, c) * covariance
    for row, column in np.argwhere(square < 0).tolist():
        raise InputError(
            f"No quadratic has covariance[{row}][{column}] beside those bins' third moments. "
            "Check them, or leave third_moment out."
        )
    below = linear + np.sqrt(square)
    return Quadratic(mean - c, b, c, 2 * covariance / np.where(below > 0, below, 1))
