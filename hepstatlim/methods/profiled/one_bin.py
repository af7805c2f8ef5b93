"""The profiled likelihood of one bin with at most two nuisances, without numba."""

import math
from typing import Any

import numpy as np

from hepstatlim.fit import plain
from hepstatlim.methods.bins import obstacle_to_curves
from hepstatlim.methods.bounds import on_stated_bounds
from hepstatlim.methods.profiled.minimum import Fitted, Minimiser
from hepstatlim.methods.profiled.yields import Yields
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.parameters import UNIT_GAUSSIAN, Parameter

ABSENT = Parameter("", 0.0, 0.0, 0.0, UNIT_GAUSSIAN)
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


def expectations(model: Model) -> dict[str, float]:
    """Return each measurement's expectation at the best fit, by `OneBin` for a deficit it takes."""
    deficit = model.nuisances and model.counts[0] < model.background_yields[0]
    if deficit and not obstacle_to_profiling(model):
        return OneBin(model).expectations(model)
    return plain.expectations(model)


class OneBin:
    """The deviance of a count and auxiliary measurements, given as their constraints' centres.

    A blind model, or one taken ``prefit``, has its nominal background as the count. A fit given as
    ``asimov`` replaces all the data by its expectations.
    """

    def __init__(self, model: Model, *, prefit: bool = False, asimov: Fitted | None = None) -> None:
        self.parameters = [*model.nuisances, ABSENT, ABSENT][:2]
        self.constraints = [p.constraint for p in self.parameters if p.constraint]
        self.yields, self.unit_signal = Yields(model), float(model.signal_yields[0])
        self.count = float((model.background_yields if prefit or model.blind else model.counts)[0])
        self.centres = [c.centre for c in self.constraints]
        if asimov:
            self.count, self.centres = asimov.mean, asimov.x
        self._fits: dict[float, Fitted] = {}
        self._minimiser = minimiser = Minimiser(self.yields, self.parameters)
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

    def precisely_at(self, mu: float) -> Fitted:
        """Return the same to the last digits, which the probability of a far outcome magnifies."""
        return self._minimiser.polished(self.at(mu), mu, self.count, self.centres)

    def root(self, mu: float) -> float:
        """Return the root of the observed likelihood ratio t-tilde, negative below the best fit."""
        rise = max(self.at(mu).deviance - self.lowest, 0.0)
        return math.copysign(math.sqrt(rise), mu - self.estimate)

    def free_roots(self, mu: Any, counts: Any, centres: list[Any]) -> Any:
        """Return the roots of t, whose best fit may be negative, for many data: a deficit's > 0."""
        peak = self.peak(centres)
        rise = self.fit(mu, counts, centres).deviance - self.constraint_deviance(centres, peak)
        excess = counts > self.yields.expanded(mu, peak).mean
        return np.where(excess, -1, 1) * np.sqrt(np.maximum(rise, 0))

    def sigma(self, mu: float) -> float:
        """Return about the standard deviation of the estimate, if mu is true."""
        signal = max(self.signal(self.at(mu).x), 1e-6 * self.unit_signal)
        return math.hypot(*(move for move, _ in self._moves(mu))) / signal

    def ripple(self, mu: float) -> float:
        """Return about the teeth that whole events leave in a p-value, in standard deviations.

        Continuous measurements smear them out, and each other count divides them among its values.
        """
        moves = self._moves(mu)
        smear = math.hypot(*(move for move, step in moves if not step))
        values = math.prod(max(move / step, 1.0) for move, step in moves if step)
        teeth = (
            max(move, step) / values * math.exp(-2 * min(math.pi * smear / step, 10) ** 2)
            for move, step in moves
            if step
        )
        return max(teeth) / math.hypot(*(move for move, _ in moves))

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

    def fit_warnings(self, *strengths: float) -> list[str]:
        """Name the stated bounds on which the best fit ends, or the fit at a finite strength."""
        fits = (self.at(mu) for mu in (max(self.estimate, 0.0), *strengths) if mu < math.inf)
        pairs = (pair for fit in fits for pair in zip(self.parameters, fit.x, strict=True))
        stated = any(p.stated_bounds for p in self.parameters)
        return list(dict.fromkeys(on_stated_bounds(pairs))) if stated else []

    def _moves(self, mu: float) -> list[tuple[float, float]]:
        """Return, in events, each measurement's standard deviation and its step, if it has one."""
        fit = self.at(mu)
        moves = [(math.sqrt(max(fit.mean, 0.0) + 0.5), 1.0)]
        slopes = self.yields.expanded(mu, fit.x).slopes
        for slope, c, x in zip(map(abs, slopes), self.constraints, fit.x, strict=True):
            step = slope / c.weight * (c.kind != GAUSSIAN)
            moves.append((slope * math.sqrt(c._replace(centre=x).variance), step))
        return moves
