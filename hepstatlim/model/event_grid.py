"""A fine grid over the observable of an unbinned cost, which states no range of its own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hepstatlim.model.arrays import Floats

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
_EVEN_CELLS, _EQUAL_CELLS, _OUTER_CELLS = 200, 40, 24
_REACH = np.geomspace(1e-5, 1e4, 700)  # beyond the outermost events, in units of their spread
_REFINEMENTS = 7


class Grid(NamedTuple):
    """The points and weights of a quadrature."""

    points: Floats
    weights: Floats


def quadrature(edges: Floats, parts: int = 1) -> Grid:
    """Return Gauss's rule on equal parts of each cell, with a row for each cell."""
    offsets = ((np.arange(parts)[:, None] + (_NODES + 1) / 2) / parts).ravel()
    widths = np.diff(edges)[:, None]
    return Grid(edges[:-1, None] + widths * offsets, widths * np.tile(_WEIGHTS, parts) / 2 / parts)


def cell_edges(events: Floats, low: float, high: float) -> Floats:
    """Return edges that are close both in the observable and in the number of events."""
    crowded = np.quantile(events, np.linspace(0, 1, _EQUAL_CELLS + 1))
    return np.union1d(np.linspace(low, high, _EVEN_CELLS + 1), crowded)


def covering_grid(
    events: Floats, densities: Callable[[Floats], Floats], totals: Floats
) -> Grid | None:
    """Return a grid on which each row of ``densities`` has its total, or None if there is none.

    A density may well go on outside the range in which it is normalised. So the range is widened
    from that of the events until the totals are met.
    """
    low, high = events.min(), events.max()
    inner, reach = cell_edges(events, low, high), _REACH * (high - low or abs(high) or 1.0)
    previous = np.inf
    for parts in (2**level for level in range(_REFINEMENTS)):
        core = _integrals(densities, inner, parts)
        below = _integrals(densities, np.append(low - reach[::-1], low), parts)[:, ::-1]
        above = _integrals(densities, np.append(high, high + reach), parts)
        sizes = np.maximum(np.maximum(abs(totals), abs(core).sum(axis=1)), 1e-300)
        i, j = _extent(*(a / sizes[:, None] for a in (below, above, _lack(core, totals))))
        outer = [
            np.geomspace(min(reach[k] / 4, reach[400] / 20), reach[k], _OUTER_CELLS) for k in (i, j)
        ]
        edges = np.concatenate([low - outer[0][::-1], inner, high + outer[1]])
        lack = _lack(_integrals(densities, edges, parts), totals).ravel() / sizes
        if abs(lack).max() < 1e-5 or max(abs(lack).max(), 30 * abs(lack - previous).max()) < 1e-2:
            return Grid(*(array.ravel() for array in quadrature(edges, parts)))
        previous = lack
    return None


def _integrals(densities: Callable[[Floats], Floats], edges: Floats, parts: int) -> Floats:
    points, weights = quadrature(edges, parts)
    rows = densities(points.ravel())
    return (rows.reshape(len(rows), *points.shape) * weights).sum(axis=2)


def _lack(integrals: Floats, totals: Floats) -> Floats:
    return (totals - integrals.sum(axis=1))[:, None]


def _extent(below: Floats, above: Floats, lack: Floats) -> tuple[int, int]:
    """Return the last cell on each side of the widest range that best makes up what is lacking."""
    sums = [
        np.clip(side[:, : np.flatnonzero(side.any(axis=0)).max(initial=0) + 1], -1e9, 1e9).cumsum(1)
        for side in (below, above)
    ]
    misses = sum(
        np.add.outer(a - b, c) ** 2 for a, b, c in zip(sums[0], lack, sums[1], strict=True)
    )
    i, j = np.nonzero(misses <= 1.001 * np.min(misses) + 1e-16)
    widest = np.argmax(i + j)
    return int(i[widest]), int(j[widest])
