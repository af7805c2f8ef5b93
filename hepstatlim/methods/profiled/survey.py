"""A coarse grid of two nuisances, which shows the minima that a fit has passed by."""

from collections.abc import Sequence

import numpy as np

from hepstatlim.methods.profiled.steps import Box, auxiliary_deviance
from hepstatlim.methods.profiled.yields import Yields
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN
from hepstatlim.model.parameters import Constraint
from hepstatlim.parallel import one_blas_thread

# In standard deviations. An interpolation has its bends within 1.
_SIDE = np.array([0.1, 0.25, 0.4, 0.55, 0.75, 1.0, 1.4, 1.9, 2.5, 3.3, 4.3])
_PULLS = np.concatenate([-_SIDE, _SIDE])
_AT_ONCE = 512  # data sets, whose table then stays in the cache


class Survey:
    """The nodes within a box. Their differences in deviance are linear in the data."""

    def __init__(self, yields: Yields, constraints: Sequence[Constraint], box: Box) -> None:
        axes = [np.unique(np.clip(_nodes(c), *box[i])) for i, c in enumerate(constraints)]
        self._nodes = np.reshape(np.meshgrid(*axes), (2, -1))
        self._background = yields.expanded(0.0, [*self._nodes]).mean + 0 * self._nodes[0]
        self._signal = yields.expanded(1.0, [*self._nodes], background=0.0).mean
        self._centres = np.array([[c.centre] for c in constraints])
        self._auxiliary, self._slopes = np.zeros(self._background.size), []
        for c, x in zip(constraints, self._nodes, strict=True):
            other = float(c.centre < 0.5) if c.kind == BINOMIAL else c.centre + c.weight**-0.5
            here, there = (auxiliary_deviance(c, centre, x) for centre in (c.centre, other))
            self._auxiliary += here
            self._slopes.append((there - here) / (other - c.centre))

    @one_blas_thread()
    def lowest(self, data: Floats) -> Floats:
        """Return the nuisances at the lowest node, for each column of data."""
        places = np.zeros(data.shape[1], int)
        rows = np.vstack([np.ones(places.size), data[1], data[2:] - self._centres]).T
        for mu in np.unique(data[0]):
            mean, same = self._background + mu * self._signal, np.flatnonzero(data[0] == mu)
            constant = np.where(mean < 0, 1e300, 2 * mean + self._auxiliary)
            terms = np.array([constant, -2 * np.log(np.maximum(mean, 1e-300)), *self._slopes])
            for some in np.array_split(same, 1 + same.size // _AT_ONCE):
                places[some] = (rows[some] @ terms).argmin(axis=1)
        return self._nodes[:, places]


def _nodes(constraint: Constraint) -> Floats:
    """Return values about a measurement, on the scale on which its variance is constant."""
    moves = _PULLS * constraint.weight**-0.5
    if constraint.kind == GAUSSIAN:
        return constraint.centre + moves
    return np.clip((constraint.centre**0.5 + moves / 2) ** 2, 1e-9, constraint.support[1] - 1e-9)
