"""The minimum of a cost with its covariance, and the user's function behind such a cost."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from iminuit.util import describe

from hepstatlim.fit.cost import CostLikelihood
from hepstatlim.fit.likelihood import Minimum
from hepstatlim.fit.profile import Profile, best_fit
from hepstatlim.methods.fitting import fit_warnings, profile_errors
from hepstatlim.model.arrays import Floats
from hepstatlim.model.cost import CostModel, Limits
from hepstatlim.model.errors import FitError, InputError, nearest


class Function:
    """A user's ``f(x, a, b, ...)``, some of whose arguments are fitted and the rest constant."""

    def __init__(
        self,
        function: Any,
        start: Mapping[str, float],
        constants: Mapping[str, float],
        limits: Limits,
    ) -> None:
        if not callable(function):
            raise InputError(f"model must be a function f(x, a, b, ...), not {function!r:.60}.")
        if not isinstance(start, Mapping) or not start:
            raise InputError('start names the parameters with a rough value each, as {"tau": 1.0}.')
        annotated = dict(list(describe(function, annotations=True).items())[1:])
        self._function, self._order = function, list(annotated or [*start, *constants])
        for name in (name for name in (*start, *constants) if name not in self._order):
            raise InputError(f"The model has no argument {name!r}. {nearest(name, self._order)}")
        for name in (name for name in self._order if (name in start) == (name in constants)):
            raise InputError(f"Give {name!r} either in start, to fit it, or in constants.")
        self.names = [name for name in self._order if name in start]
        self.start = {name: start[name] for name in self.names}
        self.limits = {name: annotated.get(name) for name in self.names} | dict(limits)

    def given(self, constants: Mapping[str, float]) -> Callable[..., Floats]:
        """Return it as a function of x and the fitted parameters alone."""

        def function(x: Floats, *values: float) -> Floats:
            known = dict(zip(self.names, values, strict=True), **constants)
            y = np.asarray(self._function(x, *(known[name] for name in self._order)), dtype=float)
            if y.shape not in ((), x.shape[-1:]):
                raise InputError(f"The model must give one value for each x, not shape {y.shape}.")
            return y if y.ndim else np.full(x.shape[-1], y)

        return function

    def model(self, cost: Any, start: Mapping[str, float], poi: str | None = None) -> CostModel:
        """Return a cost of the fitted parameters as a model."""
        poi = poi or self.names[0]
        limits = {name: ends for name, ends in self.limits.items() if ends is not None}
        return CostModel(
            cost, poi=poi, start=start, limits={poi: (None, None)} | limits, errordef=1
        )


class Estimation:
    """The best fit of a cost."""

    @np.errstate(over="ignore", invalid="ignore")  # a fit without a minimum runs far away
    def __init__(self, model: CostModel, *, near: bool = False) -> None:
        self._likelihood = likelihood = CostLikelihood(model)
        self._names, data = model.names, likelihood.observed
        self.best: Minimum = (
            likelihood.minimize(data, model.space.start, {})
            if near
            else best_fit(likelihood, data, [likelihood.starts(data)], {}, explore=False)
        )
        self.values = dict(zip(model.names, self.best.x.tolist(), strict=True))
        self.warnings = fit_warnings(likelihood, self.best, with_poi=True)

    @cached_property
    @np.errstate(over="ignore", invalid="ignore")
    def covariance(self) -> Floats:
        """The inverse curvature of -ln L. Where that is no parabola, the profile sets the error."""
        likelihood, best = self._likelihood, self.best
        objective = likelihood.objective(best)
        inside = (best.x > objective.lower) & (best.x < objective.upper)
        curvature = objective.hessian(best.x)[np.ix_(inside, inside)] / 2
        scale = np.sqrt(np.maximum(np.diag(curvature), 0.0))
        if (
            not scale.all()
            or (np.linalg.eigvalsh(curvature / scale / scale[:, None]) < 1e-14).any()
        ):
            raise self._unmeasured("every parameter")
        covariance = np.zeros((best.x.size,) * 2)
        inverse = np.linalg.inv(curvature / scale / scale[:, None]) / scale / scale[:, None]
        covariance[np.ix_(inside, inside)] = inverse
        for i in np.flatnonzero(objective.lower < objective.upper).tolist():
            error = float(np.sqrt(covariance[i, i]))
            moves = np.outer([-1, 1, -0.1, 0.1], covariance[i] / (error or 1.0))
            rises = [objective.value(best.x + move) - best.deviance for move in moves]
            wide, close = rises[:2], 50 * sum(rises[2:])  # all are 1 for a parabola
            if max(wide) > 0.5 and 1e-2 < min(wide) < 10 and abs(close - 1) < 0.1:
                continue
            down, up = profile_errors(likelihood, best, {}, i, error)
            profile, ends = (
                Profile(likelihood, best.data, i, best.x),
                best.x[i] + np.array([down, up]),
            )
            free = ends[
                ~np.isclose(ends, (objective.lower[i], objective.upper[i]), 1e-12, 1e-6 * error)
            ]
            # The search may also stop on a plateau, or where the fits of a flat valley give out.
            if up - down == np.inf or any(
                abs(profile.at(end).deviance - best.deviance - 1) > 0.1 for end in free
            ):
                raise self._unmeasured(repr(self._names[i]))
            if inside[i]:
                covariance[i] *= (up - down) / 2 / error
                covariance[:, i] *= (up - down) / 2 / error
            else:
                covariance[i, i] = (up - down) ** 2
        return covariance

    @staticmethod
    def _unmeasured(what: str) -> FitError:
        return FitError(
            f"The data do not determine {what}. Give a closer start, or move a parameter to "
            "constants. A density's normalisation is a parameter only with extended=True."
        )
