"""Deviances, -2 ln(L / L_saturated), each returned with its slope and curvature in the mean.

The functions are scalar and plain: the exact sums call them as they are, and numba compiles them.
"""

import math

GAUSSIAN, POISSON, BINOMIAL = range(3)

# Below this fraction of the count the Poisson term follows its tangent. It then stays finite, and
# leads a minimiser that has stepped to a negative yield back out.
SMALLEST_MEAN = 1e-14


def poisson_deviance(count: float, mean: float) -> tuple[float, float, float]:
    """Return 2 (mean - n + n ln(n / mean)), accurate however large the count n is."""
    if count <= 0.0:
        return 2.0 * mean, 2.0, 0.0
    ratio = mean / count
    if ratio < SMALLEST_MEAN:
        half = ratio - math.log(SMALLEST_MEAN) - ratio / SMALLEST_MEAN
        return 2.0 * count * half, 2.0 - 2.0 / SMALLEST_MEAN, 0.0
    excess = (mean - count) / count
    logarithm = math.log1p(excess) if ratio > 0.5 else math.log(ratio)
    return 2.0 * count * (excess - logarithm), 2.0 * excess / ratio, 2.0 / (ratio * mean)


def constraint_deviance(kind: int, centre: float, value: float) -> tuple[float, float, float]:
    """Return the deviance of a constraint of unit weight that peaks at ``centre``."""
    if kind == GAUSSIAN:
        return (value - centre) ** 2, 2.0 * (value - centre), 2.0
    deviance, slope, curvature = poisson_deviance(centre, value)
    if kind == BINOMIAL:
        failing = poisson_deviance(1.0 - centre, 1.0 - value)
        return deviance + failing[0], slope - failing[1], curvature + failing[2]
    return deviance, slope, curvature
