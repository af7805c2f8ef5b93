"""The profiled likelihood of one bin with at most two nuisances, without numba."""

import math
from typing import Any

import numpy as np

from hepstatlim.methods.priors import obstacle_to_curves
from hepstatlim.methods.profiled.minimum import Fitted, Minimiser
from hepstatlim.methods.profiled.yields import Yields
from hepstatlim.model.binned import Model
from hepstatlim.model.parameters import Constraint, Parameter

ABSENT = Parameter("", 0.0, 0.0, 0.0, Constraint.gaussian(0.0, 1.0))
"""Stands in where a model has fewer than two nuisances."""


def obstacle_to_profiling(model: Model) -> str | None:
    """Return why `OneBin` cannot take a model, if it cannot."""
    if len(model.bin_names) > 1:
        return "it profiles uncertainties over several bins"
    if free := [p.name for p in model.nuisances if p.constraint is None]:
        return f"{free[0]!r} is a free parameter"
    if len(model.nuisances) > 2:
        return "it profiles more than two uncertainties"
    return "its signal is negative" if model.signal_yields[0] < 0 else obstacle_to_curves(model)


class OneBin:
    """The deviance of a count and auxiliary measurements, given as their constraints' centres.

    A blind model, or one taken ``prefit``, has its nominal background as the count.
    """

    def __init__(self, model: Model, *, prefit: bool = False) -> None:
        self.parameters = [*model.nuisances, ABSENT, ABSENT][:2]
        self.constraints = [p.constraint for p in self.parameters if p.constraint]
        self.yields, self.unit_signal = Yields(model), float(model.signal_yields[0])
        self.count = float((model.background_yields if prefit or model.blind else model.counts)[0])
        self.centres = [c.centre for c in self.constraints]
        self._fits: dict[float, Fitted] = {}
        minimiser = Minimiser(self.yields, self.parameters)
        self.fit, self.constraint_deviance = minimiser.fit, minimiser.constraint_deviance
        self.saturated = float(self.constraint_deviance(self.centres, self.peak(self.centres)))
        """The least deviance over all signal strengths, negative ones included."""
        excess = self.count - self.background(self.centres)
        signal = self.signal(self.peak(self.centres))
        self.estimate = float(excess / (signal if signal > 0 else 1e-9 * self.unit_signal))
        """The signal strength there."""
        self.sensitive = bool(signal > 0)
        """Whether the measured signal yield is above 0. If not, no upper end exists."""

    @property
    def lowest(self) -> float:
        """The least deviance for a signal strength of 0 or more."""
        return self.at(0.0).deviance if self.estimate < 0 else self.saturated

    def at(self, mu: float) -> Fitted:
        """Return the fit to the observed data."""
        if mu not in self._fits:
            deviance, x, mean, pull = self.fit(mu, self.count, self.centres)
            self._fits[mu] = Fitted(float(deviance), [*map(float, x)], float(mean), float(pull))
        return self._fits[mu]

    def root(self, mu: float) -> float:
        """Return the root of the observed likelihood ratio t-tilde, negative below the best fit."""
        rise = max(self.at(mu).deviance - self.lowest, 0.0)
        return math.copysign(math.sqrt(rise), mu - self.estimate)

    def sigma(self, mu: float) -> float:
        """Return about the standard deviation of the estimate, if mu is true."""
        fit = self.at(mu)
        slopes = self.yields.expanded(mu, fit.x).slopes
        moves = (
            slope * math.sqrt(c._replace(centre=x).variance)
            for slope, c, x in zip(slopes, self.constraints, fit.x, strict=True)
        )
        signal = max(self.signal(fit.x), 1e-6 * self.unit_signal)
        return math.hypot(math.sqrt(max(fit.mean, 0.0) + 0.5), *moves) / signal

    def signal(self, x: list[Any]) -> Any:
        """Return the yield per unit of signal strength."""
        return self.yields.expanded(1.0, x, background=0.0).mean

    def background(self, centres: list[Any]) -> Any:
        """Return the background that the auxiliary measurements alone give."""
        return self.yields.expanded(0.0, self.peak(centres)).mean

    def peak(self, centres: list[Any]) -> list[Any]:
        """Return the nuisances that the auxiliary measurements alone give."""
        return [np.clip(a, p.lower, p.upper) for a, p in zip(centres, self.parameters, strict=True)]

    def expectations(self, model: Model) -> dict[str, float]:
        """Return each measurement's expectation at the best fit, with a signal of 0 or more."""
        null = self.at(0.0) if self.estimate < 0 else None
        x, mean = (null.x, null.mean) if null else (self.peak(self.centres), self.count)
        values = {p.name: float(value) for p, value in zip(model.nuisances, x, strict=False)}
        return values | {model.count_inputs[0]: mean}
