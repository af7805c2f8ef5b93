"""The special cases of Feldman and Cousins, Phys. Rev. D 57 (1998) 3873."""

import math
from bisect import bisect_left

import numpy as np
from scipy.optimize import brentq
from scipy.special.cython_special import gammainc, gammaincc, ndtr, ndtri

from hepstatlim.methods.method import Ends, Pieces
from hepstatlim.methods.neyman.runs import Runs
from hepstatlim.methods.poisson import log_at_least

_NO_END = 2**62


def poisson_pieces(count: int, background: float, cl: float, *, monotone: bool) -> Pieces:
    """Return the accepted signal means for a known background.

    With ``monotone`` they are the published interval: gaps are filled, and the upper end is the
    largest for this or any higher background.

    >>> [round(end, 2) for end in poisson_pieces(0, 2.0, 0.9, monotone=True)[0]]
    [0.0, 1.27]
    """
    construction = _Poisson(count, background, cl)
    pieces = construction.raw()
    if not monotone:
        return pieces
    return ((pieces[0][0], max(pieces[-1][1], construction.next_peak(pieces[-1][1]))),)


def gaussian_ends(x: float, cl: float) -> Ends:
    """Return the interval for x ~ N(mu, 1) with mu >= 0 (their section IV B).

    >>> [round(end, 2) for end in gaussian_ends(1.5, 0.9)]
    [0.22, 3.14]
    """
    alpha = 1 - cl
    score, best = -ndtri(alpha / 2), max(x, 0.0)

    def excess(mu: float) -> float:
        deviance = (x - mu) ** 2 if x >= 0 else mu * (mu - 2 * x)
        root = math.sqrt(deviance)
        below = root if root <= mu else (mu + deviance / mu) / 2 if mu else math.inf
        return ndtr(-root) + ndtr(-below) - alpha

    def end(low: float, high: float) -> float:
        return float(brentq(excess, low, high, xtol=1e-300, rtol=1e-12, maxiter=2000))

    if x >= 2 * score:  # the bound plays no part
        return x - score, x + score
    lower = end(0.0, best) if x > 0 > excess(0.0) else 0.0
    if x >= 0:
        return lower, x + score
    tiny = 1e-12 / (1 - x)
    return 0.0, end(tiny, 1.01 * score) if excess(tiny) > 0 else 0.0


class _Poisson(Runs):
    def __init__(self, count: int, background: float, cl: float) -> None:
        super().__init__(count, cl)
        self._background, self._fitted = background, max(count, background)

    def raw(self) -> Pieces:
        count, fitted = self.count, self._fitted
        score = -ndtri(self.alpha / 2)
        reach = score * math.sqrt(fitted) * (2 if count >= self._background else 1) + score**2
        nearest = count, max(count, math.floor(self._background))
        farthest = 0 if count > self._background else count, _NO_END
        guesses = count - reach + 2 * score**2 / 3, fitted + reach
        return self.pieces(fitted - self._background, nearest, farthest, guesses)

    def entry(self, other: int) -> float:
        count, background, fitted = self.count, self._background, self._fitted
        if other < 0 or (other < count <= background):
            return 0.0
        if fitted < 1e-30:
            return other / math.e
        rise = max(other, background) - fitted
        gain = other * math.log1p(rise / fitted) - rise if other else -rise
        return max(fitted * math.expm1(gain / (other - count)) + (fitted - background), 0.0)

    def outside(self, first: int, last: int, at: float) -> float:
        mean = at + self._background
        above = gammainc(last + 1.0, mean)
        if above < 1e-5 and last > 1e5 and above > 1e-9 * self.alpha:  # SciPy stops short here
            above = math.exp(log_at_least(last + 1.0, np.array([mean]))[0])
        return above + gammaincc(float(first), mean) if first else above

    def turning(self, first: int, last: int) -> float:
        if not first:
            return 0.0
        log_mean = (math.lgamma(last + 1) - math.lgamma(first)) / (last + 1 - first)
        return math.exp(log_mean) - self._background

    def next_peak(self, upper: float) -> float:
        """Return the upper end just after its next jump as the background grows.

        It falls between jumps, and each peak is lower than the last. A jump comes when the end of
        some run's segment reaches the mean at which the probability outside that run rises through
        1 - cl. That mean does not depend on the background.
        """
        count, background, fitted = self.count, self._background, self._fitted
        # Find the run whose segment holds the upper end.
        low, high = max(count, math.floor(background)), math.ceil(math.e * (fitted + upper)) + 1
        last = bisect_left(range(high), upper, low + 1, key=self.entry) - 1
        other = last if self.excess(self.entry(last + 1), last) <= 0 else last + 1
        start = max(self.entry(other + 1), self.turning(count + 1, other))
        if self.excess(start, other) > 0:
            return 0.0
        top = other + 1 - background
        while self.excess(top, other) <= 0:
            top += math.sqrt(other)
        mean = self.root(other, start, top) + background
        if mean >= other + 1:  # at a level below one half the segment never gets there
            return 0.0

        def short(raised: float) -> float:
            return _Poisson(count, raised, 0.5).entry(other + 1) + raised - mean

        if short(fitted) >= 0:
            return 0.0
        return mean - float(brentq(short, fitted, other + 1, xtol=1e-12))
