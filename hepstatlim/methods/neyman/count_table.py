"""The distribution of one count near some signal strength, whatever its size.

Large counts are grouped in cells, and their log probability is interpolated between a few of them.
"""

import math
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from numpy.polynomial.polynomial import polyfit, polyval
from scipy.special import logsumexp, ndtri

from hepstatlim.methods.neyman.orderings import NEVER, Outcomes
from hepstatlim.methods.neyman.peaks import peaks
from hepstatlim.methods.neyman.spread import Spread, depth_for
from hepstatlim.methods.neyman.stencil import POINTS, Stencil
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.binned import Model

LogPmf = Callable[[float, Floats], Floats]
"""ln P(count | mu) for one mu and an array of whole counts."""

_STEP = 0.3  # standard deviations between two knots, and between two strengths
_CELLS_PER_KNOT = 16
_MOST_EXACT = 30_000
_MOST_GAIN = 0.15  # of a log probability's peak over the nearest strengths
_WIDE = 30.0  # events
_ROUGH = 2e-4  # how far a log probability may be from a polynomial in mu, and be interpolated


class CountTable:
    """The outcomes of a model's count, for signal strengths from `lowest` to `highest`."""

    def __init__(self, model: Model, log_pmf: LogPmf, around: float, cl: float) -> None:
        self._log_pmf, self._spread = log_pmf, Spread(model)
        count, score = float(model.counts[0]), -float(ndtri((1 - cl) / 2))
        self.lowest = self.highest = around
        for _ in range(math.ceil(score + 3)):
            self.lowest = max(self.lowest - self._scale(self.lowest), 0.0)
            self.highest += self._scale(self.highest)
        deep = Spread(model, depth_for(cl))
        first, last = int(deep.reach(self.lowest, -1)), math.ceil(deep.reach(self.highest, 1))
        self._bulk = first, last
        exact = not model.nuisances and last - first < _MOST_EXACT
        self._costly = bool(model.nuisances) and self._spread.width(around) > _WIDE
        self._step = _STEP / (4 if self._costly and self._has_edge() else 1)
        self._knots = self._knots_for(count, exact=exact)
        # Each knot is a cell of its own, and the counts up to the next are shared among several.
        shares = np.linspace(0, 1, _CELLS_PER_KNOT, endpoint=False)
        gaps = np.flatnonzero(np.diff(self._knots) > 1)
        inner = self._knots[gaps, None] + 1 + (np.diff(self._knots)[gaps, None] - 1) * shares
        starts = np.union1d(self._knots, np.floor(inner))
        self._sizes = np.diff(starts, append=starts[-1] + 1)
        self._x = starts + (self._sizes - 1) / 2
        self._widths = np.where(self._sizes > 1, self._sizes, 0.0)
        self.index = int(np.searchsorted(starts, count))
        """The cell of the observed count."""
        self.grouped = bool(self._widths[self.index : self.index + 2].any())
        """Whether the counts next to it share cells, so that the ordering is smooth."""
        self._stencil = Stencil(self._knots, self._x) if gaps.size and not exact else None
        self._counts = self._knots if self._stencil else np.round(self._x)
        self._observed = int(np.searchsorted(self._counts, count))
        self._row, self._window = cache(self._row_at), cache(self._window_from)

    def outcomes(self, mu: float) -> Outcomes:
        """Return the count's distribution."""
        log_density = self._log_density(mu)
        mass = self._sizes * np.exp(log_density - log_density.max())
        return Outcomes(self._x, self._widths, mass / mass.sum(), log_density)

    def log_at_most(self, mu: float) -> float:
        """Return ln P(N <= n), however far out the observed count n is."""
        terms = self._log_density(mu) + np.log(self._sizes)
        return float(logsumexp(terms[: self.index + 1]) - logsumexp(terms))

    @cached_property
    def log_best(self) -> Floats:
        """The largest log probability of each cell over mu >= 0."""
        rows = np.array([self._on_cells(self._row(i)) for i in range(self._strengths.size)])
        best, highest = peaks(self._strengths, rows), rows.max(axis=0)
        # The polynomials ring beside a cliff. One lies ahead of the counts below the first mode.
        rings = best > highest + _MOST_GAIN
        rings[: np.argmax(rows[0] > rows[0].max() - 0.1)] = True
        return np.where(rings, highest, best)

    @cached_property
    def _strengths(self) -> Floats:
        """Close signal strengths, among which lie the best fits of all the likely counts."""
        start, stop = (self._spread.strength(count) for count in self._bulk)
        strengths = [max(start - 2 * self._scale(start), 0.0)]
        while len(strengths) < POINTS or strengths[-4] < stop:
            # Near a mean of 0 the probabilities bend faster than the width says.
            mean = strengths[-1] + (self._spread.background + 0.3) / self._spread.signal
            scale = self._scale(strengths[-1])
            strengths.append(strengths[-1] + self._step * scale * mean / math.hypot(scale, mean))
        return np.array(strengths)

    def _has_edge(self) -> bool:
        """Whether the background is likely to be near 0, where its prior ends abruptly."""
        none, typical = self._log_pmf(0.0, np.array([0.0, round(self._spread.background)]))
        return self._spread.background > _WIDE and none > typical - 2

    def _scale(self, mu: float) -> float:
        return self._spread.width(mu) / self._spread.signal

    def _log_density(self, mu: float) -> Floats:
        if not (self._costly and self._strengths[0] < mu < self._strengths[-POINTS // 2]):
            return self._on_cells(self._exactly(mu, self._counts))
        # The inversion asks for many close values. Polynomials in mu spare it their averages.
        first = max(int(np.searchsorted(self._strengths, mu)) - POINTS // 2, 0)
        strengths, rows, rough = self._window(first)
        values = Stencil(strengths, np.array([mu]))(rows.T)[:, 0]
        if rough.any():
            values[rough] = self._exactly(mu, self._counts[rough])
        return self._on_cells(values)

    def _window_from(self, first: int) -> tuple[Floats, Floats, Flags]:
        """Return some strengths, their rows, and the knots that matter but follow no polynomial."""
        strengths = self._strengths[first : first + POINTS]
        rows = np.array([self._row(first + i) for i in range(strengths.size)])
        shares = (strengths - strengths[0]) / np.ptp(strengths)
        misfit = abs(rows.T - polyval(shares, polyfit(shares, rows, POINTS - 2))).max(axis=1)
        # A count matters beside the likeliest, or in the tail that ends at the observed one.
        tail = np.arange(self._counts.size) <= self._observed
        beside = np.where(tail, rows[:, [self._observed]], rows.max(axis=1, keepdims=True))
        weights = np.exp(np.minimum(rows - beside, 0.0))[: POINTS // 2 + 1].max(axis=0)
        return strengths, rows, misfit * weights > _ROUGH

    def _row_at(self, index: int) -> Floats:
        return self._exactly(self._strengths[index], self._counts)

    def _exactly(self, mu: float, counts: Floats) -> Floats:
        return np.maximum(self._log_pmf(mu, counts), NEVER)

    def _on_cells(self, values: Floats) -> Floats:
        return self._stencil(values) if self._stencil else values

    def _knots_for(self, count: float, *, exact: bool) -> Floats:
        """Return counts from 0 up, dense in the bulk and at the observed one, sparse elsewhere."""
        first, last = self._bulk
        knots = [0.0]
        while (at := knots[-1]) < max(last, count + 1):
            away = min(max(first - at, at - last, 0), abs(at - count))
            step = self._step * (self._spread.width(self._spread.strength(at)) + away)
            following = at + max(int(min(step, 0.15 * at)), 1)
            # A knot close beside the count would magnify the noise of its value.
            knots.append(count if at < count < following + (following - at) // 2 else following)
        return np.union1d(knots, np.arange(first, last + 1) if exact else [])


def null_outcomes(model: Model, log_pmf_of: Callable[[Model], LogPmf]) -> Outcomes:
    """Return the distribution of a model's count under background only."""
    typical = model.with_counts(np.round(model.background_yields).tolist())
    return CountTable(typical, log_pmf_of(typical), 0.0, 0.5).outcomes(0.0)
