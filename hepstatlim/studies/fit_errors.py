"""Errors beside bounds: a fit's range is no error, and a uniform constraint's is the largest."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.covariance import Covariance, covariance_at
from hepstatlim.fit.likelihood import Likelihood, Minimum, Ranges
from hepstatlim.fit.profile import Profile
from hepstatlim.fit.roots import distance_to_rise
from hepstatlim.methods.fitting import fit_warnings
from hepstatlim.model.binned import Model
from hepstatlim.model.fit_results import Fit
from hepstatlim.model.parameters import Parameter

_FARTHEST = 1e3  # times the distance to the bound; a profile still below 1 there never rises
_PRESSES = 1e-6


def past_bounds(
    likelihood: Likelihood, best: Minimum, ranges: Ranges, index: int, errors: tuple[float, float]
) -> tuple[float, float]:
    """Return profile errors, with one that stopped at a bound other than 0 followed past it.

    It is infinite if the profile never rises. One stays 0 where the fit presses on the bound.
    """
    parameter, profile = likelihood.parameters[index], None
    found = list(errors)
    for side, bound in enumerate((parameter.lower, parameter.upper)):
        sign, room = 2 * side - 1, abs(bound - best.x[index])
        reached = _stopped(parameter, best.x[index], errors[side], side)
        if reached and (room or -sign * best.gradient[index] < _PRESSES):
            profile = profile or Profile(likelihood, best.data, index, best.x, ranges)
            scale = room or abs(bound)
            farthest = best.x[index] + sign * _FARTHEST * scale
            # A normalisation that is kept positive stays so.
            farthest = 0.0 if bound > 0 > farthest else farthest
            move = float(distance_to_rise(profile, best, 1.0, farthest, 1.5 * scale))
            found[side] = move if abs(move) < 0.999 * _FARTHEST * scale else sign * math.inf
    return found[0], found[1]


def within_ranges(covariance: Covariance, parameters: Sequence[Parameter]) -> Covariance:
    """Return the covariance with no uniform parameter wider than its range, which is ±1.

    Whatever moves with such a parameter narrows too, and a flat direction through it ends.
    """
    matrix, unmeasured, pressing, flat = covariance
    for i in (i for i, p in enumerate(parameters) if p.uniform):
        if unmeasured[i]:
            row, rounding = abs(flat[:, i]).argmax(), 1e-3 * abs(flat).max(axis=0)
            along = flat[row] / flat[row, i]
            flat = np.delete(flat - np.outer(flat[:, i], along), row, axis=0)
            unmeasured = unmeasured & (abs(flat) > rounding).any(axis=0)
        elif matrix[i, i] > 1:
            along = matrix[i] / matrix[i, i]
        else:
            continue
        # Take out all movement in that direction, and put back a variance of 1.
        cross = np.outer(along, matrix[i])
        matrix = matrix - cross - cross.T + (matrix[i, i] + 1) * np.outer(along, along)
    return Covariance(matrix, unmeasured, pressing, flat)


def with_true_errors(fit: Fit, model: Model, poi_bounds: tuple[float, float] | None) -> Fit:
    """Return a fit with the errors mended that bounds or degenerate parameters have spoilt."""
    errors, minos = dict(fit.errors), dict(fit.minos)
    own = [p for p in model.parameters if not (p.fixed or (poi_bounds and p.name == model.poi))]
    bounds = {p.name: (p.lower, p.upper) for p in own} | (
        {model.poi: poi_bounds} if poi_bounds and model.poi in errors else {}
    )
    inside = [name for name, (low, high) in bounds.items() if low < fit.values[name] < high]
    # On a bound, the error is a profile's too.
    pairs = {name: (-error, error) for name, error in errors.items()} | minos
    stopped = [
        p for p in own if any(map(partial(_stopped, p, fit.values[p.name]), pairs[p.name], (0, 1)))
    ]
    hesse_failed = bool(inside) and all(errors[name] == math.inf for name in inside)
    anew = hesse_failed or any(p.uniform for p in own)
    if not (anew or stopped):
        return fit

    likelihood = BinnedLikelihood(model)
    ranges = dict.fromkeys(likelihood.pois, poi_bounds) if poi_bounds else {}
    start, names = likelihood.starts(None), [p.name for p in likelihood.parameters]
    start[:] = [fit.values.get(name, x) for name, x in zip(names, start, strict=True)]
    best = likelihood.minimize(likelihood.observed, start, ranges)
    warnings = fit_warnings(likelihood, best, with_poi=True)
    if anew:
        found = within_ranges(covariance_at(likelihood, best), likelihood.parameters).errors
        errors |= {name: float(found[names.index(name)]) or errors[name] for name in inside}
        if degenerate := [repr(name) for name in inside if errors[name] == math.inf]:
            warnings.append(
                "These parameters are degenerate, and have no parabolic errors: "
                f"{', '.join(degenerate):.200}. Use minos."
            )
    unbounded = [name for name, pair in minos.items() if math.inf in map(abs, pair)]
    for p in stopped:
        pair = past_bounds(likelihood, best, ranges, names.index(p.name), pairs[p.name])
        minos |= {p.name: pair} if p.name in minos else {}
        errors |= {} if p.name in inside else {p.name: max(map(abs, pair))}
        unbounded += [p.name] * (math.inf in map(abs, pair))
    warnings += [
        f"The data do not bound {name!r}, since a free parameter can cancel its change. "
        "Fix that parameter, or add the channel that measures it."
        for name in unbounded
    ]
    return replace(fit, errors=errors, minos=minos, warnings=tuple(warnings))


def _stopped(parameter: Parameter, value: float, move: float, side: int) -> bool:
    """Whether a move ends on a bound that only keeps a free parameter's fit in a range."""
    bound = (parameter.lower, parameter.upper)[side]
    free = parameter.constraint is None and not parameter.uniform
    return free and 0 < abs(bound) < math.inf and math.isclose(value + move, bound, rel_tol=1e-9)
