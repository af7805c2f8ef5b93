"""Significances of a count in a signal region (on) against one in a control region (off)."""

import numpy as np
from scipy.special import betainc, gammaln, ndtri_exp, xlog1py, xlogy

from hepstatlim.model.arrays import Floats

_TERMS = 60


def li_ma(on: Floats, off: Floats, alpha: Floats) -> Floats:
    """Return the signed root of the profile likelihood ratio."""
    excess = (on - alpha * off) / (1 + alpha)
    mean_off = np.where(on + off > 0, on + off, 1.0) / (1 + alpha)
    return _signed_root(excess, alpha * mean_off, 1 / mean_off)


def asimov(signal: Floats, background: Floats, sigma: Floats) -> Floats:
    """Return `li_ma` at the expected counts, for the off region that measures b to that error."""
    alpha = sigma * (sigma / background)
    mean_on = background + signal * alpha / (1 + alpha)
    return _signed_root(signal / (1 + alpha), mean_on, alpha / mean_on)


def binomial(on: Floats, off: Floats, tau: Floats) -> Floats:
    """Return the Z of the binomial tail, taken from the smaller side."""
    high = _log_tail(on, off, tau)
    # Fewer than `on` in the signal region is more than `off` in the other.
    low = np.where(on > 0, _log_tail(off + 1, on - 1, 1 / tau), -np.inf)
    return np.where(high < low, -ndtri_exp(high), ndtri_exp(low))


def _signed_root(excess: Floats, mean_on: Floats, per_mean_off: Floats) -> Floats:
    """Return Z for counts that lie an excess above one mean and as far below the other."""
    on = _relative_deviance(excess / mean_on) / mean_on
    return excess * np.sqrt(on + _relative_deviance(-excess * per_mean_off) * per_mean_off)


def _relative_deviance(r: Floats) -> Floats:
    """Return the deviance of the count (1 + r) m about the mean m, over its limit m r^2."""
    small = abs(r) < 1e-2
    near, far = np.where(small, r, 0.0), np.where(small, 1.0, np.maximum(r, -1.0))
    series = sum(2 * (-near) ** k / ((k + 1) * (k + 2)) for k in range(8))
    return np.where(small, series, 2 * (xlog1py(1 + far, far) / far - 1) / far)


def _log_tail(on: Floats, off: Floats, tau: Floats) -> Floats:
    """Return ln P(K >= on) for K binomial in on + off trials of probability 1 / (1 + tau)."""
    tail = np.where(on > 0, betainc(on, off + 1, 1 / (1 + tau)), 1.0)
    result = np.log(np.maximum(tail, 1e-300))
    if (far := tail < 1e-250).any():  # the continued fraction of DLMF 8.17.22
        a, rest, tau = on[far], np.maximum(off[far], 0.0), tau[far]
        b, x, fraction = rest + 1, 1 / (1 + tau), np.ones(a.size)
        for m in range(_TERMS, -1, -1):
            even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
            odd = (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
            fraction = 1 - odd / (1 + even / fraction)
        choices = _stirling(a + rest) - _stirling(a) - _stirling(rest)
        log_pmf = choices - li_ma(a, rest, 1 / tau) ** 2 / 2
        result[far] = log_pmf + np.log(tau * x / fraction)
    return result


def _stirling(n: Floats) -> Floats:
    """Return ln n! - n ln n + n, by the series where the terms would cancel."""
    large = np.maximum(n, 1e3)
    series = np.log(2 * np.pi * large) / 2 + 1 / (12 * large)
    return np.where(n < 1e3, gammaln(n + 1) - xlogy(n, n) + n, series)
