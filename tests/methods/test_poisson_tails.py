import mpmath
import numpy as np
import pytest

from hepstatlim.methods.poisson import log_at_least, log_at_most

CASES = [
    (0, 3.0),
    (0, 1e6),
    (3, 7.75),
    (2.5, 0.01),
    (5, 2000.0),
    (400, 20.0),
    (400, 1e-3),
    (1000, 2600.0),
    *((10**4, 10**4 + z * 100.0) for z in (-40, -6, 6, 45)),
    *((10**6, 10**6 + z * 1e3) for z in (-40, -6, -4, 0, 4, 6, 40)),
]


def log_sum(count, mean, step):
    """Sum the probabilities outward from a count, by the ratio of neighbouring terms."""
    first = count * mpmath.log(mean) - mean - mpmath.loggamma(count + 1)
    k = count + step * np.arange(1, 30000 if step > 0 else min(count, 30000) + 1)
    ratios = np.log(mean / k) if step > 0 else np.log((k + 1) / mean)
    return float(first + np.logaddexp.reduce([0.0, *np.cumsum(ratios)]))


@pytest.mark.parametrize(("count", "mean"), CASES)
def test_tails_match_a_direct_sum(count, mean):
    with mpmath.workdps(40):
        at_least = log_sum(count, mean, +1) if count else 0.0
        if count % 1:
            at_most = float(mpmath.log(mpmath.gammainc(count + 1, mean, regularized=True)))
        else:
            at_most = log_sum(count, mean, -1) if mean > count - 1e4 else 0.0
    if mean > count + 1e4:
        at_least = 0.0  # the sum is too short to pass the mode, and the rest is negligible
    assert log_at_most(count, np.array([mean]))[0] == pytest.approx(at_most, rel=1e-9, abs=1e-8)
    assert log_at_least(count, np.array([mean]))[0] == pytest.approx(at_least, rel=1e-9, abs=1e-8)


def test_a_mean_of_zero_gives_no_event():
    assert log_at_most(2, np.zeros(1)) == 0
    assert log_at_least(2, np.zeros(1)) == -np.inf
