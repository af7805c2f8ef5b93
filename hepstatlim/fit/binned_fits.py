"""The fits of a binned model, on the compiled kernels."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from typing import cast

import numpy as np
from scipy.special import gammaln, xlogy

from hepstatlim.fit.blocks import dense_hessian, local_bins
from hepstatlim.fit.flatten import flatten
from hepstatlim.fit.kernels.arrays import (
    UNCONSTRAINED,
    Known,
    Problem,
    Tables,
    workspace,
)
from hepstatlim.fit.kernels.deviance import deviance, gradient
from hepstatlim.fit.kernels.hessian import hessian
from hepstatlim.fit.kernels.minima import draw_in, factors_positive
from hepstatlim.fit.kernels.search import newton_search, search
from hepstatlim.fit.likelihood import Minimum, Objective, Ranges
from hepstatlim.fit.minuit import migrad
from hepstatlim.fit.scatter import has_large_factors, loose_factors, scattered, wild_parameters
from hepstatlim.fit.wells import Wells
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN, POISSON
from hepstatlim.model.errors import FitError

_SLIGHT_DIP = 0.2


class BinnedFits:
    """Minima for data that are the counts, then the centre of each parameter's constraint."""

    def __init__(self, model: Model, minimizer: str = "newton") -> None:
        self.parameters, self._tables = flatten(model)
        self._index = {p.name: i for i, p in enumerate(self.parameters)}
        self.pois = [self._index[model.poi]] if model.poi in self._index else []
        self._model, self._minimizer = model, minimizer
        self._bins = len(model.bin_names)
        self._nominal = np.array([p.nominal for p in self.parameters], dtype=float)
        self._point, self._work = workspace(self._tables)
        self._wells = Wells(self._tables, self._point, self._work)
        self._lower = np.array([p.start if p.fixed else p.lower for p in self.parameters])
        self._upper = np.array([p.start if p.fixed else p.upper for p in self.parameters])
        self._constrained = self._tables.constraint_kind != UNCONSTRAINED

    @cached_property
    def observed(self) -> Floats:
        """The observed counts and auxiliary measurements."""
        centres = [p.constraint.centre if p.constraint else 0.0 for p in self.parameters]
        return np.concatenate([self._model.counts, centres])

    def starts(self, data: Floats | None) -> Floats:
        """Return the nominal parameters, with the signal strength from least squares, or 0."""
        x = self._nominal.copy()
        signal, background = self._model.signal_yields, self._model.background_yields
        x[self.pois] = 0.0
        if data is not None and signal.any():
            counts = data[: self._bins]
            weighted = signal / np.maximum(np.maximum(counts, background), 1.0)
            excess = weighted @ (counts - background), weighted @ (counts * (background == 0))
            x[self.pois] = max(*excess, 0.0) / (weighted @ signal)
        return x

    def asimov(self, x: Floats) -> Floats:
        """Return the counts and auxiliary measurements that the parameters predict."""
        deviance(self._tables, self._problem(np.zeros(self._bins + x.size), {}), x, self._point)
        return self._predicted(x)

    def minimize(
        self, data: Floats, start: Floats, ranges: Ranges, *, other_wells: bool = True
    ) -> Minimum:
        """Return the lowest minimum. MIGRAD takes over where Newton's steps fail."""
        by_migrad = partial(search.py_func, self._migrad)  # type: ignore[attr-defined]
        for minimiser in (newton_search, by_migrad)[self._minimizer == "minuit" :]:
            run = partial(self._run, minimiser, data, ranges=ranges, other_wells=other_wells)
            if found := run(start) or run(self.starts(data)):
                return self._sound(found, ranges)
        raise FitError(
            "The fit found no minimum, by Newton's method or by MIGRAD. Check the model for a "
            "parameter that nothing measures, and for variations that make a yield negative."
        )

    def _sound(self, fit: Minimum, ranges: Ranges) -> Minimum:
        """Replace a fit at which a polynomial is well below 0 by that from the nominal values.

        If those lead there too, or the dip is slight, it is the minimum that the model has.
        """
        if self._point.least_polynomial[0] > -_SLIGHT_DIP:
            return fit
        start = np.where(self._constrained, fit.data[self._bins :], self.starts(fit.data))
        return self.attempt(fit.data, start, ranges) or fit

    def attempt(
        self, data: Floats, start: Floats, ranges: Ranges, known: Known | None = None
    ) -> Minimum | None:
        """Return the minimum that Newton's steps reach first, if no polynomial is negative there.

        That is stricter than `minimize`, which has to return something.
        """
        found = self._run(newton_search, data, start, ranges, other_wells=False, known=known)
        return found if factors_positive(self._tables, self._point) else None

    def _run(
        self,
        minimiser: Callable[..., float],
        data: Floats,
        start: Floats,
        ranges: Ranges,
        *,
        other_wells: bool = True,
        known: Known | None = None,
    ) -> Minimum | None:
        problem = self._problem(data, ranges)
        x = np.minimum(np.maximum(start, problem.lower), problem.upper)
        known = known or Known(x, np.inf, np.inf)
        descend = partial(minimiser, self._tables, problem, x, self._point, self._work)
        sifted = other_wells and self._wells.sifted and not self.gave_up
        value = descend(other_wells and not sifted, known)
        if sifted and value < np.inf and self._wells.in_doubt(problem, x):
            value = descend(True, known)
        if not value < np.inf:
            return None
        slopes = np.empty(x.size)
        gradient(self._tables, x, self._point, slopes)
        return Minimum(x, value, slopes, data, self._predicted(x), problem)

    @cached_property
    def wild(self) -> int:
        """How many parameters change a factor by more than e per standard deviation."""
        return wild_parameters(self._tables, self._lower < self._upper)

    def other_minima(self, at: Minimum, ranges: Ranges, within: float) -> Iterator[Minimum | None]:
        """Yield the fit from each of the `other_starts`: None if it leads back, or far above."""
        known = Known(at.x, at.deviance, at.deviance + within)
        for start in () if self.gave_up else self.other_starts(at, wary=True):
            self._work.descents[0] -= 1
            if self.gave_up:
                return
            yield self.attempt(at.data, start, ranges, known)

    @property
    def gave_up(self) -> bool:
        """Whether the search for other minima has run out. Later fits take the nearest one."""
        return bool(self._work.descents[0] < 0)

    def other_starts(self, at: Minimum, *, wary: bool = False) -> Iterator[Floats]:
        """Yield scattered starts, unless the fit is shown to be the lowest.

        That proof takes variations to add. To be ``wary`` is not to trust it beside large factors,
        unless the model is too large for that.
        """
        problem = cast("Problem", at.state)
        movable = self._lower < self._upper
        movable[self.pois] = False
        off = np.flatnonzero(loose_factors(self._tables, movable) & (at.x == 0)).tolist()
        bounds = {i: (problem.lower[i], problem.upper[i]) for i in self.pois}
        wary = wary and not (self.wild or self._wells.sifted)
        doubt = self._wells.in_doubt(problem, at.x)
        doubt |= wary and has_large_factors(self._tables, movable)
        for start in scattered(self._tables, at.x, problem.centres, movable, other_wells=doubt):
            draw_in(self._tables, problem, at.x, at.deviance, start, self._point)
            # Held on at first, since a factor falls back to 0 before the rest has moved to suit it.
            on = {i: (min(start[i], problem.upper[i]),) * 2 for i in off}
            held = self.attempt(at.data, start, bounds | on) if off else None
            yield held.x if held else start

    def objective(self, at: Minimum) -> Objective:
        """Return the kernels as plain functions of the parameters."""
        return self._objective(cast("Problem", at.state))

    def for_toys(self) -> tuple[Tables, Problem]:
        """Return the tables, and a new problem for the toys' data to be written into."""
        return self._tables, self._problem(np.zeros(self._bins + self._lower.size), {})._replace(
            toy=True
        )

    def twice_nll(self, at: Minimum | None = None) -> float:
        """Return -2 ln L of the observed data with all constants, at a fit or at the start."""
        if at is None:
            x = np.array([p.start for p in self.parameters], dtype=float)
            value = deviance(self._tables, self._problem(self.observed, {}), x, self._point)
        else:
            value = at.deviance
        kind, weight = self._tables.constraint_kind, self._tables.constraint_weight
        events = weight * self.observed[self._bins :]

        value += _saturated(self._model.counts) + _saturated(events[kind == POISSON])
        passed, total = events[kind == BINOMIAL], weight[kind == BINOMIAL]
        value += _saturated(passed) + _saturated(total - passed) - _saturated(total)
        return value + float(np.log(2 * np.pi / weight[kind == GAUSSIAN]).sum())

    def _problem(self, data: Floats, ranges: Ranges) -> Problem:
        lower, upper = self._lower.copy(), self._upper.copy()
        for index, (low, high) in ranges.items():
            lower[index], upper[index] = low, high
        counts, centres = data[: self._bins], data[self._bins :]
        return Problem(counts, centres, lower, upper, np.zeros(self._bins), np.zeros(self._bins))

    def _predicted(self, x: Floats) -> Floats:
        counts = np.where(self._point.expected > 1e-30, self._point.expected, 0.0)
        return np.concatenate([counts, x * self._constrained])

    def _objective(self, problem: Problem) -> Objective:
        def value(x: Floats) -> float:
            return deviance(self._tables, problem, x, self._point)

        def slopes(x: Floats) -> Floats:
            value(x)
            out = np.empty(x.size)
            gradient(self._tables, x, self._point, out)
            return out

        @lru_cache(maxsize=1)  # MIGRAD asks again for the one that scaled its parameters
        def remembered(x: bytes, indices: bytes) -> Floats:
            value(at := np.frombuffer(x).copy())
            hessian(self._tables, at, self._point, self._work)
            return dense_hessian(self._tables, self._work, np.frombuffer(indices, np.intp))

        def block(x: Floats, indices: np.ndarray) -> Floats:
            return remembered(np.asarray(x, float).tobytes(), indices.astype(np.intp).tobytes())

        def whole(x: Floats) -> Floats:
            return block(x, np.arange(len(x))).copy()

        return Objective(value, slopes, whole, problem.lower, problem.upper, block)

    def _migrad(self, _: Tables, problem: Problem, x: Floats, *__: object) -> float:
        objective = self._objective(problem)
        found = migrad(objective, x, self._tables.kinked)
        if found is None:
            return np.inf
        x[:] = found
        return objective.value(x)

    @cached_property
    def _local_bins(self) -> np.ndarray:
        return local_bins(self._tables)

    def _jacobian(self) -> Floats:
        local = np.zeros((self._bins, self._local_bins.size))
        local[self._local_bins, np.arange(self._local_bins.size)] = self._work.local_slope
        return np.hstack([self._work.left[: self._bins], local])


def _saturated(counts: Floats) -> float:
    """Return the sum of -2 ln P(n | n), by Stirling's series where the terms would cancel."""
    few, many = counts[counts < 1e4], counts[counts >= 1e4]
    exact = 2 * np.sum(few - xlogy(few, few) + gammaln(few + 1))
    return float(exact + np.sum(np.log(2 * np.pi * many) + 1 / (6 * many)))
