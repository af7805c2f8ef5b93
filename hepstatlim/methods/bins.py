"""The yields of one bin, for arrays of values of its nuisances."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from hepstatlim.methods.priors import prior_values
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.formulas import Formula
from hepstatlim.model.modifiers import Linear, Noise, Norm, Shape
from hepstatlim.model.samples import Sample

_TABLE, _KNOTS = 1000, 129


def obstacle_to_bins(model: Model) -> str | None:
    """Say so if a bin's yield is not its nominal background plus a multiple of its signal."""
    carriers: dict[str | None, set[bool]] = defaultdict(set)
    for sample in (sample for c in model.channels if c.noisy for sample in c.samples):
        for name in (n for m in sample.modifiers if isinstance(m, Noise) for n in m.parameters):
            carriers[name].add(model.is_signal(sample))
    for p in (p for p in model.parameters if p.name in carriers):
        if p.fixed and p.nominal:
            return f"{p.name!r} is fixed away from 0"
        if not p.fixed and len(carriers[p.name]) > 1:
            return f"the size of {p.name!r} follows the signal strength"
    return None


def obstacle_to_curves(model: Model) -> str | None:
    """Say so if the yields are no sums of products of HistFactory's curves in one nuisance each."""
    free = {p.name for p in model.nuisances}
    for sample in (sample for channel in model.channels for sample in channel.samples):
        for m in sample.modifiers:
            if isinstance(m, Norm) and m.interpolation == "blended" and m.parameter in free:
                return f"{m.parameter!r} is an asymmetric log-normal"
            if isinstance(m, Formula) or (isinstance(m, Noise) and free & {*m.parameters}):
                return f"{sample.name!r} has a formula or an additive uncertainty"
            if isinstance(m, Shape) and (sample.form != "plain" or m.steepness != 1):
                return f"{m.parameter!r} morphs a floored template"
    skewed = (f"{p.name!r} has an asymmetric constraint" for p in model.nuisances if p.skew)
    return next(skewed, None)


class Bin:
    """The samples of one bin, and the nuisances that move them.

    Where `obstacle_to_bins` objects, its yields hold for signal strengths of 0 and 1 only.
    """

    def __init__(self, model: Model, whole: Sequence[Sample], index: int) -> None:
        samples = [sample.in_bin(index) for sample in whole]
        self._index = index
        self._samples = [
            (model.is_signal(own), own, sample) for own, sample in zip(samples, whole, strict=True)
        ]
        self._nominal = {p.name: np.array(p.nominal) for p in model.parameters}
        self._nominal[model.poi] = np.array(1.0)
        used = {name for sample in samples for name in sample.parameters}
        self.nuisances = [p for p in model.nuisances if p.name in used]

    @classmethod
    def all_of(cls, model: Model) -> list["Bin"]:
        """Return every bin of a model."""
        return [cls(model, c.samples, i) for c in model.channels for i in range(c.size)]

    def yields(self, values: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """Return signal and background, cut at 0, for arrays of values that broadcast together."""
        values = {**self._nominal, **values}
        totals = [np.zeros(1), np.zeros(1)]
        variances: dict[str, list[Any]] = defaultdict(lambda: [0.0, 0.0])
        for signal, own, whole in self._samples:
            scale = _scale(own, values)
            source, index = (whole, self._index) if whole.keeps_area else (own, 0)
            totals[signal] = totals[signal] + scale * _template(source, values)[..., index]
            for m in own.modifiers:
                if isinstance(m, Noise) and (name := m.parameters[0]):
                    variances[name][signal] = variances[name][signal] + (scale * m.errors[0]) ** 2
        for name, (alone, added) in variances.items():
            totals[0] = totals[0] + values[name] * np.sqrt(alone)
            totals[1] = totals[1] + values[name] * (np.sqrt(alone + added) - np.sqrt(alone))
        return np.maximum(totals[1], 0.0), np.maximum(totals[0], 0.0)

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


def _scale(sample: Sample, values: Mapping[str, Floats]) -> Floats:
    scale = np.array(1.0)
    for m in sample.modifiers:
        if isinstance(m, Linear):
            scale = scale * (m.offset + m.slope * values[m.parameter])
        elif isinstance(m, Norm):
            scale = scale * _norm(m, values[m.parameter])
        elif isinstance(m, Formula):
            rows = np.broadcast(0.0, *(values[name] for name in m.parameters))
            factors = [m.at(dict(zip(m.parameters, row[1:], strict=True))) for row in rows]
            scale = scale * np.reshape(factors, rows.shape)
    return scale


def _norm(factor: Norm, at: Floats) -> Floats:
    """Return a factor, which is exponential beyond ±1. Within, many values go through a table."""
    found = np.exp(at * np.where(at > 0, math.log(factor.up), -math.log(factor.down)))
    if factor.interpolation != "exponential" and (inside := abs(at) < 1).any():
        found, near = np.array(found), at[inside]
        found[inside] = _inner(factor)(near) if near.size > _KNOTS else factor.at(near.tolist())
    return found


@lru_cache(maxsize=1024)
def _inner(factor: Norm) -> CubicSpline:
    knots = np.linspace(-1, 1, _KNOTS)
    return CubicSpline(knots, factor.at(knots.tolist()))


def _template(sample: Sample, values: Mapping[str, Floats]) -> Floats:
    """Return a sample's template, with its bins along a last axis."""
    shifts = np.zeros(len(sample.nominal))
    for m in sample.modifiers:
        if isinstance(m, Shape):
            shifts = shifts + _on_array(partial(sample.shifts, m), values[m.parameter])
    return sample.template(shifts)


def _on_array(function: Callable[[list[float]], Floats], at: Floats) -> Floats:
    """Evaluate a function that takes its values one by one: on a large array, through a table."""
    if at.size <= _TABLE:
        found = function(at.ravel().tolist())
        return found.reshape(at.shape + found.shape[1:])
    knots = np.linspace(at.min(), at.max(), _TABLE)
    return CubicSpline(knots, function(knots.tolist()))(at)
