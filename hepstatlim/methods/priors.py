"""Constraints read as priors, and the yields of a bin over them."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from hepstatlim.methods.poisson import Floats, log_at_least, log_at_most
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import GAUSSIAN, POISSON
from hepstatlim.model.errors import FitError
from hepstatlim.model.modifiers import PerBin, Shape
from hepstatlim.model.parameters import Parameter
from hepstatlim.model.samples import Sample

_DEEPEST_SCORE = 37.0  # where a tail probability underflows
_TABLE = 1000


def prior_values(parameter: Parameter, scores: Floats) -> Floats:
    """Return a parameter's values at the quantiles of its prior that have these normal scores.

    The prior is the constraint, cut at the parameter's bounds.
    """
    assert parameter.constraint
    kind, centre, weight, log_uniform = parameter.constraint
    bounds = np.array([parameter.lower, parameter.upper])
    if kind == GAUSSIAN and np.isinf(bounds).all():
        return centre + scores * weight**-0.5
    if kind == GAUSSIAN:
        return centre + _cut_normal(scores, *((bounds - centre) * weight**0.5)) * weight**-0.5
    deep = abs(scores) > _DEEPEST_SCORE
    if deep.any() and (kind != POISSON or parameter.stated_bounds):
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
    values = np.where(scores < 0, from_below(cut_low + tail), from_above(cut_high + tail))
    if deep.any():
        values[deep] = _deep_gamma(shape[0], scores[deep])
    return scale * values


def _deep_gamma(shape: float, scores: Floats) -> Floats:
    """Return quantiles of a gamma distribution by bisection in the logarithms."""
    low, high = np.full(scores.size, -700.0), np.full(scores.size, 60.0)
    wanted = special.log_ndtr(-abs(scores))
    for _ in range(60):
        middle = (low + high) / 2
        below, above = log_at_least(shape, np.exp(middle)), log_at_most(shape - 1, np.exp(middle))
        short = np.where(scores < 0, below < wanted, above > wanted)
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.exp(high)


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
        """Return how far (signed) each nuisance moves the yield, in Poisson standard deviations."""
        signal, background = self.yields({})
        noise = math.sqrt(mu * signal[0] + background[0] + 1)
        spreads = {}
        for p in self.nuisances:
            signal, background = self.yields({p.name: prior_values(p, np.array([-1.0, 0.0, 1.0]))})
            below, above = np.diff(np.broadcast_to(mu * signal + background, 3))
            if spread := max(abs(below), abs(above)):
                spreads[p.name] = math.copysign(spread / noise, below + above)
        return spreads


def _yield(sample: Sample, values: Mapping[str, Floats]) -> Floats:
    template, scale = np.array(sample.nominal[0]), np.array(1.0)
    for m in sample.modifiers:
        assert not isinstance(m, PerBin)
        if isinstance(m, Shape):
            template = template + _on_array(partial(sample.shifts, m), values[m.parameter])
        else:
            scale = scale * _on_array(m.at, values[m.parameter])
    return template * scale


def _on_array(function: Callable[[list[float]], Floats], at: Floats) -> Floats:
    """Evaluate a function that takes its values one by one: on a large array, through a table."""
    if at.size <= _TABLE:
        return function(at.ravel().tolist()).reshape(at.shape)
    knots = np.linspace(at.min(), at.max(), _TABLE)
    return CubicSpline(knots, function(knots.tolist()).ravel())(at)
