"""Constraints read as priors, and the yields of a bin over them."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from hepstatlim.methods.poisson import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import GAUSSIAN, POISSON
from hepstatlim.model.errors import FitError
from hepstatlim.model.modifiers import PerBin, Shape
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Sample

_DEEPEST_SCORE = 37.0  # where a tail probability underflows


def prior_values(parameter: Parameter, scores: Floats) -> Floats:
    """Return a parameter's values at the quantiles of its prior that have these normal scores.

    The prior is the constraint, cut at the parameter's bounds.
    """
    assert parameter.constraint
    kind, centre, weight, log_uniform = parameter.constraint
    bounds = np.array([parameter.lower, parameter.upper])
    if kind == GAUSSIAN:
        return centre + _cut_normal(scores, *((bounds - centre) * weight**0.5)) * weight**-0.5
    if abs(scores).max() > _DEEPEST_SCORE:
        raise FitError(
            f"The data lie too far out in the prior of {parameter.name!r} to sum over it. "
            'Use calculator="asymptotic".'
        )
    events = centre * weight
    shape: tuple[float, ...]
    functions: tuple[Any, ...]
    if kind == POISSON:
        shape, scale = (events + (not log_uniform),), 1 / weight
        functions = special.gammainc, special.gammaincc, special.gammaincinv, special.gammainccinv
    else:
        shape, scale, bounds = (events + 1, weight - events + 1), 1.0, np.minimum(bounds, 1)
        functions = special.betainc, special.betaincc, special.betaincinv, special.betainccinv
    below, above, from_below, from_above = (partial(f, *shape) for f in functions)
    bounds = np.maximum(bounds, 0) / scale
    cut_low, cut_high = below(bounds[0]), above(bounds[1])
    tail = special.ndtr(-abs(scores)) * (1 - cut_low - cut_high)
    return scale * np.where(scores < 0, from_below(cut_low + tail), from_above(cut_high + tail))


def _cut_normal(scores: Floats, low: float, high: float) -> Floats:
    log_mass = math.log(special.ndtr(high) - special.ndtr(low))
    cut = special.log_ndtr(np.where(scores < 0, low, -high))
    depth = special.ndtri_exp(np.logaddexp(cut, special.log_ndtr(-abs(scores)) + log_mass))
    return np.where(scores < 0, depth, -depth)


class Bin:
    """The samples of one bin, and the nuisances that move them."""

    def __init__(self, model: Model, samples: list[Sample]) -> None:
        self._signal = [s for s in samples if model.is_signal(s)]
        self._background = [s for s in samples if not model.is_signal(s)]
        self._nominal = {p.name: np.array(p.nominal) for p in model.parameters}
        self._nominal[model.poi] = np.array(1.0)
        used = {m[0] for sample in samples for m in sample.modifiers}
        self.nuisances = [p for p in model.nuisances if p.name in used]

    @classmethod
    def all_of(cls, model: Model) -> list["Bin"]:
        """Return every bin of a model."""
        return [
            cls(model, [sample.in_bin(i) for sample in channel.samples])
            for channel in model.channels
            for i in range(channel.size)
        ]

    def yields(self, values: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """Return signal and background, cut at 0, for arrays of values that broadcast together."""
        values = {**self._nominal, **values}
        signal, background = (
            np.maximum(sum((_yield(sample, values) for sample in samples), np.zeros(1)), 0.0)
            for samples in (self._signal, self._background)
        )
        return signal, background

    def spreads(self, mu: float) -> dict[str, float]:
        """Return how far each nuisance moves the yield, in Poisson standard deviations."""
        signal, background = self.yields({})
        noise = math.sqrt(mu * signal[0] + background[0] + 1)
        spreads = {}
        for p in self.nuisances:
            signal, background = self.yields({p.name: prior_values(p, np.array([-1.0, 0.0, 1.0]))})
            if spread := float(abs(np.diff(mu * signal + background)).max(initial=0.0)):
                spreads[p.name] = spread / noise
        return spreads


def _yield(sample: Sample, values: Mapping[str, Floats]) -> Floats:
    template, scale = np.array(sample.nominal[0]), np.array(1.0)
    for m in sample.modifiers:
        assert not isinstance(m, PerBin)
        at = values[m.parameter]
        if isinstance(m, Shape):
            template = template + sample.shifts(m, at.ravel().tolist()).reshape(at.shape)
        else:
            scale = scale * m.at(at.ravel().tolist()).reshape(at.shape)
    return template * scale
