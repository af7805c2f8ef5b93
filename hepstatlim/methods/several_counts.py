"""Exact tests of several counts, ordered by the likelihood ratio at the nominal yields.

That ratio is a weighted sum of the counts. The outcomes of each half of the bins are listed and
the halves are matched by a sorted search, so the work is the square root of the number of outcomes.
"""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from hepstatlim.methods.bins import Bin
from hepstatlim.methods.calculator import Tails
from hepstatlim.methods.poisson import log_at_least, log_pmf
from hepstatlim.methods.quadrature import FIRST_REACH, Grid
from hepstatlim.methods.reach import strength_for
from hepstatlim.methods.summed import Summed
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError, InputError

_MOST_TERMS = 20_000_000
_NEGLIGIBLE = 1e-14
_NO_BACKGROUND = 1e3
_TIE = 1e-10
# Beyond this the tail of a prior matters more than the fixed grid reaches.
_DEEPEST_TAIL = {True: 1e-7, False: 1e-280}


class Outcomes:
    """The distribution of a weighted sum of counts, up to some largest sum.

    ``tables`` has a matrix per bin, of the probability of each count (columns) at each node of the
    shared nuisances (rows). ``nodes`` has the weights of those nodes.
    """

    def __init__(self, tables: list[Floats], weights: Floats, nodes: Floats, most: float) -> None:
        halves = [(np.zeros(1), nodes[:, None]), (np.zeros(1), np.ones((nodes.size, 1)))]
        for i in np.argsort([-table.shape[1] for table in tables], kind="stable"):
            halves.sort(key=lambda half: half[0].size)
            sums, probabilities = halves[0]
            _check_size(probabilities.size * tables[i].shape[1] // 4)
            more = sums[:, None] + weights[i] * np.arange(tables[i].shape[1])
            old, count = np.nonzero(more <= most)
            halves[0] = more[old, count], probabilities[:, old] * tables[i][:, count]
        (self._left, self._left_terms), (right, right_terms) = halves
        order = np.argsort(right)
        self._right, self._right_terms = right[order], right_terms[:, order]
        self._below = np.pad(np.cumsum(self._right_terms, axis=1), ((0, 0), (1, 0)))

    def at_most(self, total: float) -> float:
        """Return the probability of a sum up to ``total``, ties included."""
        partners = np.searchsorted(self._right, total * (1 + _TIE) - self._left, "right")
        return float(np.vdot(self._left_terms, self._below[:, partners]))

    def at_least(self, total: float) -> float:
        """Return the probability of a sum from ``total`` on, ties included."""
        above = np.pad(np.cumsum(self._right_terms[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
        partners = np.searchsorted(self._right, total * (1 - _TIE) - self._left, "left")
        return float(np.vdot(self._left_terms, above[:, partners]))

    def quantile(self, level: float) -> float:
        """Return the smallest sum whose cumulative probability reaches a level."""
        low, high = 0.0, float(self._left.max() + self._right[-1])
        if self.at_most(0.0) >= level:
            return 0.0
        while high - low > 1e-7 * high:
            middle = (low + high) / 2
            low, high = (low, middle) if self.at_most(middle) >= level else (middle, high)
        partners = np.searchsorted(self._right, high * (1 + _TIE) - self._left, "right")
        return float((self._left + self._right[partners - 1])[partners > 0].max())


class SeveralCounts(Summed):
    """A `Calculator` for a few bins with few events. Bins without signal carry no weight."""

    def __init__(self, model: Model, reach: float = FIRST_REACH) -> None:
        super().__init__(model, "likelihood ratio")
        self._reach = reach
        self._used = np.flatnonzero(model.signal_yields)
        self._bins, self._shared, self._private = _grids(model, reach)
        values, log_weights = self._shared.nodes(model.parameters)
        self._nodes = np.exp(log_weights).ravel()
        outer = {k: np.broadcast_to(v, log_weights.shape).reshape(-1, 1) for k, v in values.items()}
        self._yields = []
        for counted, grid in zip(self._bins, self._private, strict=True):
            values, log_weights = grid.nodes(model.parameters)
            kept = log_weights > -((reach + 1.5) ** 2) / 2
            inner = {k: np.broadcast_to(v, kept.shape)[kept] for k, v in values.items()}
            self._yields.append((*counted.yields(outer | inner), np.exp(log_weights[kept])))

    @staticmethod
    def work(model: Model) -> float:
        """Return about how many terms one sum has. It rests on the expected yields alone."""
        mean = model.background_yields + strength_for(model, 2.0) * model.signal_yields
        mean = mean[model.signal_yields != 0]
        lengths = mean + 5 * np.sqrt(mean) + 5
        outcomes = math.exp(min(max(np.log(lengths).sum() / 2, np.log(lengths).max()), 50))
        if outcomes > _MOST_TERMS:
            return outcomes
        _, shared, private = _grids(model, FIRST_REACH)
        return float(shared.size * (outcomes + lengths @ [grid.size for grid in private] / 4))

    def tails(self, mu: float) -> Tails:
        """Return the logarithm of the probability of a ratio at most the observed one."""
        weights = self._weights(mu)
        return self._tails(mu, weights, float(weights @ self._model.counts[self._used]))

    def derivatives(self, alpha: float, *, ratio: bool) -> dict[str, float]:
        """Return none: the limit steps wherever two outcomes change places."""
        return {}

    def _weights(self, mu: float) -> Floats:
        signal, background = self._model.signal_yields, self._model.background_yields
        scaled = max(mu, 1e-9 * strength_for(self._model, 1.0)) * signal[self._used]
        # An event where there is no background outweighs all others, whichever bin it is in.
        some = background[self._used] > 0
        return np.where(
            some, np.log1p(scaled / np.where(some, background[self._used], 1)), _NO_BACKGROUND
        )

    def _tables(self, mu: float, most: Floats) -> list[Floats]:
        """Return each bin's probabilities, for counts up to ``most`` or as far as they matter."""
        tables = []
        for (signal, background, weights), needed in zip(self._yields, most, strict=True):
            mean = np.broadcast_to(mu * signal + background, (self._nodes.size, weights.size))
            reach = mean + 8 * np.sqrt(mean) + 12
            likely = np.outer(self._nodes, weights) > _NEGLIGIBLE
            size = int(min(reach[likely].max(), needed)) + 1
            tables.append(_table(size, mean, weights))
        return tables

    def _tails(self, mu: float, weights: Floats, total: float) -> Tails:
        most = total * (1 + 2 * _TIE)
        signal, background = (
            Outcomes(self._tables(at, most / weights), weights, self._nodes, most).at_most(total)
            for at in (mu, 0.0)
        )
        self._check_depth(background)
        return Tails(math.log(max(signal, 1e-320)), math.log(background))

    def _quantile(self, mu: float, weights: Floats, level: float) -> float:
        tables = self._tables(mu, np.full(weights.size, np.inf))
        # By the union bound, the quantile is at most the sum of each bin's own higher quantile.
        tops = [
            np.searchsorted(np.cumsum(self._nodes @ t), 1 - (1 - level) / len(tables))
            for t in tables
        ]
        most = float(weights @ tops) * (1 + 2 * _TIE)
        return Outcomes(tables, weights, self._nodes, most).quantile(level)

    def _quantile_tails(self, mu: float, quantile: float) -> Tails:
        weights = self._weights(mu)
        return self._tails(mu, weights, self._quantile(0.0, weights, quantile))

    def _log_p_value(self, *, expected: bool) -> float:
        # The ordering must not rest on the data, nor on the units of the signal strength.
        weights = self._weights(strength_for(self._model, 3.0))
        self.assumptions["statistic"] = "likelihood ratio for a signal of about 3 sigma"
        if expected:
            total = self._quantile(1.0, weights, 0.5)
        else:
            total = float(weights @ self._model.counts[self._used])
        tables, events = [], total / weights.max()
        for (_, background, inner), weight in zip(self._yields, weights, strict=True):
            mean = np.broadcast_to(background, (self._nodes.size, inner.size))
            # Counts that reach the total alone, or that cannot matter, share the last column.
            last = math.ceil(min(total / weight, mean.max() + 8 * mean.max() ** 0.5 + events + 12))
            rest = np.exp(log_at_least(last, mean)) @ inner
            tables.append(np.column_stack([_table(last, mean, inner), rest]))
        p_value = Outcomes(tables, weights, self._nodes, math.inf).at_least(total)
        if p_value < 1e-280:
            if weights.max() == _NO_BACKGROUND <= total:
                return -math.inf
            raise FitError('The excess is too large to sum. Use calculator="asymptotic".')
        z = -float(ndtri(min(p_value, 0.5)))
        if self._model.nuisances and z + 2.5 > self._reach:  # the priors' far tails matter
            return SeveralCounts(self._model, z + 4)._log_p_value(expected=expected)
        return math.log(p_value)

    def _check_depth(self, probability: float) -> None:
        if probability < _DEEPEST_TAIL[bool(self._model.nuisances)]:
            raise InputError(
                "The counts lie too far below the background for an exact sum over several bins. "
                'Check the background, or use calculator="asymptotic".'
            )

    def _last_root(self, margin: Callable[[float], float], low: float, high: float) -> float:
        """Return the highest crossing nearby: a change in the ordering can make several."""
        while True:
            root = float(brentq(margin, low, high, xtol=1e-9 * high, rtol=1e-7))
            probes = [root * factor for factor in (1.12, 1.06, 1.03, 1.015)]
            low = next((probe for probe in probes if margin(probe) > 0), 0.0)
            if not low:
                return root
            high = 1.12 * low
            while margin(high) > 0:
                high *= 1.12


def _grids(model: Model, reach: float) -> tuple[list[Bin], Grid, list[Grid]]:
    """Return the bins with signal, a grid of their shared nuisances, and one of each bin's own."""
    bins = [b for b, signal in zip(Bin.all_of(model), model.signal_yields, strict=True) if signal]
    spreads = [counted.spreads(strength_for(model, 3.0)) for counted in bins]
    uses = Counter(name for spread in spreads for name in spread)
    shared = {
        n: math.copysign(math.hypot(*effects), sum(effects))
        for n in uses
        if uses[n] > 1 and (effects := [s.get(n, 0.0) for s in spreads])
    }
    private = [{n: size for n, size in spread.items() if n not in shared} for spread in spreads]
    return bins, Grid.for_spreads(shared, reach), [Grid.for_spreads(own, reach) for own in private]


def _table(size: int, means: Floats, weights: Floats) -> Floats:
    """Return the probabilities of the first counts for each row of means, averaged along it."""
    _check_size(size * means.size)
    return weights @ np.exp(log_pmf(np.arange(float(size)), means[..., None]))


def _check_size(terms: int) -> None:
    if terms > _MOST_TERMS:
        raise InputError(
            "There are too many outcomes to sum exactly. Merge the channels, or use "
            'calculator="asymptotic".'
        )
