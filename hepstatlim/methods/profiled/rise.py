"""The rise of the profiled deviance of one bin with at most two nuisances, without numba."""

import math
from collections.abc import Mapping, Sequence

from hepstatlim.fit.roots import rising_root
from hepstatlim.methods.profiled.band import count_band
from hepstatlim.methods.profiled.one_bin import OneBin
from hepstatlim.methods.slopes import smooth_slopes
from hepstatlim.model.binned import Model

_STEP = 1e-3  # in standard deviations
_FARTHEST = 1e6


class OneBinRise:
    """A `Rise` above the minimum over mu >= 0 if ``bounded``, and else over all mu."""

    def __init__(self, model: Model, *, bounded: bool) -> None:
        self._model, self._bounded, self._fit = model, bounded, OneBin(model)
        self._lowest = self._fit.lowest if bounded else self._fit.saturated

    @property
    def warnings(self) -> Sequence[str]:
        """The stated bounds that the best fit ends on."""
        return self._fit.fit_warnings()

    def end(self, score: float) -> float:
        """Return where the deviance has risen by the square of a score, on the side of its sign."""
        fit = self._fit
        at_zero = self._rise(0.0) - score**2
        if (fit.estimate <= 0 and (score < 0 or at_zero >= 0)) or (score < 0 and at_zero <= 0):
            return 0.0
        if score > 0 and not fit.sensitive:
            return math.inf
        # The search runs in the distance from the best fit, or from 0 for a lower end.
        origin = max(fit.estimate, 0.0) if score > 0 else 0.0
        scale = abs(score) * math.sqrt(fit.count + fit.at(0.0).mean + score**2) / fit.unit_signal

        def excess(distance: float) -> tuple[float, float]:
            mu = origin + distance
            root = math.copysign(math.sqrt(max(self._rise(mu), 1e-300)), mu - fit.estimate)
            return root - score, self._slope(mu) / (2 * root)

        if score > 0:
            return float(origin + rising_root(excess, scale, _FARTHEST * (scale + origin), 1e-6)[0])
        guess = min(fit.estimate, fit.count / fit.unit_signal) / 2
        precision = 1e-6 * min(scale / guess, 1.0)
        return float(rising_root(excess, guess, fit.estimate, precision)[0])

    def slopes(self, mu: float) -> dict[str, float]:
        """Return an end's derivatives. An input at the edge of its range has none."""

        def rise(moved: Model) -> float:
            return OneBinRise(moved, bounded=self._bounded)._rise(mu)

        inputs, slopes = self._model.inputs(), smooth_slopes(self._model, rise, _STEP)
        return {n: -rate / self._slope(mu) for n, rate in slopes.items() if inputs[n].variance}

    def band(self, score: float, quantiles: Sequence[float]) -> list[float]:
        """Return the upper end at quantiles of the count under background only."""
        return count_band(
            self._model, quantiles, lambda one: OneBinRise(one, bounded=self._bounded).end(score)
        )

    def expectations(self) -> Mapping[str, float]:
        """Return each measurement's expectation at the best fit, with a signal of 0 or more."""
        return self._fit.expectations(self._model)

    def _rise(self, mu: float) -> float:
        return self._fit.at(mu).deviance - self._lowest

    def _slope(self, mu: float) -> float:
        fit = self._fit.at(mu)
        return float(2 * fit.pull * self._fit.signal(fit.x))
