"""Averages over the priors of nuisance parameters, without random numbers.

Each prior is mapped to a normal score, in which the trapezoid rule converges exponentially.
Beyond three nuisances the scores are rotated, so that one axis runs along their joint effect. What
is left acts only at second order, and a set of Sobol' points covers it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from hepstatlim.methods.priors import prior_values
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError
from hepstatlim.model.parameters import Parameter

_MOST_AXES = 3
_MOST_NODES = 6_000_000
_WIDEST_STEP, FIRST_REACH = 0.75, 6.5
_TABLE = 2000
_EDGE_SHARE = 1e-8
# An axis is refined while its even and odd nodes differ by more than this. The trapezoid rule's
# own error is about the fourth power of that difference.
_TRAPEZOID_SPLIT, _SOBOL_SPLIT = 3e-4, 2e-4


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

    def refined(self, shares: Floats, log_integral: float) -> Self:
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

    def refined(self, shares: Floats, log_integral: float) -> Self:
        """Return an axis of twice the points, if its two halves disagree."""
        split = abs(shares[: self.size // 2].sum() - shares[self.size // 2 :].sum())
        # A tail falls ever faster, so the same error in it moves a limit or a Z ever less.
        allowed = _SOBOL_SPLIT * max(1.0, -log_integral / 2.5) ** 2
        return self._replace(size=2 * self.size) if split > allowed else self


@dataclass(frozen=True)
class Grid:
    """The product of some axes."""

    axes: tuple[Trapezoid | Sobol, ...]
    direction: tuple[float, ...] = ()
    """The unit vector among the scores along which the first axis runs, if they are rotated."""

    @classmethod
    def for_spreads(
        cls,
        spreads: Mapping[str, float],
        reach: float = FIRST_REACH,
        sobol: int = 0,
        last: str = "",
    ) -> Self:
        """Return a grid for nuisances that move a count by so many standard deviations each.

        The strongest resolves the count, unless it is named as ``last``.
        """

        def axis(name: str, spread: float) -> Trapezoid:
            step = _WIDEST_STEP / math.hypot(1.0, spread)
            return Trapezoid(name, step, -math.ceil(reach / step), math.ceil(reach / step))

        names = sorted(spreads, key=lambda name: -abs(spreads[name]))
        if len(names) > _MOST_AXES:
            joint = math.hypot(*spreads.values())
            rest = Sobol(tuple(names[1:]), sobol or 2 ** min(len(names).bit_length() + 8, 13))
            return cls((axis(names[0], joint), rest), tuple(spreads[n] / joint for n in names))
        names.sort(key=last.__eq__)
        # Averaging over a stronger nuisance smooths the integrand for the next.
        smoothing = [math.hypot(1.0, *(spreads[n] for n in names[:i])) for i in range(len(names))]
        return cls(tuple(axis(n, spreads[n] / s) for n, s in zip(names, smoothing, strict=True)))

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
        scores: dict[str, Floats] = {}
        log_weights = np.zeros(1)
        for index, axis in enumerate(self.axes):
            shape = [-1 if i == index else 1 for i in range(len(self.axes))]
            own, weights = axis.nodes()
            log_weights = log_weights + weights.reshape(shape)
            scores |= {name: score.reshape(shape) for name, score in own.items()}
        if self.direction:  # the reflection that takes the first axis to this direction
            normal = np.array(self.direction)
            normal[0] += math.copysign(1.0, normal[0])
            pairs = list(zip(scores, normal, strict=True))
            along = sum(part * scores[name] for name, part in pairs) * 2 / (normal @ normal)
            scores = {name: scores[name] - part * along for name, part in pairs}
        return {name: _values(by_name[name], z) for name, z in scores.items()}, log_weights

    def refined(self, shares: Floats, log_integral: float) -> Self:
        """Return a better grid if the nodes' shares of an integral call for one, or else this."""
        for index, axis in enumerate(self.axes):
            others = tuple(i for i in range(len(self.axes)) if i != index)
            if (better := axis.refined(shares.sum(axis=others), log_integral)) is not axis:
                return replace(self, axes=(*self.axes[:index], better, *self.axes[index + 1 :]))
        return self


def _values(parameter: Parameter, scores: Floats) -> Floats:
    """Return a nuisance at some scores: through a table where a rotation has made them many."""
    if max(scores.shape) == scores.size:
        return prior_values(parameter, scores)
    lowest, step = scores.min(), np.ptp(scores) / (_TABLE - 2)
    table = prior_values(parameter, lowest + step * np.arange(_TABLE))
    index = (position := (scores - lowest) / step).astype(int)
    return table[index] + np.diff(table)[index] * (position - index)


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
