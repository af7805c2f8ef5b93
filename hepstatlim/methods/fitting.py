"""The maximum-likelihood fit of a model, with HESSE and MINOS errors."""

import math
from collections.abc import Collection

import numpy as np
from iminuit import Minuit

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.likelihood import Floats, Likelihood, Minimum, Objective, Ranges
from hepstatlim.fit.minuit import minuit_on, restricted, silent, step_sizes
from hepstatlim.fit.profile import Profile, best_fit
from hepstatlim.fit.roots import distance_to_rise
from hepstatlim.model.binned import Model
from hepstatlim.model.results import Fit


def fit_model(
    model: Model, minos: Collection[str], poi_bounds: tuple[float, float] | None, minimizer: str
) -> Fit:
    """Return the best fit, with profile errors for the parameters named in ``minos``."""
    likelihood = BinnedLikelihood(model, minimizer)
    data = likelihood.observed
    ranges = dict.fromkeys(likelihood.pois, poi_bounds) if poi_bounds else {}
    starts = [likelihood.starts(data)]
    if likelihood.pois:
        null = dict.fromkeys(likelihood.pois, (0.0, 0.0))
        starts.append(likelihood.minimize(data, likelihood.starts(None), null).x)
    best = best_fit(likelihood, data, starts, ranges)

    names = [p.name for p in model.parameters]
    position = {p.name: i for i, p in enumerate(likelihood.parameters)}
    order = np.array([position[name] for name in names])
    x, whole = best.x[order], likelihood.objective(best)
    objective = restricted(whole, best.x, order, np.zeros(x.size), np.ones(x.size))
    minuit, errors, warnings = _hesse(objective, x, names)
    moving = {name for name in names if not minuit.fixed[name]}
    if minuit.valid and (wanted := [name for name in minos if name in moving]):
        with silent(minuit):
            minuit.minos(*wanted)

    def profile_errors(name: str) -> tuple[float, float]:
        # MINOS gives the start. Its own fits know neither the zero-yield wall nor other minima.
        index, found = position[name], minuit.merrors.get(name)
        guesses = (found.lower, found.upper) if found and found.is_valid else (0.0, 0.0)
        return _profile_errors(likelihood, best, ranges, index, guesses)

    on_bound = (x <= objective.lower) | (x >= objective.upper)
    profiled = {
        name: profile_errors(name)
        for name, bounded in zip(names, on_bound, strict=True)
        if name in moving and (bounded or name in minos)
    }
    for i in np.flatnonzero(on_bound):  # no parabola describes a minimum on a bound
        errors[i] = max(map(abs, profiled.get(names[i], (errors[i],))))
    values = dict(zip(names, x.tolist(), strict=True))
    return Fit(
        poi=values.get(model.poi),
        poi_name=model.poi,
        values=values,
        errors=dict(zip(names, errors.tolist(), strict=True)),
        minos={name: profiled[name] for name in minos if name in profiled},
        twice_nll=likelihood.twice_nll(best),
        warnings=(*warnings, *bound_warnings(likelihood, best, with_poi=True)),
        minuit=minuit,
    )


def control_fit(model: Model, minimizer: str) -> dict[str, float]:
    """Return the parameters fitted to the channels that are not blind, without signal."""
    control = tuple(channel for channel in model.channels if channel.observed is not None)
    if not control:
        return {}
    likelihood = BinnedLikelihood(Model(control, model.parameters, model.poi), minimizer)
    null = dict.fromkeys(likelihood.pois, (0.0, 0.0))
    fit = best_fit(likelihood, likelihood.observed, [likelihood.starts(None)], null)
    return {p.name: value for p, value in zip(likelihood.parameters, fit.x, strict=True)}


def bound_warnings(likelihood: Likelihood, fit: Minimum, *, with_poi: bool = False) -> list[str]:
    """Name each parameter that a fit left on a bound which the input states."""
    return [
        f"Parameter {p.name!r} ends on its bound, {value:g}. Widen it, unless it is meant."
        for i, (p, value) in enumerate(zip(likelihood.parameters, fit.x.tolist(), strict=True))
        if p.stated_bounds and not p.fixed and value in (p.lower, p.upper)
        if i not in likelihood.pois or (with_poi and value != 0)
    ]


def _hesse(objective: Objective, x: Floats, names: list[str]) -> tuple[Minuit, Floats, list[str]]:
    """Return Minuit at the minimum, the parabolic errors, and any doubt about them."""
    hessian, fixed = objective.hessian(x), objective.lower == objective.upper
    unmeasured = ~fixed & ~hessian.any(axis=0) & (objective.gradient(x) == 0)
    on_bound = ~fixed & ((x <= objective.lower) | (x >= objective.upper))

    def started(held: np.ndarray) -> Minuit:
        minuit = minuit_on(objective, x, names)
        minuit.errors, minuit.fixed, minuit.tol = step_sizes(hessian, x), held.tolist(), 1e-4
        return minuit

    def parabolic(minuit: Minuit) -> Floats | None:
        if not minuit.nfit:
            return np.zeros(x.size)
        with silent(minuit):
            minuit.hesse()
        exact = (
            minuit.fmin and minuit.fmin.has_posdef_covar and not minuit.fmin.has_made_posdef_covar
        )
        return (
            np.sqrt(np.diag(minuit.covariance)) if exact and minuit.covariance is not None else None
        )

    minuit = started(fixed | unmeasured)
    for i in np.flatnonzero(~fixed).tolist():
        minuit.limits[i] = (objective.lower[i], objective.upper[i])
    if minuit.nfit:
        with silent(minuit):
            minuit.migrad()
    errors = parabolic(minuit)
    # Minuit's transformation distorts the curvature at a bound, so it is taken without limits.
    for held in (fixed | unmeasured, fixed | unmeasured | on_bound) if on_bound.any() else ():
        if (errors := parabolic(started(held))) is not None:
            break
    if errors is None:
        warning = (
            "Some parameters are degenerate, so there are no parabolic errors. Fix one of them."
        )
        return minuit, np.where(fixed, 0.0, math.inf), [warning]
    return minuit, np.where(unmeasured, math.inf, errors), []


def _profile_errors(
    likelihood: Likelihood, best: Minimum, ranges: Ranges, index: int, guesses: tuple[float, float]
) -> tuple[float, float]:
    objective = likelihood.objective(best)
    fallback = step_sizes(objective.hessian(best.x), best.x)[index]
    if slope := abs(best.gradient[index]):
        fallback = min(fallback, 1 / slope)
    down, up = (
        distance_to_rise(
            Profile(likelihood, best.data, index, best.x, ranges),
            best,
            1.0,
            bound[index],
            abs(guess) or fallback,
        )
        for bound, guess in zip((objective.lower, objective.upper), guesses, strict=True)
    )
    return float(down), float(up)
