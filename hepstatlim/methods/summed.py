"""What the calculators that sum over counts have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, partial

from scipy.optimize import brentq
from scipy.special import ndtri_exp

from hepstatlim.methods.calculator import Tails
from hepstatlim.methods.profiled.one_bin import expectations
from hepstatlim.methods.reach import strength_for
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError, InputError


class Summed(ABC):
    """The part of a `Calculator` that needs only the tail probabilities of counts."""

    warnings: Sequence[str] = ()

    def __init__(self, model: Model, statistic: str) -> None:
        self._model = model
        self._limits: dict[tuple[float, bool], float] = {}
        self.assumptions = {"calculator": "exact", "statistic": statistic}
        if model.nuisances:
            self.assumptions["systematics"] = "hybrid"

    @abstractmethod
    def tails(self, mu: float) -> Tails:
        """Return the observed tail probabilities."""

    @abstractmethod
    def _quantile_tails(self, mu: float, quantile: float) -> Tails:
        """Return the tails for the outcome that is this quantile under background only."""

    @abstractmethod
    def _log_p_value(self, *, expected: bool) -> float:
        """Return the logarithm of the observed, or of the median expected, p-value."""

    def limit(self, alpha: float, *, ratio: bool) -> float:
        """Return the observed upper limit."""
        if (alpha, ratio) not in self._limits:
            self._limits[alpha, ratio] = self._crossing(self.tails, alpha, ratio, self._guess())
        return self._limits[alpha, ratio]

    def expected_limits(
        self, alpha: float, quantiles: Sequence[float], *, ratio: bool
    ) -> list[float]:
        """Return the limits for quantiles of the outcome under background only."""
        return [
            self._crossing(partial(self._quantile_tails, quantile=q), alpha, ratio, self._guess(q))
            for q in quantiles
        ]

    def expectations(self) -> dict[str, float]:
        """Return each measurement's expectation at the best fit."""
        return expectations(self._model)

    def expected_cls(self, mu: float, quantiles: Sequence[float]) -> list[float]:
        """Return CLs for quantiles of the outcome under background only."""
        tails = (self._quantile_tails(mu, quantile) for quantile in quantiles)
        return [math.exp(signal - background) for signal, background in tails]

    def significance(self) -> float:
        """Return the normal score of the observed p-value."""
        return -float(ndtri_exp(min(self._log_p_value(expected=False), 0.0)))

    def expected_significance(self) -> float | None:
        """Return the same for the median outcome at a signal strength of 1, if it can."""
        try:
            return -float(ndtri_exp(min(self._log_p_value(expected=True), 0.0)))
        except (FitError, InputError):  # in some units a strength of 1 is a million events
            return None

    def _guess(self, quantile: float | None = None) -> float:
        """Return where the search for the observed limit, or for an expected one, starts."""
        return strength_for(self._model, 2.5)

    def _crossing(
        self, tails: Callable[[float], Tails], alpha: float, ratio: bool, guess: float
    ) -> float:
        """Return the signal strength above which the test rejects."""

        @cache
        def margin(mu: float) -> float:
            return max(log_level(tails(mu), ratio=ratio) - math.log(alpha), -1e4)

        low = high = guess
        while margin(high) > 0:
            low, high = high, 2 * high
            if high > 1e12 * guess:
                return math.inf
        while margin(low) <= 0:
            low, high = low * min(0.5, low / guess), low
            if low < 1e-12 * guess:
                return 0.0
        return self._last_root(margin, low, high)

    def _last_root(self, margin: Callable[[float], float], low: float, high: float) -> float:
        return float(brentq(margin, low, high, xtol=1e-13 * high, rtol=1e-11))


def log_level(tails: Tails, *, ratio: bool) -> float:
    """Return ln CLs with ``ratio``, and else ln CLs+b."""
    return tails.signal - tails.background if ratio else tails.signal
