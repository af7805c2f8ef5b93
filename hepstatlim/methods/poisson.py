"""Logarithms of Poisson probabilities, accurate far into the tails and for counts not whole."""

import numpy as np
from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv, gammaln, ndtr, xlogy

from hepstatlim.model.arrays import Flags, Floats

_TERMS = 80
_LONG_SERIES = 1e5  # for larger counts SciPy's series stops short, beyond 4.5 sigma


def log_pmf(count: float | Floats, mean: Floats) -> Floats:
    """Return ln P(N = count | mean)."""
    return xlogy(count, mean) - mean - gammaln(count + 1)


def log_at_most(count: float | Floats, mean: Floats) -> Floats:
    """Return ln P(N <= count | mean), which is the incomplete gamma function Q(count + 1, mean)."""
    tail = gammaincc(count + 1, mean)
    result = np.log(np.maximum(tail, 1e-300))
    if (far := tail < 1e-250).any():  # Legendre's continued fraction, DLMF 8.9.2 contracted
        (n, x), rest = _picked(far, count, mean), np.zeros(far.sum())
        for k in range(_TERMS // 4, 0, -1):
            rest = k * (n + 1 - k) / (x - n + 2 * k + rest)
        result[far] = log_pmf(n, x) + np.log(x / (x - n + rest))
    return result


def log_at_least(count: float | Floats, mean: Floats) -> Floats:
    """Return ln P(N >= count | mean), which is the incomplete gamma function P(count, mean)."""
    tail = np.where(count, gammainc(count, mean), 1.0)
    result = np.log(np.maximum(tail, 1e-300))
    if (far := tail < np.where(count > _LONG_SERIES, 1e-5, 1e-250)).any():  # DLMF 8.9.1
        (n, x), rest = _picked(far, count, mean), np.zeros(far.sum())
        for k in range(_TERMS, 0, -1):
            rest = (n + k - 1) * x / (n + 2 * k - 1 + k * x / (n + 2 * k - rest))
        result[far] = log_pmf(n, x) - np.log1p(-rest / n)
    return result


def central_means(count: float, tail: float) -> tuple[float, float]:
    """Return the means that leave a probability beyond a count, on either side (Garwood)."""
    return float(gammaincinv(count, tail)) if count else 0.0, float(gammainccinv(count + 1, tail))


def error_bars(counts: Floats) -> tuple[Floats, Floats]:
    """Return how far the central 68% interval reaches below each count, and above it."""
    lower, upper = np.transpose([central_means(count, ndtr(-1)) for count in counts])
    return counts - lower, upper - counts


def _picked(where: Flags, *arrays: float | Floats) -> list[Floats]:
    return [np.broadcast_to(array, where.shape)[where] for array in arrays]
