"""Averages over the priors of nuisance parameters, without random numbers.

Each prior is mapped to a normal score, in which the trapezoid rule converges exponentially.
Beyond three nuisances, the strongest keeps its own axis and the rest share one, of Sobol' points.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from hepstatlim.methods.poisson import Floats
from hepstatlim.methods.priors import prior_values
from hepstatlim.model.errors import FitError
from hepstatlim.model.parameters import Parameter

_MOST_AXES = 3
_MOST_NODES = 6_000_000
_WIDEST_STEP, _FIRST_REACH = 0.75, 6.5
_EDGE_SHARE = 1e-8
# An axis is refined while its even and odd nodes differ by more than this. The trapezoid rule's
# own error is about the fourth power of that difference.
_TRAPEZOID_SPLIT, _SOBOL_SPLIT = 3e-4, 5e-4


class Trapezoid(NamedTuple):
    """The scores from ``first * step`` to ``last * step`` of one nuisance."""

    name: str
    step: float
    first: int
    last: int

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.last - self.first + 1

    def nodes(self) -> tuple[dict[str, Floats], Floats]:
        """Return the scores by name, and the logarithms of their weights."""
        scores = self.step * np.arange(self.first, self.last + 1, dtype=np.float64)
        return {self.name: scores}, math.log(self.step / math.sqrt(2 * math.pi)) - scores**2 / 2

    def refined(self, shares: Floats) -> Self:
        """Return a wider or finer axis, if the nodes' shares of the integral call for one."""
        grow = [self.size // 2 * bool(share > _EDGE_SHARE) for share in shares[[0, -1]]]
        if any(grow):
            return self._replace(first=self.first - grow[0], last=self.last + grow[1])
        if abs(shares[::2].sum() - shares[1::2].sum()) > _TRAPEZOID_SPLIT:
            return self._replace(step=self.step / 2, first=2 * self.first, last=2 * self.last)
        return self


class Sobol(NamedTuple):
    """Evenly spread scores of several nuisances."""

    names: tuple[str, ...]
    size: int

    def nodes(self) -> tuple[dict[str, Floats], Floats]:
        """Return the scores by name, and the logarithms of their weights."""
        scores = _sobol_scores(len(self.names), self.size)
        return dict(zip(self.names, scores, strict=True)), np.full(self.size, -math.log(self.size))

    def refined(self, shares: Floats) -> Self:
        """Return an axis of twice the points, if its two halves disagree."""
        split = abs(shares[: self.size // 2].sum() - shares[self.size // 2 :].sum())
        return self._replace(size=2 * self.size) if split > _SOBOL_SPLIT else self


@dataclass(frozen=True)
class Grid:
    """The product of some axes."""

    axes: tuple[Trapezoid | Sobol, ...]

    @classmethod
    def for_spreads(cls, spreads: Mapping[str, float]) -> Self:
        """Return a grid for nuisances that move a count by so many standard deviations each."""
        names = sorted(spreads, key=lambda name: -spreads[name])
        own = names if len(names) <= _MOST_AXES else names[:1]
        axes: list[Trapezoid | Sobol] = []
        smoothed = 1.0  # averaging over a stronger nuisance smooths the integrand for the next
        for name in own:
            step = _WIDEST_STEP * smoothed / math.hypot(smoothed, spreads[name])
            reach = math.ceil(_FIRST_REACH / step)
            axes.append(Trapezoid(name, step, -reach, reach))
            smoothed = math.hypot(smoothed, spreads[name])
        if rest := tuple(names[len(own) :]):
            axes.append(Sobol(rest, 2 ** max(9, len(rest).bit_length() + 3)))
        return cls(tuple(axes))

    @property
    def size(self) -> int:
        """The number of nodes."""
        return math.prod(axis.size for axis in self.axes)

    def nodes(self, parameters: Sequence[Parameter]) -> tuple[dict[str, Floats], Floats]:
        """Return each nuisance's values and the log weights, as arrays that broadcast together."""
        if self.size > _MOST_NODES:
            raise FitError(
                "The average over the uncertainties needs too many points to be summed exactly. "
                'Use systematics="profile" with calculator="asymptotic".'
            )
        by_name = {p.name: p for p in parameters}
        values, log_weights = {}, np.zeros(1)
        for index, axis in enumerate(self.axes):
            shape = [-1 if i == index else 1 for i in range(len(self.axes))]
            scores, weights = axis.nodes()
            log_weights = log_weights + weights.reshape(shape)
            for name, score in scores.items():
                values[name] = prior_values(by_name[name], score).reshape(shape)
        return values, log_weights

    def refined(self, shares: Floats) -> Self:
        """Return a better grid if the nodes' shares of an integral call for one, or else this."""
        for index, axis in enumerate(self.axes):
            others = tuple(i for i in range(len(self.axes)) if i != index)
            if (better := axis.refined(shares.sum(axis=others))) is not axis:
                return replace(self, axes=(*self.axes[:index], better, *self.axes[index + 1 :]))
        return self


@cache
def _sobol_scores(dimensions: int, size: int) -> Floats:
    """Return two halves of mirrored points, each with a covariance of exactly 1."""
    from scipy.stats import qmc

    points = ndtri(qmc.Sobol(dimensions, rng=0).random(size // 2))
    halves = []
    for half in np.split(points, 2):
        variances, directions = np.linalg.eigh(half.T @ half / len(half))
        white = half @ (directions / np.sqrt(variances)) @ directions.T
        halves += [white, -white]
    return np.concatenate(halves).T
