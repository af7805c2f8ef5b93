"""The parameters of a card, with Combine's constraints, starts and bounds."""

import math

from hepstatlim.io.combine.card import Card, Free, Nuisance, Param
from hepstatlim.model.densities import poisson_deviance
from hepstatlim.model.errors import InputError
from hepstatlim.model.parameters import UNIT_GAUSSIAN, Constraint, Parameter

POI = "r"
REACH = 7.0  # standard deviations


def card_parameters(card: Card) -> dict[str, Parameter]:
    """Return every parameter that a card declares, and the signal strength."""
    if POI in card.names:
        raise InputError(f"{POI!r} is the signal strength. Give the parameter another name.")
    found = {POI: Parameter(POI, 1.0, 0.0)}
    found |= {name: _nuisance(name, nuisance) for name, nuisance in card.nuisances.items()}
    for name, param in card.params.items():
        if name not in card.nuisances:
            found[name] = _param(name, param)
        elif param[:3] != (0, 1, 1) or found[name].constraint != UNIT_GAUSSIAN:
            raise InputError(f"{name!r} has a param line and another constraint. Keep one.")
    for name, definition in card.definitions.items():
        if isinstance(definition, Free):
            found.setdefault(name, _free(name, definition))
        elif name in found:
            raise InputError(f"{name!r} is both a formula and a nuisance. Rename one.")
    return {
        name: p._replace(fixed=True) if name in card.frozen or p.lower == p.upper else p
        for name, p in found.items()
    }


def _nuisance(name: str, nuisance: Nuisance) -> Parameter:
    kind, sizes = nuisance.kind, {found.value for found in nuisance.entries.values()}
    if kind in ("lnU", "shapeU"):
        return Parameter(name, 0.0, -1.0, 1.0)
    if kind == "gmN":
        count = nuisance.count
        bounds = _sideband_bound(count, 0.8), _sideband_bound(count, 1.2)
        constraint = Constraint.poisson(count, 1.0)
        return Parameter(name, count + 1, *bounds, constraint, nominal_at_mean=True)
    if kind == "gmM" and sizes:
        if len(sizes) > 1 or (size := max(sizes)) > 1:
            raise InputError(f"The entries of the gmM {name!r} must be equal, and 1 at most.")
        constraint = Constraint.poisson(size**-2 - 1, size**-2)
        bounds = max(0.01, 1 - 5 * size), 1 + 5 * size
        return Parameter(name, 1.0, *bounds, constraint, nominal_at_mean=True)
    reach = 4.0 if kind == "shape" else REACH
    zeros = [-1 / size for size in sizes if kind == "trG"]
    lower = max([-reach, *(zero for zero in zeros if zero < 0)])
    upper = min([reach, *(zero for zero in zeros if zero > 0)])
    return Parameter(name, 0.0, lower, upper, UNIT_GAUSSIAN)


def _sideband_bound(count: float, step: float) -> float:
    """Step away from count + 1 until the count has a probability below 1e-12, as Combine does."""
    if count == 0 and step < 1:
        return 0.0
    most = -2 * math.log(1e-12) - (math.log(2 * math.pi * (count + 1 / 6)) if count else 0.0)
    bound = count + 1
    while bound > 1e-13 and poisson_deviance(count, bound)[0] < most:
        bound *= step
    return bound


def _param(name: str, param: Param) -> Parameter:
    mean, below, above, bounds = param
    lower, upper = bounds or (mean - 4 * below, mean + 4 * above)
    return Parameter(
        name,
        min(max(mean, lower), upper),
        lower,
        upper,
        Constraint.gaussian(mean, (below + above) / 2),
        stated_bounds=bounds is not None,
        skew=(above - below) / (above + below),
    )


def _free(name: str, free: Free) -> Parameter:
    lower, upper = free.bounds or (-math.inf, math.inf)
    stated = free.bounds is not None
    return Parameter(name, free.start, lower, upper, fixed=free.constant, stated_bounds=stated)
