"""The asymptotic tails of q-tilde (Cowan, Cranmer, Gross and Vitells, arXiv:1007.1727, sec. 3.7).

q is the statistic on the data, and q_asimov the same on the background-only Asimov set.
"""

import math

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

_TINY = 1e-30


def log_tails(q: float, q_asimov: float) -> tuple[float, float]:
    """Return ln CLs+b and ln CLb. A negative q stands for a best fit above the tested value."""
    separation = math.sqrt(max(q_asimov, _TINY))
    if q > q_asimov:
        # The floor keeps the ratio of the tails precise.
        separation = max(separation, 1e-4 * min(q, 1.0))
        pull = (q + separation**2) / (2 * separation)
    else:
        pull = math.copysign(math.sqrt(abs(q)), q)
    return float(log_ndtr(-pull)), float(log_ndtr(separation - pull))


def exclusion(q: float, q_asimov: float, alpha: float, *, ratio: bool) -> float:
    """Return a measure that rises through 0 at the limit, nearly in proportion to the signal.

    With ``ratio`` the limit is that of CLs, and else that of CLs+b.
    """
    signal, background = log_tails(q, q_asimov)
    if ratio:
        return float(ndtri(alpha / 2) - ndtri_exp(min(signal - background, 0.0) - math.log(2)))
    return float(ndtri(alpha) - ndtri_exp(signal))


def expected_separation(quantile: float, alpha: float, *, ratio: bool) -> float:
    """Return sqrt(q_asimov) at the limit that is this quantile under background only."""
    return float(ndtri(quantile) - ndtri(alpha * quantile if ratio else alpha))


def expected_cls(quantile: float, q_asimov: float) -> float:
    """Return this quantile of CLs under background only."""
    return float(ndtr(ndtri(quantile) - math.sqrt(max(q_asimov, 0.0))) / quantile)


def unified_exclusion(q: float, q_asimov: float, alpha: float) -> float:
    """Return a measure for the two-sided t-tilde, with q signed, that is 0 at an interval's end.

    It rises with the signal at either end (section 3.4 of the paper).
    """
    t, separation = abs(q), math.sqrt(max(q_asimov, _TINY))
    far = math.sqrt(t) if t <= q_asimov else (t + separation**2) / (2 * separation)
    log_p = float(np.logaddexp(log_ndtr(-math.sqrt(t)), log_ndtr(-far)))
    return math.copysign(1.0, q) * float(ndtri(alpha / 2) - ndtri_exp(log_p - math.log(2)))
