"""Where a costly p-value crosses its level, by few evaluations and from the outside inwards.

The p-value of a count is a sawtooth in the signal strength, and so crosses several times. Each step
is shorter than the way in which its normal score could reach that of the level. Where the
uncertainties smear the teeth out, secant steps are enough.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache

from scipy.optimize import brentq
from scipy.special import ndtri, ndtri_exp

from hepstatlim.methods.method import Ends, Pieces
from hepstatlim.methods.profiled.one_bin import OneBin

# In standard deviations of the estimate.
_BEYOND, _CLEAR, _FINEST, _CAUTION = 0.7, 0.35, 0.03, 0.75
_SMOOTH, _SECANTS = 0.01, 7
_NEAREST, _FARTHEST = 1e-5, 1e6


class Search:
    """The signal strengths at which a test, given as ln p, accepts."""

    def __init__(
        self,
        fit: OneBin,
        log_p: Callable[[float], float],
        alpha: float,
        *,
        best: float | None = None,
        precision: float = 2e-5,
    ) -> None:
        self._sigma, self._precision, self._sensitive = fit.sigma, precision, fit.sensitive
        self._ripple = fit.ripple
        self._score = score = -float(ndtri(alpha / 2))
        self._margin = cache(lambda mu: score + ndtri_exp(max(log_p(mu), -1e3) - math.log(2)))
        self._best = max(fit.estimate, 0.0) if best is None else best
        self._unit = (self._score + 1) * math.sqrt(fit.at(0.0).mean + 1) / fit.unit_signal
        self._scale = min(self._sigma(self._best), self._best + self._sigma(0.0), 1e3 * self._unit)

    def upper(self, guess: float | None = None) -> float:
        """Return the highest accepted value: 0 if none is, and infinite if there is no end."""
        if self._sensitive and (found := self._smooth_crossing(1, guess)):
            return found
        if not self._sensitive or self._margin(start := self._outside(1, guess)) > 0:
            return math.inf
        return next(self._crossings(start, _NEAREST * min(self._scale, guess or math.inf)), 0.0)

    def ends(self) -> Ends:
        """Return the lowest and the highest accepted value of a test that accepts the best fit."""
        return next(self._edges(-1), self._best), next(self._edges(1), self._best)

    def pieces(self) -> Pieces:
        """Return the ranges that such a test accepts."""
        edges = sorted([*self._edges(-1), *self._edges(1)])
        return tuple(zip(edges[::2], edges[1::2], strict=True))

    def _edges(self, sign: int) -> Iterator[float]:
        """Yield the edges on one side of the best fit, the outermost first."""
        if sign > 0 and not self._sensitive:
            yield math.inf
            return
        if found := self._smooth_crossing(sign):
            yield found
            return
        if self._margin(start := self._outside(sign)) > 0:
            yield math.inf if sign > 0 else 0.0
        yield from self._crossings(start, self._best)

    def _smooth_crossing(self, sign: int, guess: float | None = None) -> float | None:
        """Return the one crossing on a side, unless there are teeth or the secant steps stray."""
        mu = guess or self._best + sign * self._score * self._scale
        if mu <= 0 or self._ripple(mu) > _SMOOTH:
            return None
        slope, last, sides = -sign / self._sigma(mu), math.inf, {}
        for _ in range(_SECANTS):
            margin, longest = self._margin(mu), max(abs(mu - self._best), self._scale)
            sides[bool(margin > 0)] = mu
            step = min(max(-margin / slope, -longest), longest)
            tolerance = self._tolerance(mu)
            if abs(step) < min(10 * tolerance, abs(last) / 10) and last < math.inf:
                return float(mu + step) if self._ripple(mu) <= _SMOOTH else None
            if len(sides) == 2 and abs(step) > abs(last) / 2:
                break
            if (following := mu + step) <= 0 or sign * (following - self._best) <= 0 or not step:
                return None
            slope, mu, last = (self._margin(following) - margin) / step, following, step
            if sign * slope >= 0:
                break
        if len(sides) < 2 or self._ripple(mu) > _SMOOTH:
            return None
        return float(brentq(self._margin, sides[True], sides[False], xtol=tolerance))

    def _tolerance(self, mu: float) -> float:
        return self._precision * min(mu, 3 * self._sigma(mu))

    def _outside(self, sign: int, guess: float | None = None) -> float:
        """Return a value beyond every accepted one, or else the end of the range."""
        mu, wanted = self._best, self._score + _BEYOND
        farthest = _FARTHEST * self._unit + 10 * self._best * (self._best < 1e6 * self._unit)
        if guess is None:
            ahead = max(mu + sign * wanted * self._scale / 2, 0.0)
            mu += sign * wanted * min(self._sigma(ahead), 3 * self._scale)
        else:
            mu = guess
        while 0 < mu < farthest and (margin := self._margin(mu)) > -_CLEAR:
            step = (min(margin, 3.0) + _BEYOND) * self._sigma(mu)
            mu += sign * min(max(step, 0.2 * abs(mu - self._best)), 4 * mu + self._scale)
        return max(mu, 0.0)

    def _crossings(self, start: float, stop: float) -> Iterator[float]:
        """Yield each change between acceptance and rejection on the way from start to stop."""
        mu, sign = start, math.copysign(1.0, stop - start)
        while sign * (stop - mu) > 0:
            step = max(_CAUTION * abs(self._margin(mu)), _FINEST) * self._sigma(mu)
            if self._margin(mu) > 2 * _BEYOND or self._margin(mu) > self._score - 1e-9:
                return  # no tooth is as deep as that
            step = min(step, 0.6 * max(abs(stop - mu), self._scale), 2 * mu + self._unit)
            following = stop if step >= abs(stop - mu) else mu + sign * step
            if (self._margin(mu) > 0) != (self._margin(following) > 0):
                tolerance = self._tolerance(max(mu, following))
                yield brentq(self._margin, mu, following, xtol=tolerance)
            mu = following
