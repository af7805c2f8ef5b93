"""Feldman-Cousins for a few bins with few events, summed over all their outcomes.

Outcomes are ordered by L(mu) / L(best mu >= 0) at the nominal yields. They are held as a matrix,
with the outcomes of half of the bins along each side.
"""

import math
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import ndtri

from hepstatlim.methods.method import Pieces
from hepstatlim.methods.neyman.inversion import accepted_pieces
from hepstatlim.methods.several_counts import SeveralCounts
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError

MOST_OUTCOMES = {"auto": 1e6, "exact": 1e7}
TOO_MANY = (
    "The bins have too many outcomes for Feldman-Cousins to sum. Merge the channels, or use "
    'method="likelihood".'
)

_TIE = 1e-9


class SeveralBins(SeveralCounts):
    """The construction at one level. Bins without signal play no part."""

    def __init__(self, model: Model, cl: float) -> None:
        super().__init__(model)
        self._alpha, self._score = 1 - cl, -float(ndtri((1 - cl) / 2))
        self._signal = model.signal_yields[self._used]
        self._background = model.background_yields[self._used]

    @staticmethod
    def outcomes(model: Model, cl: float) -> float:
        """Return about how many outcomes a sum has. It rests on the expected yields alone."""
        used = model.signal_yields > 0
        signal, background = model.signal_yields[used], model.background_yields[used]
        mean = background + signal * _above(signal, background, 0.0, 1 - ndtri((1 - cl) / 2))
        return math.exp(min(np.log(mean + 4.3 * np.sqrt(mean) + 3).sum(), 100))

    def pieces(self) -> Pieces:
        """Return the accepted signal strengths."""
        counts = self._model.counts[self._used]
        best, log_best = (float(each[0]) for each in _fit(counts[:, None], *self._nominal))
        scale = _above(*self._nominal, best, 1.0) - best
        top = _above(*self._nominal, best, self._score + 0.7)

        def margin(sizes: tuple[int, ...], mu: float) -> float:
            observed = counts @ self._log_means(mu) - log_best
            ahead = self._ranks(sizes, mu) > observed + _TIE
            inside = np.vdot(self._probabilities(sizes, mu), ahead)
            return math.log(max(1 - inside, 1e-3 * self._alpha) / self._alpha)

        while margin(sizes := self._sizes(top), top) > -0.2:
            top = _above(*self._nominal, top, 1.0)
        return accepted_pieces(partial(margin, sizes), best, scale, upper=top) or ((best, best),)

    def expected_upper(self, level: float) -> float:
        """Return the strength that this share of background-only experiments exclude from above."""

        def excess(mu: float) -> float:
            sizes = self._sizes(mu)
            ranks, best = self._ranks(sizes, mu).ravel(), self._fits(sizes)[0].ravel()
            order = np.argsort(-ranks)
            total = np.cumsum(self._probabilities(sizes, mu).ravel()[order])
            last = ranks[order[np.searchsorted(total, 1 - self._alpha)]]
            excluded = (ranks < last - _TIE) & (best < mu)
            return float(self._probabilities(sizes, 0.0).ravel() @ excluded) - level

        low, high = 0.0, _above(*self._nominal, 0.0, 0.5)
        while excess(high) < 0:
            low, high = high, _above(*self._nominal, high, 0.5)
        return float(brentq(excess, low, high, rtol=1e-4, xtol=1e-6 * high))

    @property
    def _nominal(self) -> tuple[Floats, Floats]:
        return self._signal, self._background

    def _log_means(self, mu: float) -> Floats:
        """Return ln(mean) for each bin. The sum of the means is the same for every outcome."""
        return np.log(np.maximum(mu * self._signal + self._background, 1e-300))

    def _sizes(self, mu: float) -> tuple[int, ...]:
        """Return how many counts each bin needs at this and any lower strength."""
        tables = self._tables(mu, np.full(self._used.size, np.inf))
        tails = (np.cumsum((self._nodes @ table)[::-1]) for table in tables)
        sizes = tuple(int((tail > 1e-4 * self._alpha).sum()) for tail in tails)
        if math.prod(sizes) > 2 * MOST_OUTCOMES["exact"]:
            raise InputError(TOO_MANY)
        return sizes

    def _fits(self, sizes: tuple[int, ...]) -> tuple[Floats, Floats]:
        return _all_fits(sizes, tuple(self._signal), tuple(self._background))

    def _ranks(self, sizes: tuple[int, ...], mu: float) -> Floats:
        terms = [
            np.arange(size) * log for size, log in zip(sizes, self._log_means(mu), strict=True)
        ]
        return reduce(np.add.outer, terms).ravel() - self._fits(sizes)[1]

    def _probabilities(self, sizes: tuple[int, ...], mu: float) -> Floats:
        halves = [self._nodes[:, None], np.ones((self._nodes.size, 1))]
        tables = self._tables(mu, np.array(sizes) - 1.0)
        for index, (table, size) in enumerate(zip(tables, sizes, strict=True)):
            padded = np.zeros((self._nodes.size, 1, size))
            padded[:, 0, : table.shape[1]] = table
            side = index >= len(sizes) // 2
            halves[side] = (halves[side][:, :, None] * padded).reshape(self._nodes.size, -1)
        return (halves[0].T @ halves[1]).ravel()


def _above(signal: Floats, background: Floats, mu: float, sigmas: float) -> float:
    """Return the strength that lies about so many standard deviations above another."""
    for _ in range(4):
        means = (mu + 1 / signal.sum()) * signal + background
        mu += sigmas / 4 / math.sqrt(np.sum(signal**2 / means))
    return mu


@lru_cache(maxsize=2)
def _all_fits(
    sizes: tuple[int, ...], signal: tuple[float, ...], background: tuple[float, ...]
) -> tuple[Floats, Floats]:
    counts = np.indices(sizes, dtype=np.int32).reshape(len(sizes), -1)
    blocks = np.array_split(counts, 1 + counts.shape[1] // 10_000, axis=1)
    fits = np.hstack([_fit(block, np.array(signal), np.array(background)) for block in blocks])
    return fits[0], fits[1]


def _fit(counts: NDArray[Any], signal: Floats, background: Floats) -> tuple[Floats, Floats]:
    """Return the best strength for each column of counts, and ln L there less a constant."""
    total = signal.sum()
    offsets = np.maximum(background / signal * total, 1e-100)[:, None]
    events = np.zeros(counts.shape[1])
    for _ in range(60):  # Newton on 1 / sum(n / (events + offset)) = 1, which is nearly straight
        inverse = 1 / (events + offsets)
        pulls = counts * inverse
        pull = pulls.sum(axis=0)
        step = pull * (pull - 1) / np.maximum((pulls * inverse).sum(axis=0), 1e-300)
        events, before = np.maximum(events + step, 0.0), events
        if (abs(events - before) <= 1e-8 * events).all():
            break
    means = np.maximum(np.outer(signal / total, events) + background[:, None], 1e-300)
    return events / total, (counts * np.log(means)).sum(axis=0) - events
