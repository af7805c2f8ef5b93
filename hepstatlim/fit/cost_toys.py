"""The likelihood of a cost function with few events, and the fits of its toys."""

import math

import numpy as np

from hepstatlim.fit.cost import CostLikelihood
from hepstatlim.fit.cost_rows import RowFitter
from hepstatlim.fit.likelihood import Minimum, Ranges
from hepstatlim.model.arrays import Floats
from hepstatlim.model.cost import CostModel
from hepstatlim.model.cost_draws import DrawnEvents


class DrawnLikelihood(CostLikelihood):
    """That of a `drawable` model, whose minimum may lie on a wall or far out on a plain."""

    def __init__(self, model: CostModel, minimizer: str) -> None:
        super().__init__(model, minimizer)
        self.rows = RowFitter(model.terms, model.space)
        real = [term.in_place() if isinstance(term, DrawnEvents) else term for term in model.terms]
        self._real_rows = RowFitter(real, model.space)
        self._real = np.concatenate([term.observed for term in real])

    def attempt(self, data: Floats, start: Floats, ranges: Ranges) -> Minimum | None:
        """Return the lower of the minima from a start and from the user's, which is never lost."""
        real = np.array_equal(data, self.observed)
        rows, row = (self._real_rows, self._real) if real else (self.rows, data)
        x = np.array([start, rows.start])
        values, gradients = rows.descend(np.array([row, row]), x, *self._bounds(ranges), 1e-10)
        if values[best := int(values[1] < values[0] - 1e-7)] == math.inf:
            return None
        deviance = self.deviance(data, x[best])
        return Minimum(x[best], deviance, gradients[best], data, self.asimov(x[best]), ranges)

    def fit_toys(self, ranges: Floats, typical: Floats, data: Floats) -> Floats:
        """Return deviance, signal strength and slope by toy and range. A failure is infinite.

        ``typical`` is a fit to typical data.
        """
        data, places = np.unique(data, axis=0, return_inverse=True)
        poi, start = self._space.poi, self._start_near(typical)
        out, x = np.empty((len(data), len(ranges), 3)), np.tile(start, (len(data), 1))
        for j, (low, high) in enumerate(ranges.tolist()):
            held = {poi: (low, high)}
            x[x[:, poi] == 0] = start  # without signal an event may be impossible
            if self._minimizer != "newton":
                x = np.array([self._by_migrad(*pair, held) for pair in zip(data, x, strict=True)])
            values, gradients = self.rows.descend(data, x, *self._bounds(held), 1e-5)
            for toy in np.flatnonzero(values == math.inf):
                again = self._by_migrad(data[toy], self.rows.start, held)[None]
                found = self.rows.descend(data[[toy]], again, *self._bounds(held), 1e-5)
                values[[toy]], gradients[[toy]], x[[toy]] = *found, again
            out[:, j] = np.column_stack([values, x[:, poi], gradients[:, poi]])
        return out[places.ravel()]

    def _start_near(self, fit: Floats) -> Floats:
        """Return a fit, with the user's start where few events took it to a bound or far out."""
        start = self.rows.start
        lost = (fit <= self._space.lower) | (fit >= self._space.upper) | (fit == 0)
        return np.where(lost | (self.rows.errors(fit) > abs(fit - start)), start, fit)
