"""The plane of two parameters of a binned model, on the compiled likelihood."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.laws import Laws
from hepstatlim.fit.minuit import step_sizes
from hepstatlim.fit.profile import Profile, best_fit, explored, lowest
from hepstatlim.fit.rivals import with_rivals
from hepstatlim.fit.roots import distance_to_rise
from hepstatlim.fit.toys import Rival, ToyFitter
from hepstatlim.fit.yield_likelihood import Fits
from hepstatlim.methods.regions.plane import Best, Survey, ToyStatistic
from hepstatlim.model.arrays import Floats
from hepstatlim.model.axes import Axis, checked_axis, two_names
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError, InputError, nearest
from hepstatlim.model.parameters import Parameter
from hepstatlim.parallel import generator
from hepstatlim.progress import progress

_PILOT_TOYS = 150
_NO_YIELD = 1e-6  # of the count. A point with less, and no fit, cannot have given the data
_IMPOSSIBLE = 1e4  # the rise that it is given


class BinnedPlane:
    """A `Plane`. Without a stated range an axis ends where the root of the rise is ``reach``."""

    first_lines, threads = 17, True

    def __init__(self, model: Model, parameters: Any, reach: float) -> None:
        names = two_names(parameters)
        spans = parameters if isinstance(parameters, Mapping) else {}
        stated = {n: checked_axis(n, span) for n, span in spans.items() if span is not None}
        self._model = _with_ranges(model, names, stated)
        self._likelihood = likelihood = BinnedLikelihood(self._model)
        self.constrained: Sequence[Parameter] = likelihood.parameters
        self.laws = Laws.of(len(model.bin_names), likelihood.parameters)
        self.observed = data = likelihood.observed
        self._pair = [[p.name for p in likelihood.parameters].index(name) for name in names]
        best = best_fit(likelihood, data, [likelihood.starts(data), likelihood.starts(None)], {})
        self._minima = explored(likelihood, best, {})
        first, second = (
            stated.get(name) or self._window(index, reach)
            for name, index in zip(names, self._pair, strict=True)
        )
        self.axes = first, second

    def held(self, shares: Floats) -> Fits:
        """Return the fit of the nuisances to the observed data at each point."""
        points = np.column_stack(list(map(Axis.value, self.axes, shares.T)))
        rivals = [fit.x for fit in self._minima[:3]]
        fits: list[tuple[float, Floats, Floats]] = []
        with progress("Fits", len(points)) as advance:
            for i, point in enumerate(points):
                onward = i > 0 and shares[i, 0] == shares[i - 1, 0]
                start = fits[-1][1] if onward else rivals[0]
                fits.append(self._fit(point, [start, *rivals * (len(rivals) > 1)]))
                advance()
        return Fits(*map(np.array, zip(*fits, strict=True)))

    def carried(self, x: Floats, to: Floats) -> Floats:
        """Return what the nuisances of some fits predict at the points of others."""
        moved = x.copy()
        moved[:, self._pair] = to[:, self._pair]
        return np.array([self._likelihood.asimov(row) for row in moved])

    def best(self, survey: Survey) -> Best:
        """Return the best fit, which the grid's lowest point may still improve."""
        start = survey.fits.x.reshape(-1, len(self.constrained))[survey.fits.deviance.argmin()]
        fit = best_fit(
            self._likelihood, self.observed, [self._minima[0].x, start], {}, explore=False
        )
        self._minima.insert(0, fit)
        values = dict(zip((p.name for p in self.constrained), fit.x.tolist(), strict=True))
        names = [axis.name for axis in self.axes] + [p.name for p in self._model.parameters]
        return Best(fit.deviance, fit.expected, {name: values[name] for name in names})

    def toy_statistic(self, survey: Survey) -> ToyStatistic:
        """Return what fits the toys, with starts for the other minima that some have."""
        likelihood, best, index = self._likelihood, self._minima[0], self._pair[0]
        bounds = np.array([[self.constrained[index].lower, self.constrained[index].upper]])
        others = [Rival(fit.x, 0, index) for fit in self._minima[1:4]]
        fitter = ToyFitter(
            self._model, "newton", *likelihood.for_toys(), index, bounds, best.x[None], others
        )
        levels = generator(0).random((_PILOT_TOYS, self.observed.size))
        pilot = self.laws.quantiles(best.expected, levels)
        other = self._pair[1]
        return _ToyStatistic(
            with_rivals(fitter, likelihood, pilot), other, self.constrained[other].name
        )

    def _fit(self, point: Floats, starts: list[Floats]) -> tuple[float, Floats, Floats]:
        ranges = {index: (at, at) for index, at in zip(self._pair, point, strict=True)}
        try:
            fit = lowest(self._likelihood, self.observed, starts, ranges)
        except FitError:
            x = self._minima[0].x.copy()
            x[self._pair] = point
            expected, bins = self._likelihood.asimov(x), self.laws.bins
            if (expected[:bins] > _NO_YIELD * self.observed[:bins]).all():
                raise
            return self._minima[0].deviance + _IMPOSSIBLE, x, expected
        return fit.deviance, fit.x, fit.expected

    def _window(self, index: int, reach: float) -> Axis:
        """Return the range that holds the surroundings of every competing minimum."""
        likelihood, p, ends = self._likelihood, self.constrained[index], []
        for fit in self._minima[:3]:
            guess = step_sizes(likelihood.objective(fit).hessian(fit.x), fit.x)[index]
            for bound in (p.lower, p.upper):
                profile = Profile(likelihood, self.observed, index, fit.x)
                end = fit.x[index] + distance_to_rise(profile, fit, reach**2, bound, guess)
                ends.append(bound if math.isclose(end, bound, rel_tol=1e-12) else end)
        low, high = max(min(ends), p.lower), min(max(ends), p.upper)
        if not math.isfinite(high - low):
            raise InputError(
                f"The data do not bound {p.name!r}. State its physical range, "
                f"as in parameters={{{p.name!r}: (0, 10), ...}}."
            )
        return Axis(p.name, float(low), float(high))


@dataclass(frozen=True)
class _ToyStatistic:
    """The fitter holds the first parameter by its ranges, and the second by the model's bounds."""

    fitter: ToyFitter
    other: int
    other_name: str

    def __call__(self, x: Floats, expected: Floats, data: Floats) -> Floats:
        free, value = replace(self.fitter, starts=x[None]), x[self.other]
        lower, upper = free.problem.lower.copy(), free.problem.upper.copy()
        lower[self.other] = upper[self.other] = value
        held = replace(
            free,
            model=_with_ranges(free.model, [], {self.other_name: Axis("", value, value)}),
            problem=free.problem._replace(lower=lower, upper=upper),
            ranges=np.full((1, 2), x[free.poi]),
        )
        high, low = (fitter(data)[:, 0, 0] for fitter in (held, free))
        high[np.isinf(high) | np.isinf(low)] = np.nan
        return np.maximum(high - low, 0.0)


def _with_ranges(model: Model, names: Sequence[str], stated: Mapping[str, Axis]) -> Model:
    """Return the model with other bounds, and with no input that rescales."""
    known = {p.name: p for p in model.parameters}
    for name in names:
        if name not in known:
            raise InputError(f"The model has no parameter {name!r}. {nearest(name, known)}")
        if known[name].fixed or (known[name].lower == known[name].upper and name not in stated):
            raise InputError(f"The model fixes {name!r}. Name a parameter that the fit moves.")
    if model.poi in known:  # as for a limit, whatever the file says
        known[model.poi] = known[model.poi]._replace(lower=0.0, upper=math.inf)
    for name, (_, lower, upper, _) in stated.items():
        p = known[name]
        least, most = p.constraint.support if p.constraint else (-math.inf, math.inf)
        if lower < least or upper > most:
            raise InputError(f"The range of {name!r} must lie within {least:g} to {most:g}.")
        known[name] = p._replace(lower=lower, upper=upper)
    return model._changed(
        parameters=tuple(
            p._replace(
                rescales=False, start=p.start if p.fixed else min(max(p.start, p.lower), p.upper)
            )
            for p in known.values()
        )
    )
