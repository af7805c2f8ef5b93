"""The fits that the diagnostics of one model share, with blinding settled in one place."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.covariance import Covariance, covariance_at
from hepstatlim.fit.likelihood import Minimum, Ranges
from hepstatlim.fit.profile import best_fit
from hepstatlim.methods.fitting import fit_warnings, profile_errors
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.diagnostic import NotApplicableError
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options
from hepstatlim.model.parameter_results import Pull
from hepstatlim.model.parameters import Parameter
from hepstatlim.studies.fit_errors import within_ranges

MOST_PARAMETERS = 2000  # the covariance is a dense matrix


class Fitted:
    """The best fit of a model to its data, with the signal strength in a range."""

    def __init__(
        self, likelihood: BinnedLikelihood, span: tuple[float, float], starts: list[Floats]
    ) -> None:
        self.likelihood, self.poi, self.span = likelihood, likelihood.pois[0], span
        self.ranges = {self.poi: span}
        self.index = {p.name: i for i, p in enumerate(likelihood.parameters)}
        self.best = best_fit(likelihood, likelihood.observed, starts, self.ranges)
        self.warnings = tuple(fit_warnings(likelihood, self.best, with_poi=True))

    @cached_property
    def mu(self) -> float:
        """The signal strength."""
        return cleaned(float(self.best.x[self.poi]), self.errors[self.poi])

    @cached_property
    def parabola(self) -> Covariance:
        """The covariance from the curvature alone."""
        return covariance_at(self.likelihood, self.best)

    @cached_property
    def covariance(self) -> Covariance:
        """The covariance of the parameters."""
        return within_ranges(self.parabola, self.likelihood.parameters)

    @cached_property
    def errors(self) -> Floats:
        """The parabolic errors, or the profile error where a bound or an empty bin holds one."""
        errors, objective = self.covariance.errors, self.likelihood.objective(self.best)
        for i in np.flatnonzero((errors == 0) & (objective.lower < objective.upper)).tolist():
            errors[i] = max(map(abs, self.profile_errors(i)))
        return errors

    def holding(self, indices: Iterable[int]) -> Ranges:
        """Return the ranges that hold some parameters at the best fit."""
        return self.ranges | {i: (self.best.x[i],) * 2 for i in indices}

    def profile_errors(self, index: int, held: Iterable[int] = ()) -> tuple[float, float]:
        """Return the signed moves of a parameter that raise the deviance by 1."""
        ranges, guess = self.holding(held), self.covariance.errors[index]
        down, up = profile_errors(self.likelihood, self.best, ranges, index, guess)
        return cleaned(down, up), cleaned(up, down)

    def moved(self, index: int, value: float, ranges: Ranges) -> Minimum:
        """Return the fit with one parameter held, started where the covariance expects it."""
        column, x = self.covariance.matrix[index], self.best.x
        start = x + column * ((value - x[index]) / column[index]) if column[index] else x
        held = {**ranges, index: (value, value)}
        found = self.likelihood.attempt(self.best.data, start, held)
        return found or self.likelihood.minimize(self.best.data, x, held)

    def pull(self, parameter: Parameter) -> Pull:
        """Return a parameter before and after the fit."""
        i = self.index[parameter.name]
        value, error = float(self.best.x[i]), float(self.errors[i])
        move = cleaned(value - parameter.nominal, error)
        width = prefit_width(parameter, move)
        return Pull(
            value=parameter.nominal + move,
            error=error,
            nominal=parameter.nominal,
            width=width,
            pull=width and move / width,
            constraint=width and error / width,
        )


def cleaned(value: float, error: float) -> float:
    """Return 0 for a value that is below the precision of a fit with this error."""
    return 0.0 if abs(value) <= 1e-6 * abs(error) < math.inf else value


def prefit_width(parameter: Parameter, side: float = 0.0) -> float | None:
    """Return the standard deviation of a constraint. One that counted nothing has one event's."""
    if (constraint := parameter.constraint) is None:
        return None
    if constraint.kind == GAUSSIAN:
        return math.sqrt(constraint.variance) * (1 + float(np.sign(side)) * parameter.skew)
    return max(math.sqrt(constraint.variance), 1 / constraint.weight)


class Diagnosis:
    """A model and its fits. The model that arrives here has already lost any blind data."""

    def __init__(
        self, model: Model, options: Options, poi_bounds: tuple[float, float] | None = None
    ) -> None:
        if len(model.parameters) > MOST_PARAMETERS:
            raise InputError(
                f"Diagnostics take up to {MOST_PARAMETERS} parameters, and the model has "
                f"{len(model.parameters)}. Leave some channels out with mask."
            )
        if all(p.name != model.poi for p in model.parameters):
            model = model._changed(parameters=(*model.parameters, Parameter(model.poi, 0.0)))
        self.model, self.options, self._poi_bounds = model, options, poi_bounds
        self.hidden = model.blind and options.inject is None

    @cached_property
    def visible(self) -> Model | None:
        """The channels whose data may be shown, if there are any."""
        if not self.hidden:
            return self.filled
        control = tuple(c for c in self.model.channels if c.observed is not None)
        return Model(control, self.model.parameters, self.model.poi) if control else None

    @cached_property
    def filled(self) -> Model:
        """The model with a prediction in place of any blind data."""
        model = self.model
        if not model.blind:
            return model
        if self.options.inject is not None:
            return model.injected(self.options.inject)
        values = {p.name: p.nominal for p in model.parameters} | self.null_values
        counts = [
            channel.observed or np.maximum(sum(channel.yields(values)), 0.0)
            for channel in model.channels
        ]
        return model.with_counts(np.concatenate(counts).tolist())

    @cached_property
    def null_values(self) -> dict[str, float]:
        """The parameters fitted to the visible data without signal."""
        if self.visible is None:
            return {self.model.poi: 0.0}
        fit = self.visible_fit if self.hidden else self._fit(self._likelihood, (0.0, 0.0))
        return {p.name: float(fit.best.x[fit.index[p.name]]) for p in self.model.parameters}

    @cached_property
    def fit(self) -> Fitted:
        """The fit to the `filled` model, as `hepstatlim.fit` does it."""
        poi = self._likelihood.parameters[self._likelihood.pois[0]]
        own = (poi.start, poi.start) if poi.fixed else (poi.lower, poi.upper)
        span = self._poi_bounds or own if self.model.has_signal else (0.0, 0.0)
        return self._fit(self._likelihood, span)

    @cached_property
    def free_fit(self) -> Fitted:
        """The fit in which no bound stops the signal strength, unless the caller gave one."""
        if self._poi_bounds or not self.model.has_signal:
            return self.fit
        return Fitted(self._likelihood, (-math.inf, math.inf), [self.fit.best.x])

    @cached_property
    def visible_fit(self) -> Fitted:
        """The fit to real data alone: while blind, to the control regions without signal."""
        if self.visible is None:
            raise NotApplicableError(
                "Every channel is blind, so there are no data to fit. Name some under control."
            )
        if not self.hidden:
            return self.fit
        return self._fit(BinnedLikelihood(self.visible, self.options.minimizer), (0.0, 0.0))

    def needs_signal(self) -> None:
        """Refuse a diagnostic of the signal strength in a model without one."""
        if not self.model.has_signal:
            raise NotApplicableError(
                "The model expects no signal. A background-only workspace needs a patch."
            )

    def measuring_fit(self) -> Fitted:
        """Return the `free_fit`, if it measures the signal strength."""
        self.needs_signal()
        fit = self.free_fit
        if fit.covariance.unmeasured[fit.poi]:
            raise NotApplicableError(
                f"Nothing measures {self.model.poi!r}: a free parameter can cancel any change of "
                "it. Fix that parameter, or add the channel that measures it."
            )
        return fit

    def record(
        self, *warnings: str, visible: bool = False, fit: Fitted | None = None
    ) -> dict[str, Any]:
        """Return the fields that every `Diagnostic` has."""
        model, inject = self.model, self.options.inject
        data = "observed" if inject is None else f"the prediction for {model.poi} = {inject:g}"
        if self.hidden and self.visible is None:
            data = "blind: none" if visible else "blind: the nominal background"
        elif self.hidden:
            rest = "" if visible else ", and their prediction without signal elsewhere"
            data = f"blind: the control regions{rest}"
        if fit and fit is not self.fit and not self.fit.span[0] <= fit.mu <= self.fit.span[1]:
            data += (
                f"; here {model.poi} may pass the bound that holds it at {self.fit.mu:g} elsewhere"
            )
        return {
            "blind": model.blind,
            "data": data,
            "poi_name": model.poi,
            "unit": model.unit,
            "conventions": model.conventions,
            "warnings": tuple(dict.fromkeys(warnings)),
        }

    @cached_property
    def _likelihood(self) -> BinnedLikelihood:
        return BinnedLikelihood(self.filled, self.options.minimizer)

    @staticmethod
    def _fit(likelihood: BinnedLikelihood, span: tuple[float, float]) -> Fitted:
        data, start = likelihood.observed, likelihood.starts(None)
        if span == (0.0, 0.0):
            return Fitted(likelihood, span, [start])
        null = likelihood.minimize(data, start, {likelihood.pois[0]: (0.0, 0.0)})
        return Fitted(likelihood, span, [likelihood.starts(data), null.x])
