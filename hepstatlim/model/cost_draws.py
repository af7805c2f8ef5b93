"""A cost function in the form from which toys are drawn."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from hepstatlim.model.arrays import Floats
from hepstatlim.model.cost import CostModel
from hepstatlim.model.cost_events import Events
from hepstatlim.model.cost_terms import TINY, Counts, Opaque, PearsonCounts, poisson_deviance
from hepstatlim.model.event_grid import Grid, sampling_grid

WALL = 1e7
"""The deviance of a negative mean, over its square. Where no event lies, nothing else stops it."""


class DrawnCounts(Counts):
    """Counts with a last datum whose mean is what the cost's own total adds to the others'."""

    def __init__(self, source: Counts) -> None:
        self._source, self.names, self.fixed_total = source, source.names, False
        self.observed = np.append(source.observed, 0.0)

    def means(self, x: Floats) -> Floats:
        """Return the means, which may be negative."""
        return np.append(self._source.signed_means(x), 0.0)

    def asimov(self, x: Floats) -> Floats:
        """Return the means that toys can be drawn from."""
        return np.append(np.fmax(self.means(x)[:-1], 0.0), 0.0)

    def deviance(self, x: Floats, data: Floats) -> float:
        """Return the Poisson deviance, and the wall."""
        means = self.means(x)
        below = np.minimum(means[:-1], 0.0)
        rest = 2 * (below.sum() + means[-1]) + WALL * below @ below
        return poisson_deviance(data[:-1], means[:-1] - below) + float(rest)

    def impossible(self, x: Floats, data: Floats) -> bool:
        """Whether the real events lie where the parameters allow none."""
        return self._source.impossible(x, self._source.observed)

    def per_input(self, slopes: Floats, best: Floats) -> Floats:
        """Return the slopes in the source's inputs."""
        return slopes[:-1]

    def expectations(self, x: Floats) -> Floats:
        """Return the source's."""
        return self._source.expectations(x)


class DrawnEvents(DrawnCounts):
    """Toys put their events on a grid. The real ones, marked by a last datum of 1, stay in place.

    Their counts at the nearest points only say which toys are like them.
    """

    _source: Events

    def __init__(self, source: Events, typical: Sequence[Floats]) -> None:
        super().__init__(source)
        self._grid = sampling_grid(source.grid, lambda points: source.shapes(points, typical))
        points, seen = self._grid.points, source.observed > 1e-9
        self._events, self._weights = source.points[seen], source.observed[seen]
        nearest = np.searchsorted((points[1:] + points[:-1]) / 2, self._events)
        self.observed = np.append(np.bincount(nearest, self._weights, points.size), 1.0)

    def means(self, x: Floats) -> Floats:
        """Return the events expected at each point, and the error of their sum."""
        total, density = self._source.intensity(self._grid.points, x)
        means = np.empty(self.observed.size)
        means[:-1] = density * self._grid.weights
        means[-1] = total - means[:-1].sum()
        return means

    def in_place(self) -> Self:
        """Return a copy in which the real events are counts, at further points of little weight."""
        placed, (points, weights) = copy.copy(self), self._grid
        slight = np.full(self._events.size, 1e-9 * np.median(weights))
        placed._grid = Grid(np.append(points, self._events), np.append(weights, slight))
        placed.observed = np.concatenate([np.zeros(points.size), self._weights, [0.0]])
        return placed

    def deviance(self, x: Floats, data: Floats) -> float:
        """Return the extended likelihood, and the wall."""
        if not data[-1]:
            return super().deviance(x, data)
        density = self._source.intensity(self._events, x)[1] if self._events.size else np.zeros(0)
        return super().deviance(x, 0 * data) - 2 * float(
            self._weights @ np.log(np.maximum(density, TINY))
        )

    def per_input(self, slopes: Floats, best: Floats) -> Floats:
        """Return the slopes in the source's cells."""
        source = self._source
        return source.per_input(np.interp(source.points, self._grid.points, slopes[:-1]), best)


def obstacle_to_drawing(model: CostModel) -> str | None:
    """Say why a cost has no toys, if it has none."""
    for term in model.terms:
        if isinstance(term, Opaque):
            return (
                "its density has several dimensions, or is normalised over no range"
                if term.events is not None
                else "it hides its data"
            )
        if isinstance(term, PearsonCounts):
            return "Pearson's chi-square is no likelihood"
        if isinstance(term, Counts) and term.fixed_total:
            return "it does not predict the number of events"
    return None if isinstance(model.terms[0], Counts) else "it counts no events"


def drawable(model: CostModel, *fits: Floats) -> CostModel:
    """Return a copy that few events cannot lead astray, with grids that suit its start and fits."""
    drawn, space = copy.copy(model), model.space
    with np.errstate(all="ignore"):
        drawn.terms = [
            DrawnEvents(term, [space.start, *fits])
            if isinstance(term, Events)
            else (DrawnCounts(term) if isinstance(term, Counts) else term)
            for term in model.terms
        ]
        counted = [term for term in drawn.terms if isinstance(term, DrawnCounts)]

        def negative(i: int, value: float) -> int:
            x = space.start.copy()
            x[[space.poi, i]] = 0.0, value
            return sum(int(np.sum(~(term.means(x)[:-1] >= 0))) for term in counted)

        # A yield, which turns a mean negative as it passes 0, ends there.
        lower = space.lower.copy()
        for i in np.flatnonzero((space.lower < 0) & (space.start > 0)).tolist():
            try:
                if i != space.poi and negative(i, -1e-6 * space.start[i]) > negative(i, 0.0) == 0:
                    lower[i] = 0.0
            except (ArithmeticError, ValueError):  # as for a width
                continue
    drawn.space = space._replace(lower=lower)
    return drawn
