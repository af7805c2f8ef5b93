"""How a model's auxiliary measurements come out when the experiment is repeated."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import gammaincinv, ndtri

from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model, width_input
from hepstatlim.model.densities import GAUSSIAN, POISSON
from hepstatlim.model.modifiers import Linear, Norm
from hepstatlim.model.parameters import Parameter

NEGLIGIBLE = 1e-8
"""The probability below which a sum in several variables leaves an outcome out."""

LEAST_SCALE = 1e-12
"""What is left of a yield that was measured to be 0 or less."""

_ALMOST_NONE, _NORMAL_FROM = 1e-6, 1e8  # events


class Remeasured(NamedTuple):
    """The distribution of one input other than a count."""

    name: str
    quantile: Callable[[Floats], Floats]
    discrete: tuple[Floats, Floats] | None = None
    """Its values and their probabilities, if it has few."""


def remeasured(model: Model, true_values: Mapping[str, float], most: int) -> list[Remeasured]:
    """Return the distribution of every auxiliary measurement and of every uncertain width.

    One that counts events is listed value by value, if it has at most ``most``.
    """
    inputs = model.inputs()
    found = []
    for p in model.nuisances:
        if p.constraint is None:
            continue
        found.append(_measurement(model, p, true_values[p.name], most))
        if width := inputs.get(width_input(p.name)):
            quantile = partial(_width_ratio, width.variance, width.lower)
            found.append(Remeasured(width_input(p.name), quantile))
    return found


def poisson_quantile(levels: Floats, means: Floats | float) -> Floats:
    """Return the quantiles of Poisson distributions, however large their means."""
    exact = stats.poisson.ppf(levels, np.minimum(means, _NORMAL_FROM))
    return np.where(means < _NORMAL_FROM, exact, np.rint(means + ndtri(levels) * np.sqrt(means)))


def _measurement(model: Model, p: Parameter, truth: float, most: int) -> Remeasured:
    assert p.constraint
    kind, weight = p.constraint.kind, p.constraint.weight
    as_input = _as_move(model, p) if p.rescales else np.asarray
    if kind == GAUSSIAN:
        return Remeasured(p.name, lambda levels: as_input(truth + ndtri(levels) * weight**-0.5))
    quantile: Callable[[Floats], Floats]
    if kind == POISSON:
        events = max(truth, 0.0) * weight
        quantile, mass = partial(poisson_quantile, means=events), stats.poisson(events).pmf
    else:
        weight = max(round(weight), 1)
        law = stats.binom(weight, min(max(truth, 0.0), 1.0))
        quantile, mass = law.ppf, law.pmf
    # A gamma prior of no events exists only as a limit, in which its quantity is 0.
    fewest = _ALMOST_NONE if p.constraint.log_uniform and not p.rescales else 0.0

    def of_counts(counts: Floats) -> Floats:
        return as_input(np.maximum(counts, fewest) / weight)

    first, last = quantile(np.array([NEGLIGIBLE, 1 - NEGLIGIBLE]))
    discrete = None
    if last - first < most:
        counts = np.arange(first, last + 1)
        discrete = of_counts(counts), mass(counts)
    return Remeasured(p.name, lambda levels: of_counts(quantile(levels)), discrete)


def _as_move(model: Model, p: Parameter) -> Callable[[Floats], Floats]:
    """Return the map from a measured centre to the move that rescales the yields as far.

    A move is linear, so where a log-normal acts with several widths, the largest sets it.
    """
    assert p.constraint
    centre, sigma = p.constraint.centre, p.constraint.variance**0.5
    factors = {
        width: m
        for channel in model.channels
        for sample in channel.samples
        for m in sample.modifiers
        if isinstance(m, Linear | Norm) and m.parameter == p.name
        if (width := m.relative_width(centre, sigma))
    }
    if not factors:
        return np.zeros_like
    widest = max(factors, key=abs)
    vanishing = [(LEAST_SCALE - 1) / width for width in factors]
    lowest = max((move for move in vanishing if move < 0), default=-np.inf)
    highest = min((move for move in vanishing if move > 0), default=np.inf)

    def move(centres: Floats) -> Floats:
        scales = factors[widest].at(centres.tolist()) / factors[widest].at([centre])
        return np.clip((scales - 1) / widest, lowest, highest)

    return move


def _width_ratio(variance: float, least: float, levels: Floats) -> Floats:
    """Return quantiles of the gamma distribution with a mean of 1, since a width is positive."""
    return np.maximum(gammaincinv(1 / variance, levels) * variance, least)
