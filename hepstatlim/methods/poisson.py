"""Logarithms of Poisson probabilities, accurate far into the tails and for counts not whole."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc, gammaincc, gammaln, xlogy

Floats = NDArray[np.float64]

_TERMS = 80


def log_pmf(count: float | Floats, mean: Floats) -> Floats:
    """Return ln P(N = count | mean)."""
    return xlogy(count, mean) - mean - gammaln(count + 1)


def log_at_most(count: float, mean: Floats) -> Floats:
    """Return ln P(N <= count | mean), which is the incomplete gamma function Q(count + 1, mean)."""
    tail = gammaincc(count + 1, mean)
    result = np.log(np.maximum(tail, 1e-300))
    if (far := tail < 1e-250).any():  # Legendre's continued fraction, DLMF 8.9.2 contracted
        x, rest = mean[far], np.zeros(far.sum())
        for k in range(_TERMS // 4, 0, -1):
            rest = k * (count + 1 - k) / (x - count + 2 * k + rest)
        result[far] = log_pmf(count, x) + np.log(x / (x - count + rest))
    return result


def log_at_least(count: float, mean: Floats) -> Floats:
    """Return ln P(N >= count | mean), which is the incomplete gamma function P(count, mean)."""
    if count == 0:
        return np.zeros_like(mean)
    tail = gammainc(count, mean)
    result = np.log(np.maximum(tail, 1e-300))
    # SciPy's series stops short for large counts beyond 4.5 sigma.
    if (far := tail < (1e-4 if count > 1e4 else 1e-250)).any():  # DLMF 8.9.1
        x, rest = mean[far], np.zeros(far.sum())
        for k in range(_TERMS, 0, -1):
            rest = (count + k - 1) * x / (count + 2 * k - 1 + k * x / (count + 2 * k - rest))
        result[far] = log_pmf(count, x) - np.log1p(-rest / count)
    return result
