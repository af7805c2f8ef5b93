"""Constraints read as priors."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from hepstatlim.methods.poisson import log_at_least, log_at_most, log_pmf
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import GAUSSIAN, POISSON
from hepstatlim.model.errors import FitError
from hepstatlim.model.parameters import Parameter

_DEEPEST_SCORE = 37.0  # where a tail probability underflows
_NEWTON_STEPS = 8


def prior_values(parameter: Parameter, scores: Floats) -> Floats:
    """Return a parameter's values at the quantiles of its prior that have these normal scores.

    The prior is the constraint, cut at the parameter's bounds.
    """
    assert parameter.constraint
    kind, centre, weight, log_uniform = parameter.constraint
    bounds = np.array([parameter.lower, parameter.upper])
    if skew := parameter.skew:
        return centre + _skew_normal(scores, (bounds - centre) * weight**0.5, skew) * weight**-0.5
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
    values, low, high = np.empty(scores.shape), (scores < 0) & ~deep, (scores >= 0) & ~deep
    values[low], values[high] = from_below(cut_low + tail[low]), from_above(cut_high + tail[high])
    if deep.any():
        values[deep] = _deep_gamma(shape[0], scores[deep])
    return scale * values


def _deep_gamma(shape: float, scores: Floats) -> Floats:
    """Return quantiles of a gamma distribution whose tail probabilities underflow.

    The logarithm of the lower tail is nearly straight in ln x, and that of the upper in x.
    """
    wanted, lower = special.log_ndtr(-abs(scores)), scores < 0
    x = np.where(lower, special.gammaincinv(shape, 1e-290), special.gammainccinv(shape, 1e-290))
    for _ in range(_NEWTON_STEPS):
        x, log_tail = np.maximum(x, 1e-300), np.empty(x.size)
        log_tail[lower] = log_at_least(shape, x[lower])
        log_tail[~lower] = log_at_most(shape - 1, x[~lower])
        step = (log_tail - wanted) * np.exp(log_tail - log_pmf(shape, x)) / shape
        x *= np.where(lower, np.exp(-step), 1 + step)
    return np.maximum(x, 1e-300)


def _cut_normal(scores: Floats, low: float, high: float) -> Floats:
    log_mass = math.log(special.ndtr(high) - special.ndtr(low))
    cut = special.log_ndtr(np.where(scores < 0, low, -high))
    depth = special.ndtri_exp(np.logaddexp(cut, special.log_ndtr(-abs(scores)) + log_mass))
    return np.where(scores < 0, depth, -depth)


def _skew_normal(scores: Floats, bounds: Floats, skew: float) -> Floats:
    """Return quantiles of a cut normal density of width 1 - skew below 0 and 1 + skew above."""
    widths = np.array([1 - skew, 1 + skew])
    outward = bounds * [-1, 1]
    cut = np.where(
        outward > 0,
        widths * special.ndtr(-outward / widths),
        1 - widths[::-1] * special.ndtr(outward / widths[::-1]),
    )
    below, above = cut[:, None] + special.ndtr([scores.ravel(), -scores.ravel()]) * (1 - cut.sum())
    low = below < widths[0] / 2
    width = np.where(low, *widths)
    depth = width * special.ndtri(np.where(low, below, above) / width)
    return np.where(low, depth, -depth).reshape(scores.shape)
