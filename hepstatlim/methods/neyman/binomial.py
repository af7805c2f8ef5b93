"""Intervals for an efficiency, from k successes in n trials.

Brown, Cai and DasGupta, Statist. Sci. 16 (2001) 101, compare most of them.
"""

import math
from collections.abc import Callable
from typing import Any

from scipy.optimize import brentq
from scipy.special import betainc, betaincc, betainccinv, betaincinv, betaln, expit, ndtri

from hepstatlim.methods.method import Ends, Pieces
from hepstatlim.methods.neyman.runs import Runs

BINOMIAL_METHODS = (
    "clopper-pearson",
    "wilson",
    "agresti-coull",
    "mid-p",
    "jeffreys",
    "feldman-cousins",
)


def binomial_pieces(method: str, k: float, n: int, cl: float) -> Pieces:
    """Return the accepted efficiencies. Only Feldman-Cousins needs a whole k, or leaves gaps."""
    if method == "feldman-cousins":
        return _Binomial(int(k), n, cl).raw()
    low, high = _CENTRAL[method](k, n, (1 - cl) / 2)
    return ((max(float(low), 0.0), min(float(high), 1.0)),)


def clopper_pearson(k: float, n: float, tail: float) -> Ends:
    """Return the efficiencies that leave a probability beyond k successes, on either side."""
    return (
        float(betaincinv(k, n - k + 1, tail)) if k > 0 else 0.0,
        float(betainccinv(k + 1, n - k, tail)) if k < n else 1.0,
    )


def _jeffreys(k: float, n: int, tail: float) -> Ends:
    shape = k + 0.5, n - k + 0.5
    return float(betaincinv(*shape, tail)), float(betainccinv(*shape, tail))


def _wilson(k: float, n: int, tail: float) -> Ends:
    square = ndtri(tail) ** 2
    upper = (k + square / 2 + math.sqrt(square * (k * (n - k) / n + square / 4))) / (n + square)
    # The product of the two roots gives the lower without cancellation.
    return k * k / (n * (n + square) * upper), upper if k < n else 1.0


def _agresti_coull(k: float, n: int, tail: float) -> Ends:
    square = ndtri(tail) ** 2
    middle = (k + square / 2) / (n + square)
    half = math.sqrt(square * middle * (1 - middle) / (n + square))
    return middle - half, middle + half


def _mid_p(k: float, n: int, tail: float) -> Ends:
    """Count half of the observed outcome's probability in each tail."""

    def solved(side: Callable[..., Any]) -> float:
        def excess(p: float) -> float:
            return (side(k, n - k + 1, p) + side(k + 1, n - k, p)) / 2 - tail

        return float(brentq(excess, 1e-300, 1 - 1e-16, xtol=1e-300, rtol=1e-13, maxiter=2000))

    # An end is the bound itself where even half of a certain outcome exceeds the tail.
    reaches_one = betaincc(k + 1, n - k, 1 - 1e-16) / 2 >= tail or k == n
    reaches_zero = betainc(k, n - k + 1, 1e-300) / 2 >= tail or k == 0
    return 0.0 if reaches_zero else solved(betainc), 1.0 if reaches_one else solved(betaincc)


_CENTRAL: dict[str, Callable[[float, int, float], Ends]] = {
    "clopper-pearson": clopper_pearson,
    "wilson": _wilson,
    "agresti-coull": _agresti_coull,
    "mid-p": _mid_p,
    "jeffreys": _jeffreys,
}


class _Binomial(Runs):
    def __init__(self, k: int, n: int, cl: float) -> None:
        super().__init__(k, cl)
        self._n = n

    def raw(self) -> Pieces:
        k, n = self.count, self._n
        return self.pieces(k / n, (k, k), (0, n), (k, k))

    def entry(self, other: int) -> float:
        k, n = self.count, self._n
        if not 0 <= other <= n:
            return float(other > n)
        return float(expit(_mean_slope(k, other) - _mean_slope(n - k, n - other)))

    def outside(self, first: int, last: int, at: float) -> float:
        below = betaincc(first, self._n - first + 1, at) if first else 0.0
        return float(below + (betainc(last + 1, self._n - last, at) if last < self._n else 0.0))

    def turning(self, first: int, last: int) -> float:
        if first == 0 or last == self._n:
            return 0.0
        ratio = betaln(last + 1, self._n - last) - betaln(first, self._n - first + 1)
        return float(expit(ratio / (last + 1 - first)))


def _mean_slope(a: int, b: int) -> float:
    """Return (b ln b - a ln a) / (b - a) without cancellation."""
    low, high = sorted((a, b))
    return math.log(high) + (low * math.log1p((high - low) / low) / (high - low) if low else 0.0)
