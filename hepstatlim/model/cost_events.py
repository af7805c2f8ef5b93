"""The term of an unbinned cost. Its Asimov set is a weighted grid."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.cost_terms import TINY, Counts, Space, poisson_deviance
from hepstatlim.model.event_grid import Grid, cell_edges, covering_grid

Intensity = Callable[[Floats, Floats], tuple[float, Floats]]
"""From points and parameters to the expected total, and the events per unit at each point."""


class Events(Counts):
    """Its data are a weight for each event and then for each point of the grid.

    Its inputs are the counts in cells that the events alone define, so that all the models of a
    scan share them.
    """

    def __init__(
        self,
        label: str,
        events: Floats,
        intensity: Intensity,
        grid: Grid,
        space: Space,
        *,
        fixed_total: bool,
    ) -> None:
        self._size, self.intensity, self.grid, self._space = events.size, intensity, grid, space
        self.points = np.concatenate([events, grid.points])
        edges = cell_edges(events, events.min(), events.max()) if events.size else np.zeros(0)
        self._cells, self._cell_count = np.searchsorted(edges, self.points), edges.size + 1
        weights = np.concatenate([np.ones(events.size), np.zeros(grid.points.size)])
        super().__init__(label, weights, self._on_grid, fixed_total=fixed_total)

    def deviance(self, x: Floats, data: Floats) -> float:
        """Return the extended likelihood of weighted points."""
        if not data[: self._size].any():  # the grid's own total keeps an Asimov fit exact
            return poisson_deviance(data[self._size :], self._on_grid(x)[self._size :])
        used = slice(None) if data[self._size :].any() else slice(self._size)
        total, density = self.intensity(self.points[used], x)
        if density.min() < 0:
            return np.inf
        return float(2 * (total - np.sum(data[used] * np.log(density + TINY))))

    def slopes(self, x: Floats) -> Floats:
        """Return -2 ln of the density at each point."""
        return -2 * np.log(np.fmax(self.intensity(self.points, x)[1], TINY))

    def binned(self, data: Floats) -> Floats:
        """Return the sum in each cell."""
        return np.bincount(self._cells, data, self._cell_count).astype(float)

    def per_input(self, slopes: Floats, best: Floats) -> Floats:
        """Return each cell's signed root mean square slope, so that the variance is exact."""
        slopes, means = super().per_input(slopes, best), self.asimov(best)
        squares = self.binned(means * slopes**2) / np.maximum(self.binned(means), TINY)
        return np.copysign(np.sqrt(squares), self.binned(means * slopes))

    def with_values(self, values: Floats) -> Self:
        """Thin the events of a cell that loses some. Those that it gains lie as the signal does."""
        counts = self.binned(self.observed)
        shape = np.maximum(self.signal(self._space, self._space.start), 0.0)
        shape[self._size :] += 1e-200 * self.grid.weights
        shares = shape / np.maximum(self.binned(shape), TINY)[self._cells]
        kept = np.minimum(values, counts) / np.maximum(counts, TINY)
        gained = np.maximum(values - counts, 0.0)
        return super().with_values(self.observed * kept[self._cells] + shares * gained[self._cells])

    def shapes(self, points: Floats, typical: Sequence[Floats]) -> Floats:
        """Return as rows the background, the signal and their overlap at each ``typical`` x."""

        def density(x: Floats) -> Floats:
            return np.nan_to_num(self.intensity(points, x)[1])

        rows = []
        for x in typical:
            x = np.where(np.arange(x.size) == self._space.poi, 0.0, x)
            background = np.maximum(density(x), 0.0)
            moved = self._space.response(self.asimov, x, self._space.poi, 1e-4)
            signal = abs(density(moved) - background)
            rows += [background, signal, np.sqrt(signal * background)]
        return np.array(rows)

    def _on_grid(self, x: Floats) -> Floats:
        density = self.intensity(self.grid.points, x)[1]
        return np.concatenate([np.zeros(self._size), np.nan_to_num(density) * self.grid.weights])


def grid_for(events: Floats, intensity: Intensity, space: Space) -> Grid | None:
    """Return a grid that integrates the density and its change in each parameter, if one does."""
    if not events.size:
        guesses = (np.array([point]) for point in _likely_points(intensity, space))
        return next(filter(None, (grid_for(guess, intensity, space) for guess in guesses)), None)
    sample = np.quantile(events, np.linspace(0, 1, 200))

    def summary(x: Floats) -> Floats:
        return np.append(*intensity(sample, x))

    moves = [
        space.response(summary, space.start, i)
        for i in np.flatnonzero(space.lower < space.upper).tolist()
    ]
    probes = [space.start, *(x for x in moves if x is not space.start)]

    def with_changes(rows: Floats) -> Floats:
        rows[1:] -= rows[0]
        return rows

    def densities(points: Floats) -> Floats:
        rows = np.array([intensity(points, x)[1] for x in probes], dtype=float)
        return with_changes(np.where((rows >= 0) & (rows < 1e200), rows, 0.0))

    totals = with_changes(np.array([summary(x)[0] for x in probes]))
    try:
        return covering_grid(events, densities, totals)
    except (ValueError, IndexError):  # a density that is defined at the events alone
        return None


def _likely_points(intensity: Intensity, space: Space) -> list[float]:
    """Return where the observable's range may lie if no event shows it: the signal's peak, or 0."""
    points = np.geomspace(1e-6, 1e9, 50_000)
    points = np.concatenate([-points[::-1], points])
    try:
        moved = space.response(
            lambda x: np.array([intensity(points[:1], x)[0]]), space.start, space.poi, 1e-2
        )
        before, after = (intensity(points, x)[1] for x in (space.start, moved))
    except (ValueError, IndexError):
        return []
    signal = np.where(abs(after - before) > 1e-6 * abs(before), after - before, 0.0)
    return [float(points[np.argmax(signal)]), 0.0]
