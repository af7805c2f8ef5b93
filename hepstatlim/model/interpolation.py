"""How a yield follows a parameter. Each scalar function returns a value, a slope and a curvature.

The exact sums call these functions as they are, and numba compiles them.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from hepstatlim.model.arrays import Floats

# Factors: a line, HistFactory's codes 1 and 4, and Combine's asymmetric log-normal.
LINEAR, EXPONENTIAL, POLYNOMIAL, BLENDED = range(4)
NORM_KINDS = {"exponential": EXPONENTIAL, "polynomial": POLYNOMIAL, "blended": BLENDED}
BLEND_STEEPNESS = 2.0  # the blend meets the two exponentials at half a standard deviation
COEFFICIENTS = 8

# Shifts of a template: codes 0, 2 and 4p.
KINKED, QUADRATIC, SMOOTH = range(3)
SHAPE_KINDS = {"linear": KINKED, "quadratic": QUADRATIC, "smooth": SMOOTH}

# What becomes of a template once its shifts are summed. `modifiers.Form` describes each.
PLAIN, FLOORED, RESCALED, LOGARITHMIC = range(4)
FORMS = {"plain": PLAIN, "floored": FLOORED, "rescaled": RESCALED, "logarithmic": LOGARITHMIC}

# A kink is rounded over this many standard deviations, so that a minimum on it has a Hessian.
KINK_WIDTH = 1e-8

# Maps value - 1, slope and curvature at a = +1, then at a = -1, to the coefficients of a to a^6.
_MATCH_AT_ONE = np.linalg.inv(
    [
        [math.perm(power, order) * side ** (power - order) for power in range(1, 7)]
        for side in (1.0, -1.0)
        for order in range(3)
    ]
)


def even_part(kind: int, a: float) -> tuple[float, float, float]:
    """Return g(a) of the shift ``odd * a + even * g(a)``, with g(0) = 0 and g(1) = g(-1) = 1."""
    sign = 1.0 if a > 0.0 else -1.0
    if kind == QUADRATIC:
        return (a * a, 2.0 * a, 2.0) if abs(a) <= 1.0 else (2.0 * abs(a) - 1.0, 2.0 * sign, 0.0)
    if kind == KINKED and abs(a) < KINK_WIDTH:
        return (a * a / KINK_WIDTH + KINK_WIDTH) / 2.0, a / KINK_WIDTH, 1.0 / KINK_WIDTH
    if kind == KINKED or abs(a) >= 1.0:
        return abs(a), sign, 0.0
    square = a * a
    return (
        square * (15.0 + square * (3.0 * square - 10.0)) / 8.0,
        a * (30.0 + square * (18.0 * square - 40.0)) / 8.0,
        (30.0 + square * (90.0 * square - 120.0)) / 8.0,
    )


def steep_even_part(kind: int, steepness: float, a: float) -> tuple[float, float, float]:
    """Return an `even_part` that is straight from 1 / steepness on."""
    value, slope, curvature = even_part(kind, steepness * a)
    return value / steepness, slope, curvature * steepness


def template_floor(form: int, area: float) -> float:
    """Return the least content of a bin: 1e-9 of the template, or of one event if less."""
    return 1e-9 * (min(abs(area), 1.0) if form == FLOORED else area)


def factor(kind: int, table: Floats, row: int, a: float) -> tuple[float, float, float]:
    """Return the factor whose coefficients stand in one row of a table.

    A linear row holds offset and slope. The others come from `norm_coefficients`.
    """
    if kind == LINEAR:
        return table[row, 0] + table[row, 1] * a, table[row, 1], 0.0
    if kind == POLYNOMIAL and abs(a) < 1.0:
        value, slope, half_curvature = table[row, 7], 0.0, 0.0
        for column in range(6, 0, -1):
            half_curvature = half_curvature * a + slope
            slope = slope * a + value
            value = value * a + (table[row, column] if column > 1 else 1.0)
        return value, slope, 2.0 * half_curvature
    exponent, rate, bend = log_factor(table, row, a, log_even_part(kind, a))
    value = math.exp(exponent)
    return value, value * rate, value * bend


def log_even_part(kind: int, a: float) -> tuple[float, float, float]:
    """Return the `even_part` of the logarithm of a factor that is exponential at this value."""
    return steep_even_part(SMOOTH, BLEND_STEEPNESS, a) if kind == BLENDED else even_part(KINKED, a)


def log_factor(
    table: Floats, row: int, a: float, even: tuple[float, float, float]
) -> tuple[float, float, float]:
    """Return ln f, f' / f and f'' / f of an exponential factor, given its `log_even_part`."""
    rate = table[row, 0] + table[row, 1] * even[1]
    return table[row, 0] * a + table[row, 1] * even[0], rate, rate * rate + table[row, 1] * even[2]


def norm_coefficients(down: ArrayLike, up: ArrayLike) -> Floats:
    """Return a row per pair of factors: the odd and even part of ln f, and the polynomial."""
    high, low = np.asarray(up, dtype=float), np.asarray(down, dtype=float)
    rise, fall = np.log(high), np.log(low)
    at_one = np.array([high - 1, high * rise, high * rise**2, low - 1, -low * fall, low * fall**2])
    even = np.where(abs(rise + fall) < 1e-14, 0.0, (rise + fall) / 2)  # a log-normal has no kink
    return np.column_stack(
        [(rise - fall) / 2, even, *np.einsum("ij,jk->ik", _MATCH_AT_ONE, at_one)]
    )
