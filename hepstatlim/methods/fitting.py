"""The maximum-likelihood fit of a model, with HESSE and MINOS errors."""

import math
from collections.abc import Collection
from functools import partial

import numpy as np
from iminuit import Minuit

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.cost import CostLikelihood
from hepstatlim.fit.likelihood import Likelihood, Minimum, Ranges
from hepstatlim.fit.minuit import hesse, named_minuit, step_sizes
from hepstatlim.fit.profile import Profile, best_fit
from hepstatlim.fit.roots import distance_to_rise
from hepstatlim.methods.bounds import on_stated_bounds
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.cost import CostModel
from hepstatlim.model.fit_results import Fit

_UNSEARCHED = (
    "The model is too large to search for all its minima, so the result rests on the lowest that "
    "was found. Noisy or one-sided templates cause them: smooth or symmetrise those."
)


def fit_model(
    model: Model | CostModel,
    minos: Collection[str],
    poi_bounds: tuple[float, float] | None,
    minimizer: str,
) -> Fit:
    """Return the best fit, with profile errors for the parameters named in ``minos``."""
    likelihood = _likelihood(model, minimizer)
    data = likelihood.observed
    ranges = dict.fromkeys(likelihood.pois, poi_bounds) if poi_bounds else {}
    starts = [likelihood.starts(data)]
    if likelihood.pois and isinstance(model, Model):
        null = dict.fromkeys(likelihood.pois, (0.0, 0.0))
        starts.append(likelihood.minimize(data, likelihood.starts(None), null).x)
    best = best_fit(likelihood, data, starts, ranges)
    objective = likelihood.objective(best)
    errors, warnings = hesse(objective, best.x), fit_warnings(likelihood, best, with_poi=True)
    moving = objective.lower < objective.upper
    if errors is None:
        errors = np.where(moving, math.inf, 0.0)
        warnings.append("Some parameters are degenerate, and have no parabolic errors. Use minos.")
    on_bound = (best.x <= objective.lower) | (best.x >= objective.upper)
    profiled = {}
    for i, p in enumerate(likelihood.parameters):
        if moving[i] and (on_bound[i] or p.name in minos):
            profiled[p.name] = profile_errors(likelihood, best, ranges, i, errors[i])
            if on_bound[i]:  # no parabola describes a minimum there
                errors[i] = max(map(abs, profiled[p.name]))
    position = _positions(model, likelihood)
    values = {name: float(best.x[i]) for name, i in position.items()}
    return Fit(
        poi=values.get(model.poi),
        poi_name=model.poi,
        unit=model.unit,
        values=values,
        errors={name: float(errors[i]) for name, i in position.items()},
        minos={name: profiled[name] for name in minos if name in profiled},
        twice_nll=likelihood.twice_nll(best),
        warnings=tuple(warnings),
        make_minuit=partial(_minuit, model, best.x, ranges, [n for n in minos if n in profiled]),
    )


def unseen_point(model: Model, likelihood: Likelihood, asimov: str, minimizer: str) -> Floats:
    """Return parameters without signal that owe nothing to a blind channel's data.

    They are nominal for ``"prefit"``, and else fitted to the other channels, if there are any.
    """
    control = tuple(channel for channel in model.channels if channel.observed is not None)
    if asimov == "prefit" or not control:
        return likelihood.starts(None)
    seen = BinnedLikelihood(Model(control, model.parameters, model.poi), minimizer)
    null = dict.fromkeys(seen.pois, (0.0, 0.0))
    fit = best_fit(seen, seen.observed, [seen.starts(None)], null)
    fitted = {p.name: value for p, value in zip(seen.parameters, fit.x, strict=True)}
    return np.array([fitted.get(p.name, p.nominal) for p in likelihood.parameters], float)


def fit_warnings(likelihood: Likelihood, fit: Minimum, *, with_poi: bool = False) -> list[str]:
    """Name each parameter that a fit left on a stated bound, and a search that was cut short."""
    gave_up = isinstance(likelihood, BinnedLikelihood) and likelihood.gave_up
    return [_UNSEARCHED] * gave_up + on_stated_bounds(
        (p, value)
        for i, (p, value) in enumerate(zip(likelihood.parameters, fit.x.tolist(), strict=True))
        if i not in likelihood.pois or (with_poi and value != 0)
    )


def _likelihood(model: Model | CostModel, minimizer: str) -> BinnedLikelihood | CostLikelihood:
    if isinstance(model, CostModel):
        return CostLikelihood(model, minimizer)
    return BinnedLikelihood(model, minimizer)


def _positions(model: Model | CostModel, likelihood: Likelihood) -> dict[str, int]:
    """Return where the likelihood keeps each parameter, in the model's order."""
    index = {p.name: i for i, p in enumerate(likelihood.parameters)}
    return {p.name: index[p.name] for p in model.parameters}


def _minuit(model: Model | CostModel, x: Floats, ranges: Ranges, minos: list[str]) -> Minuit:
    likelihood = _likelihood(model, "newton")
    objective = likelihood.objective(likelihood.minimize(likelihood.observed, x, ranges))
    return named_minuit(objective, x, _positions(model, likelihood), minos)


def profile_errors(
    likelihood: Likelihood, best: Minimum, ranges: Ranges, index: int, parabolic: float
) -> tuple[float, float]:
    """Return MINOS's errors, from fits that know the zero-yield wall and other minima."""
    objective = likelihood.objective(best)
    guess, slope = parabolic, abs(best.gradient[index])
    if not 0 < guess < math.inf:
        own = np.array([index])
        alone = step_sizes(objective.hessian_of(best.x, own), best.x[own])[0]
        guess = 1 / slope if slope > 0 else alone
    down, up = (
        distance_to_rise(
            Profile(likelihood, best.data, index, best.x, ranges), best, 1.0, bound, guess
        )
        for bound in (objective.lower[index], objective.upper[index])
    )
    return float(down), float(up)
