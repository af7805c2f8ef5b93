"""The likelihood of a wrapped cost function."""

from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import cast

import numpy as np

from hepstatlim.fit.descent import by_migrad, newton
from hepstatlim.fit.likelihood import Minimum, Objective, Ranges
from hepstatlim.model.arrays import Floats
from hepstatlim.model.cost import CostModel
from hepstatlim.model.cost_terms import Counts, Opaque, Term, guarded
from hepstatlim.model.errors import FitError
from hepstatlim.model.stencil import Stencil, first_steps

_STEP = 0.5  # of the stencil's own, for the derivatives of vectors


class CostLikelihood:
    """A `Likelihood` whose data are those of the cost's terms, one after another."""

    def __init__(self, model: CostModel, minimizer: str = "newton") -> None:
        self.parameters, self.pois = model.parameters, [model.space.poi]
        self._terms, self._space, self._minimizer = model.terms, model.space, minimizer
        self._value = model.value
        self.observed = np.concatenate([term.observed for term in self._terms])
        ends = np.cumsum([0, *(term.observed.size for term in self._terms)]).tolist()
        self._parts = [slice(*pair) for pair in pairwise(ends)]
        self._moving = self._space.lower < self._space.upper
        self._steps = first_steps(self._space.start)

    def starts(self, data: Floats | None) -> Floats:
        """Return the fit to the observed data, or the user's start with no signal."""
        if data is not None:
            return self._rough.copy()
        x = self._space.start.copy()
        x[self.pois] = 0.0
        return x

    def asimov(self, x: Floats) -> Floats:
        """Return the data for which these parameters are the best fit."""
        with np.errstate(all="ignore"):
            return np.concatenate([term.asimov(x) for term in self._terms])

    def minimize(self, data: Floats, start: Floats, ranges: Ranges) -> Minimum:
        """Return a minimum. MIGRAD takes over where Newton's steps fail."""
        found = self._minimizer == "newton" and self.attempt(data, start, ranges)
        for x in (start, self._space.start):
            found = found or self.attempt(data, self._by_migrad(data, x, ranges), ranges)
        if not found:
            raise FitError(
                "The fit found no minimum, by Newton's method or by MIGRAD. Give a closer start, "
                "and limits that keep every width and yield positive."
            )
        return found

    def attempt(self, data: Floats, start: Floats, ranges: Ranges) -> Minimum | None:
        """Return the minimum that Newton's steps reach."""
        stencil, (lower, upper) = self._stencil(data, ranges), self._bounds(ranges)
        with np.errstate(all="ignore"):
            if (found := newton(stencil, start, lower, upper)) is None:
                return None
            x, value = found
            gradient = stencil.gradient(x, self._moving & ((x <= lower) | (x >= upper)))
        gradient = np.clip(gradient, -1e100, 1e100)  # where events are impossible it has no end
        return Minimum(x, value, gradient, data, self.asimov(x), ranges)

    @property
    def wild(self) -> int:
        """None is known to be."""
        return 0

    def other_minima(self, at: Minimum, ranges: Ranges, within: float) -> Iterator[Minimum | None]:
        """Start from the fit to the observed data."""
        yield self.attempt(at.data, self._rough, ranges)

    def objective(self, at: Minimum) -> Objective:
        """Return the deviance with its derivatives by differences."""
        ranges = cast("Ranges", at.state)
        stencil = self._stencil(at.data, ranges)

        @lru_cache(maxsize=2)
        def hessian(point: bytes) -> Floats:
            x = np.frombuffer(point)
            with np.errstate(all="ignore"):
                return stencil.expansion(x, stencil.function(x), self._moving)[1]

        return Objective(
            stencil.function,
            lambda x: stencil.gradient(x, self._moving),
            lambda x: hessian(x.tobytes()),
            *self._bounds(ranges),
        )

    def twice_nll(self, at: Minimum) -> float:
        """Return the cost's own value at a fit, on the scale of -2 ln L."""
        return self._value(at.x)

    @property
    def input_names(self) -> list[str]:
        """A name for each datum. `by_input` gathers them into the model's inputs."""
        return [f"datum {i}" for i in range(self.observed.size)]

    def input_slopes(self, high: Minimum, low: Minimum) -> Floats:
        """Return the partial derivatives, which at a minimum are the whole ones."""
        return self._slopes(high.x) - self._slopes(low.x)

    def asimov_slopes(self, high: Minimum, low: Minimum, source: Minimum | None) -> Floats:
        """Follow the Asimov set back to the data."""
        if source is None:
            return np.zeros(self.observed.size)
        return self.prediction_slopes(self.input_slopes(high, low), source)

    def prediction_slopes(self, in_asimov: Floats, source: Minimum) -> Floats:
        """Turn slopes in a fit's prediction into those in its data, by one solve of the Hessian."""
        objective = self.objective(source)
        hessian, x = objective.hessian(source.x), source.x
        steps = _STEP * self._steps
        free = np.flatnonzero((x - steps > objective.lower) & (x + steps < objective.upper))
        moves = np.diag(steps)[free]
        in_x = [in_asimov @ (self.asimov(x + move) - self.asimov(x - move)) / 2 for move in moves]
        adjoint = np.linalg.lstsq(moves @ hessian @ moves.T, np.array(in_x), rcond=1e-9)[0]
        slopes = np.zeros(self.observed.size)
        for move, share in zip(moves, adjoint, strict=True):
            slopes -= share * (self._slopes(x + move) - self._slopes(x - move)) / 2
        return slopes

    def by_input(self, slopes: Floats, best: Minimum) -> dict[str, float]:
        """Gather a result's slopes in the data into those in the model's inputs."""
        with np.errstate(all="ignore"):
            parts = [term.per_input(part, best.x) for term, part in self.split(slopes)]
        hidden = all(isinstance(term, Opaque) for term in self._terms)
        if hidden and slopes.any() and np.linalg.norm(parts) < 1e-3 * self.distance(best, 1.0):
            parts = [np.full(len(parts), np.nan)]  # without curvature the fluctuation is unknown
        names = (name for term in self._terms for name in term.names)
        return dict(zip(names, np.concatenate(parts).tolist(), strict=True))

    def expectations(self, at: Minimum) -> dict[str, float]:
        """Return the expectation of each count."""
        with np.errstate(all="ignore"):
            return {
                name: mean
                for term in self._terms
                if isinstance(term, Counts)
                for name, mean in zip(term.names, term.expectations(at.x).tolist(), strict=True)
            }

    def split(self, data: Floats) -> Iterator[tuple[Term, Floats]]:
        """Yield each term with its part of some data."""
        return ((term, data[part]) for term, part in zip(self._terms, self._parts, strict=True))

    def deviance(self, data: Floats, x: Floats) -> float:
        """Return the deviance, or infinity where it is not defined."""
        return guarded(lambda y: sum(term.deviance(y, part) for term, part in self.split(data)), x)

    def reach(self) -> float:
        """Return the upper bound of the parameter of interest, if the cost is undefined beyond."""
        x, bound = self._rough.copy(), float(self._space.upper[self._space.poi])
        x[self.pois] = 10 * bound
        data = (self.observed, self.asimov(self._rough))
        defined = bound < np.inf and all(self.deviance(one, x) < np.inf for one in data)
        return np.inf if defined else bound

    def distance(self, at: Minimum, rise: float) -> float:
        """Return about how far the parameter of interest alone must grow to add some deviance."""
        poi, x = self._space.poi, at.x.copy()
        step = float(self._steps[poi])
        for _ in range(2000):
            x[poi] = at.x[poi] + step
            if not self.deviance(at.data, x) < at.deviance + rise:
                break
            step *= 2
        return step

    @cached_property
    def _rough(self) -> Floats:
        """The best of the fits by Newton's steps and by MIGRAD, since a start may be far off."""
        start, poi, data = self._space.start, self._space.poi, self.observed
        if start[poi] == 0:  # it says nothing of the units, and may leave events unexplained
            trials = np.tile(start, (42, 1))
            trials[1:, poi] = np.minimum(np.logspace(-40, 40, 41), self._space.upper[poi])
            values = [self.deviance(data, x) for x in trials]
            start = trials[np.argmin(values)] if min(values) < values[0] - 100 else start
        fits = [self.attempt(data, x, {}) for x in (self._by_migrad(data, start, {}), start)]
        best = min(filter(None, fits), key=lambda fit: fit.deviance, default=None)
        return best.x if best else start

    def _slopes(self, x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.concatenate([term.slopes(x) for term in self._terms])

    def _by_migrad(self, data: Floats, start: Floats, ranges: Ranges) -> Floats:
        with np.errstate(all="ignore"):
            return by_migrad(self._stencil(data, ranges), start, *self._bounds(ranges))

    def _bounds(self, ranges: Ranges) -> tuple[Floats, Floats]:
        lower, upper = self._space.lower.copy(), self._space.upper.copy()
        for index, (low, high) in ranges.items():
            lower[index], upper[index] = low, high
        return lower, upper

    def _stencil(self, data: Floats, ranges: Ranges) -> Stencil:
        lower, upper = self._bounds(ranges)
        lower, upper = np.minimum(lower, self._space.lower), np.maximum(upper, self._space.upper)
        return Stencil(partial(self.deviance, data), lower, upper, self._steps)
