"""The lowest minimum of one bin's deviance over two nuisances, for many data sets at once."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import kl_div

from hepstatlim.methods.profiled.steps import Box, Steps
from hepstatlim.methods.profiled.survey import Survey
from hepstatlim.methods.profiled.yields import Yields
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError
from hepstatlim.model.parameters import Parameter

_STRAINED, _HOPELESS = 8.0, 1e3  # deviances: that may hide another minimum; that nothing rests on
_STEEP = 0.7  # the rate of a factor that competes with any other nuisance for an excess


class Fitted(NamedTuple):
    """The minimum at one signal strength: numbers for one data set, or arrays for many."""

    deviance: Any
    x: list[Any]
    mean: Any
    pull: Any
    """Half the slope of the deviance in the expected count."""


class Minimiser:
    """Fits to columns of data, whose rows are mu, the count and the two constraints' centres."""

    def __init__(self, yields: Yields, parameters: Sequence[Parameter]) -> None:
        self._yields = yields
        self._constraints = [p.constraint for p in parameters if p.constraint]
        self._steps = Steps(yields, self._constraints)
        self.constraint_deviance = self._steps.constraint_deviance
        # Each side of a kink or of a turning point has a minimum of its own.
        sides = [
            [(p.lower, -1e-12), (1e-12, p.upper)]
            if bent and p.lower < 0 < p.upper
            else [(p.lower, p.upper)]
            for p, bent in zip(parameters, yields.bent, strict=True)
        ]
        self._bounds = tuple((p.lower, p.upper) for p in parameters)
        self._boxes = list(product(*sides))
        self._surveys = {
            box: Survey(yields, self._constraints, box)
            for box in self._boxes
            if any(yields.bent) or yields.multiplied or max(yields.rates) > _STEEP
        }

    def fit(self, mu: Any, count: Any, centres: list[Any]) -> Fitted:
        """Return the lowest minimum, for arguments that broadcast together."""
        arrays = np.broadcast_arrays(mu, count, *centres)
        data = np.array(arrays, dtype=float).reshape(4, -1)
        best = self._in_boxes(data) if self._surveys else self._lowest(data, self._boxes[0])
        deviance, mean, moving, pull, *x = best.reshape(6, *arrays[0].shape)
        if moving.any() and ((moving > 0) & (deviance < _HOPELESS)).any():
            raise FitError('The nuisances\' fit did not converge. Use calculator="asymptotic".')
        return Fitted(deviance, x, mean, pull)

    def polished(self, fit: Fitted, mu: float, count: float, centres: list[float]) -> Fitted:
        """Return one data set's fit with all the digits that it can have."""
        data, state = np.c_[[mu, count, *centres]], np.c_[[fit.pull, *fit.x]]
        rows = self._steps.polished(data, state, self._bounds)
        deviance, mean, _, pull, *x = rows.ravel().tolist()
        return Fitted(deviance, x, mean, pull)

    def _in_boxes(self, data: Floats) -> Floats:
        """Return the lowest minimum of all boxes, and of the nodes that rival it."""
        best = np.full((6, data.shape[1]), math.inf)
        nearest = [np.clip(data[2:], *np.transpose(box)[..., None]) for box in self._boxes]
        ceiling = np.min([self._deviance(data, x) for x in nearest], axis=0)
        for box, x in zip(self._boxes, nearest, strict=True):
            least = self.constraint_deviance([*data[2:]], [*x])
            if (some := np.flatnonzero(~(least > np.minimum(ceiling, best[0]) + 1e-3))).size:
                found = self._lowest(data[:, some], box)
                lower = found[0] <= best[0, some]
                best[:, some[lower]] = found[:, lower]
        for box, survey in self._surveys.items():
            x = survey.lowest(data)
            apart = self._steps.weights @ (x - best[4:]) ** 2 > 0.5
            rivals = self._deviance(data, x) < best[0] + np.where(apart, 0.3, -1e-4)
            self._refit(
                best, data, np.flatnonzero(rivals), x[:, rivals], box, self._steps.descended
            )
        return best

    def _deviance(self, data: Floats, x: Floats) -> Floats:
        """Return the deviance at some nuisances, which is infinite at a negative yield."""
        counted = kl_div(data[1], self._yields.expanded(data[0], [*x]).mean)
        return 2 * counted + self.constraint_deviance([*data[2:]], [*x])

    def _lowest(self, data: Floats, box: Box) -> Floats:
        """Fit from the centres. Where that may mislead, fit from far along each nuisance too."""
        best, yields = (
            self._finished(self._steps.stepped(data, data[2:], box), data, box),
            self._yields,
        )
        if not (all(yields.rates) or any(yields.bent)):
            return best
        # Two factors compete for an excess once one of them has grown by about e.
        grown = [
            (rate * abs(best[4 + i]) > 0.9) & (best[3] < 0) for i, rate in enumerate(yields.rates)
        ]
        for i, sign in product((0, 1), (-1, 1)):
            doubtful = np.flatnonzero((grown[1 - i] | any(yields.bent)) & (best[0] > _STRAINED))
            if not (doubtful.size and yields.rates[i] and box[i][sign > 0] * sign > 1e-9):
                continue
            start, pull = data[2:, doubtful], np.sqrt(np.minimum(best[0, doubtful], _HOPELESS))
            start[i] += sign * pull * self._constraints[i].weight ** -0.5
            if not any(yields.bent):
                able = 2 * yields.expanded(data[0, doubtful], [*start]).mean > best[1, doubtful]
                start, doubtful = start[:, able], doubtful[able]
            self._refit(best, data, doubtful, start, box, self._steps.stepped)
        return self._finished(best, data, box)

    def _finished(self, best: Floats, data: Floats, box: Box) -> Floats:
        """Go on with damped steps where full ones have not converged."""
        if (some := np.flatnonzero(best[2])).size:
            best[:, some] = self._steps.descended(data[:, some], best[4:, some], box)
        return best

    @staticmethod
    def _refit(best: Floats, data: Floats, some: Any, start: Floats, box: Box, fit: Any) -> None:
        """Fit some columns from another start, and keep the minima that are lower."""
        if some.size:
            other = fit(data[:, some], start, box)
            lower = other[0] < best[0, some]
            best[:, some[lower]] = other[:, lower]
