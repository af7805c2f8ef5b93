"""Exact tests of a single count, averaged over its uncertainties."""

import math
from functools import cache, cached_property

from hepstatlim.methods.averaged import Averaged
from hepstatlim.methods.bins import Bin
from hepstatlim.methods.calculator import Tails
from hepstatlim.methods.poisson import log_at_least, log_at_most, log_pmf
from hepstatlim.methods.reach import strength_for
from hepstatlim.methods.slopes import smooth_slopes
from hepstatlim.methods.summed import Summed, log_level
from hepstatlim.model.binned import Model
from hepstatlim.model.differences import difference

STEP = 1e-4
"""The step of a derivative in an input, in standard deviations."""
_DEEP = -7.0  # the logarithm of a tail


class OneCount(Summed):
    """A `Calculator` for a model with one bin. Fewer events are more background-like."""

    def __init__(self, model: Model, like: "OneCount | None" = None) -> None:
        super().__init__(model, "count")
        (counted,), mu = Bin.all_of(model), strength_for(model, 2.5)
        self._bin = counted
        grids = (like._both.grid, like._null.grid) if like else (None, None)
        self._both: Averaged = Averaged(counted, mu, grids[0])
        self._null: Averaged = Averaged(counted, 0.0, grids[1])
        self._null_quantile = cache(self._null.quantile)
        self._null_tail = cache(lambda count: self._null.log_mean(log_at_most, count))

    def tails(self, mu: float) -> Tails:
        """Return ln P(N <= n) with and without the signal."""
        return self._tails(mu, float(self._model.counts[0]))

    def derivatives(self, alpha: float, *, ratio: bool) -> dict[str, float]:
        """Return the limit's derivatives, by the implicit function theorem on a fixed grid."""
        mu = self.limit(alpha, ratio=ratio)

        def level(moved: Model) -> float:
            return log_level(OneCount(moved, like=self).tails(mu), ratio=ratio)

        self.tails(mu)  # leaves the grids that suit the limit
        frozen = OneCount(self._model, like=self)
        in_mu = difference(lambda at: log_level(frozen.tails(at), ratio=ratio), mu, 1e-6 * mu)
        return {
            name: -rate / in_mu for name, rate in smooth_slopes(self._model, level, STEP).items()
        }

    def _guess(self, quantile: float | None = None) -> float:
        """Start near the limit, since a probe far out in the tail makes the grid grow."""
        count = self._null_quantile(quantile) if quantile else float(self._model.counts[0])
        signal, plain = float(self._model.signal_yields[0]), super()._guess()
        guess = max(plain, min(plain * self._widening, count / 2 / signal))
        if (tail := self._null_tail(count)) > _DEEP:
            return guess
        rate = math.exp(self._null.log_mean(log_pmf, count) - tail)  # of the tail's fall
        return min(guess, 3 / rate / signal)

    @cached_property
    def _widening(self) -> float:
        """About how far the uncertainties widen a limit."""
        return math.hypot(1.0, *self._bin.spreads(0.0).values())

    def _tails(self, mu: float, count: float) -> Tails:
        null = self._null_tail(count)
        return Tails(self._both.log_mean(log_at_most, count, mu) if mu else null, null)

    def _quantile_tails(self, mu: float, quantile: float) -> Tails:
        return self._tails(mu, self._null_quantile(quantile))

    def _log_p_value(self, *, expected: bool) -> float:
        count = self._both.quantile(0.5, mu=1.0) if expected else float(self._model.counts[0])
        return self._null.log_mean(log_at_least, count) if count else 0.0
