"""Scattered starts, for fits that the kernels' search cannot show to be the lowest.

That search moves one parameter at a time. Several one-sided variations, or factors of ten or a
hundred on one sample, make minima that only several parameters together lead to.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from hepstatlim.fit.kernels.arrays import Tables
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.interpolation import LINEAR

_WILD, _LARGE = 1.0, 0.2  # the logarithm of a factor at one standard deviation
_PAIRS = 32


def scattered(
    tables: Tables, x: Floats, centres: Floats, movable: Flags, *, other_wells: bool
) -> Iterator[Floats]:
    """Yield a fixed sequence of starts, if there are other wells or some factor is wild.

    A sample that a loose factor has switched off hides what it could explain, so there is also a
    start with those switched on.
    """
    loose, weight = loose_factors(tables, movable), tables.constraint_weight
    off = loose & (x == 0)
    # A weak Poisson constraint allows a factor as large as one more simulated event would give.
    typical = np.maximum(np.maximum(centres, x), 1 / np.where(off & (weight > 0), weight, 1.0))
    if off.any():
        yield np.where(off, typical, np.where(movable, x, 0.0))
    if not (other_wells or wild_parameters(tables, movable)):
        return
    large = _sizes(tables) > (0 if other_wells else _LARGE)
    large[tables.shift_runs[:, 0]] |= other_wells
    large &= movable & (tables.constraint_kind == GAUSSIAN)
    for pair in range(_PAIRS):
        for pulls in (_pulls(pair, x.size), -_pulls(pair, x.size)):
            yield np.select([large, loose], [centres + pulls, typical * np.exp(0.5 * pulls)], x)


def loose_factors(tables: Tables, movable: Flags) -> Flags:
    """Return which parameters are factors that little or nothing constrains."""
    return movable & (tables.constraint_kind != GAUSSIAN) & (tables.constraint_weight < 1)


def has_large_factors(tables: Tables, movable: Flags) -> bool:
    """Return whether all its factors together leave some sample uncertain by over a fifth."""
    squares = (_logarithms(tables) * movable[tables.factors[0]]) ** 2
    return bool((np.bincount(tables.factors[2], squares) > _LARGE**2).any())


def wild_parameters(tables: Tables, movable: Flags) -> int:
    """Return how many parameters change a factor by more than e per standard deviation."""
    return int((_sizes(tables)[movable] > _WILD).sum())


def _sizes(tables: Tables) -> Floats:
    size = np.zeros(tables.kinked.size)
    np.maximum.at(size, tables.factors[0], _logarithms(tables))
    return size


def _logarithms(tables: Tables) -> Floats:
    return abs(tables.factor_table[:, :2]).sum(axis=1) * (tables.factors[1] != LINEAR)


@cache
def _pulls(pair: int, size: int) -> Floats:
    return (1.2, 0.7, 1.5)[pair % 3] * np.random.default_rng(pair).standard_normal(size)
