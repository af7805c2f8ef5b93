"""The law of several observations, held as a set of points."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from hepstatlim.methods.neyman.laws import Known, Law
from hepstatlim.methods.neyman.orderings import Outcomes
from hepstatlim.model.arrays import Floats, Positions

_TABLE = np.linspace(-6.0, 6.0, 2401)  # the scores at which quantiles are computed


class Joint(Law):
    """Points that are drawn on first use, with their density if it is known."""

    def __init__(
        self, draw: Callable[[], Floats], log_density: Callable[[Floats], Floats] | None, toys: int
    ) -> None:
        self._draw, self._log_density, self.toys = draw, log_density, toys
        self.has_density = log_density is not None

    @cached_property
    def points(self) -> Floats:
        """A row for each repetition of the experiment."""
        return self._draw()

    def log_density(self, x: Floats) -> Floats:
        """Return the joint log density, or else a stand-in that only locates the best fit."""
        if self._log_density:
            return self._log_density(x)
        low, middle, high = self.core
        widths = np.maximum((high - low) / 2, 1e-100)
        return -(np.log(widths) + np.log1p(((x - middle) / widths) ** 2)).sum(axis=1)

    def quantiles(self, scores: Floats) -> Floats:
        """Return the quantiles of each observation."""
        return np.quantile(self.points, ndtr(scores), axis=0)

    def covariance(self) -> Floats:
        """Return the covariance of the observations."""
        return np.cov(self.points.T)

    def outcomes(self, depth: float, observed: Floats) -> tuple[Outcomes, int]:
        """Return the observation, followed by the points."""
        x = np.vstack([observed, self.points])
        mass = np.r_[0.0, np.full(len(self.points), 1 / len(self.points))]
        density = np.r_[self.log_density(x[:1]), self._own_density]
        return Outcomes(x, np.zeros(len(x)), mass, density), 0

    @cached_property
    def _own_density(self) -> Floats:
        return self.log_density(self.points)


def independent_points(laws: Sequence[Known], toys: int, seed: int) -> Floats:
    """Return evenly spread outcomes of independent observations: the same quantiles every time."""
    columns = []
    for law, (scores, order) in zip(laws, _sobol_scores(len(laws), toys, seed), strict=True):
        column = np.empty(toys)
        if law.discrete or toys <= _TABLE.size:
            column[order] = law.quantiles(scores)
        else:
            column[order] = np.interp(scores, _TABLE, law.quantiles(_TABLE))
        columns.append(column)
    return np.array(columns).T


@cache
def _sobol_scores(dimensions: int, toys: int, seed: int) -> list[tuple[Floats, Positions]]:
    """Return the sorted normal scores of each observation, with the rows that they belong in."""
    from scipy.stats import qmc

    points = qmc.Sobol(dimensions, rng=seed).random_base2((toys - 1).bit_length())[:toys]
    return [(ndtri(np.sort(column) + 2.0**-31), np.argsort(column)) for column in points.T]
