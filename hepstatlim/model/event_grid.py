"""A fine grid over the observable of an unbinned cost, which states no range of its own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hepstatlim.model.arrays import Floats

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
_CLOSED_NODES = (1 + np.array([-1, -(5**-0.5), 5**-0.5, 1])) / 2
_CLOSED_WEIGHTS = np.array([1, 5, 5, 1]) / 12
_EVEN_CELLS, _EQUAL_CELLS, _OUTER_CELLS = 200, 40, 24
_REACH = np.geomspace(1e-5, 1e4, 700)  # beyond the outermost events, in units of their spread
_REFINEMENTS, _ZOOMS, _MOST_HALVINGS = 7, 2, 20
_SAMPLING_POINTS = 300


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
    reach = _REACH * (high - low or abs(high) or 1.0)
    high = high if high > low else low + reach[0]
    inner, previous = cell_edges(events, low, high), np.inf

    def beyond(down: Floats, up: Floats, parts: int) -> tuple[Floats, Floats]:
        below = _integrals(densities, np.append(low - down[::-1], low), parts)[:, ::-1]
        return below, _integrals(densities, np.append(high, high + up), parts)

    for parts in (2**level for level in range(_REFINEMENTS)):
        core = _integrals(densities, inner, parts)
        seen = abs(core).sum(axis=1)
        # A change of shape has no total, and few events span little of it.
        whole = seen * max(totals[0] / (seen[0] or np.inf), 1.0)
        sizes = np.where(seen > 2 * abs(totals), whole, np.fmax(seen, abs(totals))) + 1e-300
        reaches = [reach, reach]
        for _ in range(_ZOOMS):
            found = (*beyond(reaches[0], reaches[1], parts), _lack(core, totals))
            last = _extent(*(a / sizes[:, None] for a in found))
            ends = [side[k] for side, k in zip(reaches, last, strict=True)]
            reaches = [_zoomed(side, k) for side, k in zip(reaches, last, strict=True)]
        outer = [np.geomspace(min(end / 4, reach[400] / 20), end, _OUTER_CELLS) for end in ends]
        edges = np.concatenate([low - outer[0][::-1], inner, high + outer[1]])
        edges = _split_where_rough(densities, edges, sizes)
        lack = _lack(_integrals(densities, edges, parts), totals).ravel() / sizes
        if abs(lack).max() < 1e-5 or max(abs(lack).max(), 30 * abs(lack - previous).max()) < 1e-2:
            return Grid(*(array.ravel() for array in quadrature(edges, parts)))
        previous = lack
    return None


def sampling_grid(grid: Grid, densities: Callable[[Floats], Floats]) -> Grid:
    """Return few points that integrate each row of ``densities``, and share its weight evenly."""
    halves = grid.weights[1::3] / _WEIGHTS[1]
    edges = np.append(grid.points[1::3] - halves, grid.points[-2] + halves[-1])
    fine = np.interp(np.arange(16 * halves.size + 1) / 16, np.arange(edges.size), edges)
    integrals = _integrals(densities, fine, 1)
    used = (totals := integrals.sum(axis=1)) > 0
    below = np.append(0.0, (integrals[used] / totals[used, None]).mean(axis=0).cumsum())
    points = np.interp((np.arange(_SAMPLING_POINTS) + 0.5) / _SAMPLING_POINTS, below, fine)
    rows = densities(points)[used] / totals[used, None]
    mixture = rows.mean(axis=0) * _SAMPLING_POINTS
    weights = np.divide(1, mixture, out=np.zeros(points.size), where=mixture > 0)
    # The least change of the weights makes up for steps, which even shares integrate poorly.
    change = np.linalg.lstsq(rows * weights, 1 - rows @ weights, rcond=1e-2)[0]
    return Grid(points, weights * (1 + change))


def _integrals(densities: Callable[[Floats], Floats], edges: Floats, parts: int) -> Floats:
    points, weights = quadrature(edges, parts)
    rows = densities(points.ravel())
    return (rows.reshape(len(rows), *points.shape) * weights).sum(axis=2)


def _split_where_rough(
    densities: Callable[[Floats], Floats], edges: Floats, sizes: Floats
) -> Floats:
    """Halve the cells with a step or a narrow peak, where Gauss's and Lobatto's rules differ."""
    for _ in range(_MOST_HALVINGS):
        widths = np.diff(edges)[:, None]
        rows = densities((edges[:-1, None] + widths * _CLOSED_NODES).ravel())
        closed = (rows.reshape(len(rows), -1, _CLOSED_NODES.size) * widths) @ _CLOSED_WEIGHTS
        rough = (abs(closed - _integrals(densities, edges, 1)) > 1e-6 * sizes[:, None]).any(axis=0)
        if not 0 < rough.sum() < _EVEN_CELLS:
            break
        edges = np.union1d(edges, (edges[:-1] + widths[:, 0] / 2)[rough])
    return edges


def _zoomed(reach: Floats, last: int) -> Floats:
    """Return the distances up to a little beyond one, with many more about it."""
    first = max(last - 8, 0)
    return np.append(reach[:first], np.linspace(reach[first], reach[: last + 9][-1], 300))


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
