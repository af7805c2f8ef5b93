"""The largest p-value over the nuisances, which covers whatever their true values are."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np
from scipy import special

from hepstatlim.methods.method import Ends
from hepstatlim.methods.neyman.binomial import clopper_pearson
from hepstatlim.methods.poisson import central_means
from hepstatlim.methods.profiled.one_bin import ABSENT, OneBin
from hepstatlim.methods.profiled.outcomes import Lattice, Point
from hepstatlim.methods.profiled.ratio import (
    DEEPEST,
    Ratio,
    expected_data,
    observed_data,
    with_ties,
)
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import GAUSSIAN, POISSON
from hepstatlim.model.parameters import Constraint

_AROUND = 1.2  # standard deviations from the fitted nuisances, within which the largest p lies
_HALVINGS = 5


def projected(fit: OneBin, reach: float, mu: float) -> float:
    """Return the largest ln p over the nuisances, ordered by the ratio in all the parameters."""
    if (root := abs(fit.root(mu))) > DEEPEST:
        return -(root**2) / 2
    centre, ranges = fit.at(mu).x, []
    for p, c, x in zip(fit.parameters, fit.constraints, centre, strict=True):
        sigma = math.sqrt(max(c._replace(centre=x).variance, (c.kind != GAUSSIAN) / c.weight**2))
        ranges.append((max(x - _AROUND * sigma, p.lower), min(x + _AROUND * sigma, p.upper)))
    lattice = Lattice(fit, [_point(fit, mu, x) for x in product(*ranges)], reach - 0.5)
    lowest = lattice.exactly(lambda _, centres: fit.constraint_deviance(centres, fit.peak(centres)))
    null = lattice.table(lambda *data: np.clip(fit.free_roots(0.0, *data), -1e3, 1e3))
    lowest = lowest + np.maximum(null, 0) ** 2

    def log_p(x: Sequence[float]) -> float:
        true = _point(fit, mu, x)

        def deviance(count: Floats | float, centres: list[Floats] | list[float]) -> Floats:
            return 2 * special.kl_div(count, true[0]) + fit.constraint_deviance(centres, [*x])

        observed = float(deviance(fit.count, fit.centres)) - fit.lowest
        if observed > DEEPEST**2:
            return -min(observed, 1e6) / 2
        table = np.sqrt(np.clip(lattice.exactly(deviance) - lowest, 0, 1e6))
        return lattice.log_tail(table, with_ties(max(observed, 0) ** 0.5), lattice.weights(true))

    return _largest(log_p, ranges, centre)


def berger_boos(fit: OneBin, gamma: float, ratio: bool, mu: float) -> float:
    """Return the largest ln CLs or ln CLs+b of q-tilde over a confidence region of the nuisances.

    The region misses them with a probability of ``gamma`` at most, which the caller takes off the
    level (Berger and Boos).
    """
    if not 0 < (root := fit.root(mu)) < DEEPEST:
        return -(max(root, 0) ** 2) / 2
    share, ranges = gamma / max(sum(p is not ABSENT for p in fit.parameters), 1), []
    for p, c in zip(fit.parameters, fit.constraints, strict=True):
        low, high = np.clip(_central_interval(c, share / 2), p.lower, p.upper).tolist()
        ranges.append((low, high))
    # Outcomes far from the observed one lie on one side of its edge, as the lattice's rim does.
    strengths = (mu, 0.0) if ratio else (mu,)
    corners = [_point(fit, each, x) for each in strengths for x in product(*ranges)]
    table = Ratio(fit, mu, [*corners, observed_data(fit), expected_data(fit.at(mu))], 3.8)

    def log_p(x: Sequence[float]) -> float:
        signal, *null = (
            table.log_deficit(root, table.lattice.weights(_point(fit, each, x)))
            for each in strengths
        )
        return min(signal - sum(null), 0.0) if signal > -math.inf else signal

    start = [min(max(x, low), high) for x, (low, high) in zip(fit.at(mu).x, ranges, strict=True)]
    return _largest(log_p, ranges, start)


def _point(fit: OneBin, mu: float, x: Sequence[float]) -> Point:
    return max(float(fit.yields.expanded(mu, [*np.array(x)]).mean), 0.0), x[0], x[1]


def _central_interval(constraint: Constraint, tail: float) -> Ends:
    """Return the exact interval from one measurement, which misses by this much on each side."""
    kind, centre, weight, _ = constraint
    if kind == GAUSSIAN:
        half = -float(special.ndtri(tail)) * weight**-0.5
        return centre - half, centre + half
    if kind == POISSON:
        low, high = central_means(centre * weight, tail)
        return low / weight, high / weight
    return clopper_pearson(centre * weight, weight, tail)


def _largest(
    function: Callable[[Sequence[float]], float], ranges: Sequence[Ends], start: Sequence[float]
) -> float:
    """Return the maximum of a function that may step: on a grid, then by ever shorter moves."""
    value = cache(function)
    grid = product(*(np.linspace(low, high, 4).tolist() for low, high in ranges))
    best = max([tuple(start), *grid], key=value)
    for halving in range(_HALVINGS):
        for i, (low, high) in enumerate(ranges):
            step = (high - low) / 6 / 2**halving
            moved = (min(max(best[i] + move, low), high) for move in (0, -step, step))
            best = max(((*best[:i], to, *best[i + 1 :]) for to in moved), key=value)
    return value(best)
