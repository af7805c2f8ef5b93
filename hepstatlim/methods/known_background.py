"""Upper limits of counts on known backgrounds, for many at once, in signal events.

They solve the equation of `OneCount` on the same Poisson tails, and have the same linear error.
"""

import math

import numpy as np
from scipy.special import ndtri_exp

from hepstatlim.methods.one_count import STEP
from hepstatlim.methods.poisson import log_at_most, log_pmf
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError

_BLOCK = 16_384  # limits whose arrays stay in the processor's cache
_CONVERGED = 3e-4  # a step of this relative size leaves an error of about its cube
_DEEP = -12.0  # the logarithm of a tail beyond which the normal approximation is no good start


def limits_and_errors(counts: Floats, backgrounds: Floats, alpha: float, *, ratio: bool) -> Floats:
    """Return a row of limits and one of errors, by CLs with ``ratio`` and else by CLs+b.

    Both are 0 where every signal is excluded.
    """
    found = np.empty((2, counts.size))
    for first in range(0, counts.size, _BLOCK):
        block = slice(first, first + _BLOCK)
        found[:, block] = _with_errors(counts[block], backgrounds[block], alpha, ratio)
    return found


def _with_errors(n: Floats, b: Floats, alpha: float, ratio: bool) -> tuple[Floats, Floats]:
    limit, rate = _limits(n, b, alpha, ratio)
    variance = np.maximum(n, b)
    step = STEP * np.sqrt(variance + 1)
    above, below = n + step, np.where(n < step, n, n - step)
    change = log_at_most(above, b + limit) - log_at_most(below, b + limit)
    if ratio:
        change -= log_at_most(above, b) - log_at_most(below, b)
    error = abs(change) / (above - below) / rate * np.sqrt(variance)
    few = variance < 1.5**2  # one more event may move the limit by more than that
    error[few] = np.maximum(error[few], _limits(n[few] + 1, b[few], alpha, ratio)[0] - limit[few])
    return limit, error * (limit > 0)


def _limits(n: Floats, b: Floats, alpha: float, ratio: bool) -> tuple[Floats, Floats]:
    """Return the limits, by Halley's steps, and how fast ln P(N <= n) falls with the signal."""
    null = log_at_most(n, b)
    target = math.log(alpha) + null * ratio
    limit, rates = _first_guess(n, b, null, target), np.ones(n.size)
    live = np.flatnonzero(target < null)
    limit[target >= null] = 0.0
    for _ in range(100):
        count, signal = n[live], limit[live]
        mean = b[live] + signal
        log_tail = log_at_most(count, mean)
        rate = np.maximum(np.exp(log_pmf(count, mean) - log_tail), 1e-300)
        bend = rate + count / mean - 1  # the slope of its logarithm
        step = (log_tail - target[live]) / rate
        step = np.clip(step / np.clip(1 + step * bend / 2, 0.5, None), -0.9 * signal, mean + 10)
        limit[live], rates[live] = signal + step, rate * np.exp(np.clip(step * bend, -1, 1))
        rounding = 1e-14 * mean / rate
        live = live[abs(step) > _CONVERGED * np.minimum(signal, np.sqrt(mean)) + rounding]
        if not live.size:
            return limit, rates
    raise FitError("The search for the limits did not converge.")


def _first_guess(n: Floats, b: Floats, null: Floats, target: Floats) -> Floats:
    """Return the quantile of Wilson and Hilferty, or the tangent's crossing in a deep deficit."""
    ninth = 1 / (9 * (n + 1))
    signal = (n + 1) * (1 - ninth - ndtri_exp(target) * np.sqrt(ninth)) ** 3 - b
    tangent = np.flatnonzero(((null < _DEEP) | (signal <= 0)) & (b > 0))
    rate = np.exp(log_pmf(n[tangent], b[tangent]) - null[tangent])
    signal[tangent] = (null - target)[tangent] / np.maximum(rate, 1e-300)
    return np.maximum(signal, 1e-12)
