"""Scattered starts, for fits that the kernels' search cannot show to be the lowest.

That search moves one parameter at a time. Several one-sided variations, or factors of ten or a
hundred on one sample, make minima that only several parameters together lead to.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from hepstatlim.fit.kernels.arrays import Flags, Floats, Tables
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.interpolation import LINEAR

_WILD, _LARGE = 1.0, 0.2  # the logarithm of a factor at one standard deviation
_PAIRS = 32


def scattered(
    tables: Tables, x: Floats, centres: Floats, movable: Flags, *, other_wells: bool
) -> Iterator[Floats]:
    """Yield a fixed sequence of starts, if there are other wells or some factor is wild."""
    if not (other_wells or is_wild(tables, movable)):
        return
    size = _sizes(tables)
    large = size > (0 if other_wells else _LARGE)
    large[tables.shift_parameter] |= other_wells
    large &= movable & (tables.constraint_kind == GAUSSIAN)
    loose = movable & ~large & (size == 0) & (tables.constraint_weight < 1)
    for pair in range(_PAIRS):
        for pulls in (_pulls(pair, x.size), -_pulls(pair, x.size)):
            factors = np.maximum(np.maximum(centres, x), 1.0) * np.exp(0.5 * pulls)
            yield np.select([large, loose], [centres + pulls, factors], x)


def is_wild(tables: Tables, movable: Flags) -> bool:
    """Return whether some parameter changes a factor by more than e per standard deviation."""
    return bool((_sizes(tables)[movable] > _WILD).any())


def _sizes(tables: Tables) -> Floats:
    size = np.zeros(tables.kinked.size)
    logarithms = abs(tables.factor_table[:, :2]).sum(axis=1) * (tables.factor_kind != LINEAR)
    np.maximum.at(size, tables.factor_parameter, logarithms)
    return size


@cache
def _pulls(pair: int, size: int) -> Floats:
    return (1.2, 0.7, 1.5)[pair % 3] * np.random.default_rng(pair).standard_normal(size)
