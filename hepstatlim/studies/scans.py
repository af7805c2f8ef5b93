"""The profile likelihood and CLs along one parameter."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.optimize import brentq

from hepstatlim.fit.likelihood import Ranges
from hepstatlim.fit.profile import Profile
from hepstatlim.fit.roots import distance_to_rise
from hepstatlim.methods.asymptotic import Asymptotic
from hepstatlim.methods.calculator import Calculator
from hepstatlim.methods.one_sided import OneSided
from hepstatlim.methods.reach import largest_strength, strength_for
from hepstatlim.methods.toys.crossing import Target, first_size, grow_until, nodes_between
from hepstatlim.methods.toys.ensembles import Source
from hepstatlim.methods.toys.study import Study
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.curve_results import CLsCurve, LikelihoodScan
from hepstatlim.model.errors import FitError, InputError, nearest
from hepstatlim.model.options import Options
from hepstatlim.studies.diagnosis import Diagnosis, Fitted, cleaned
from hepstatlim.studies.fit_errors import past_bounds

_RISE, _SCAN_POINTS, _CLS_POINTS = 9.5, 20, 24
_STEEPNESS = 3.0  # about the relative noise of CLs at a limit, over that of the limit


def likelihood_scan(
    diagnosis: Diagnosis, parameter: str | None = None, values: Sequence[float] | None = None
) -> LikelihoodScan:
    """Return the profile at some values: by default out to three standard deviations each way."""
    model = diagnosis.model
    name = model.poi if parameter is None else parameter
    known = [model.poi, *(p.name for p in model.nuisances)]
    if name not in known:
        raise InputError(f"The fit moves no parameter {name!r}. {nearest(name, known)}")
    if name == model.poi:
        diagnosis.needs_signal()
    fit = diagnosis.fit
    index = fit.index[name]
    objective, best = fit.likelihood.objective(fit.best), float(fit.best.x[index])
    bounds = float(objective.lower[index]), float(objective.upper[index])
    errors = fit.profile_errors(index)
    points = _around(fit, index, bounds, errors) if values is None else np.unique(values)
    if points[0] < bounds[0] or points[-1] > bounds[1]:
        raise InputError(
            f"values: {name!r} lies in [{bounds[0]:g}, {bounds[1]:g}]. Give values in that range"
            f"{', or widen it with poi_bounds' * (name == model.poi)}."
        )
    held = [fit.index[p.name] for p in model.nuisances if p.constraint and p.name != name]
    recorded = diagnosis.record(*fit.warnings)
    recorded["unit"] = model.unit if name == model.poi else None
    return LikelihoodScan(
        parameter=name,
        best=cleaned(best, fit.errors[index]),
        errors=past_bounds(fit.likelihood, fit.best, fit.ranges, index, errors),
        values=tuple(points.tolist()),
        rise=_rises(fit, index, points, fit.ranges),
        statistical=_rises(fit, index, points, fit.holding(held)) if held else None,
        **recorded,
    )


def _around(fit: Fitted, index: int, bounds: Sequence[float], errors: Sequence[float]) -> Floats:
    best = fit.best.x[index]
    sigma = max((abs(e) for e in errors if 0 < abs(e) < math.inf), default=max(abs(best), 1.0))
    profile = Profile(fit.likelihood, fit.best.data, index, fit.best.x, fit.ranges)
    sides = []
    for bound in bounds:
        farthest = best + math.copysign(min(10 * sigma, abs(bound - best)), bound - best)
        end = best + distance_to_rise(profile, fit.best, _RISE, farthest, 3 * sigma)
        sides.append(np.linspace(best, end, _SCAN_POINTS + 1))
    return np.unique(np.clip(np.concatenate(sides), bounds[0], bounds[1]))


def _rises(fit: Fitted, index: int, points: Floats, ranges: Ranges) -> tuple[float, ...]:
    profile = Profile(fit.likelihood, fit.best.data, index, fit.best.x, ranges)
    rises = dict.fromkeys(points.tolist(), math.inf)
    for value in sorted(rises, key=lambda value: abs(value - fit.best.x[index])):
        with suppress(FitError):
            rises[value] = max(profile.at(value).deviance - fit.best.deviance, 0.0)
    return tuple(rises.values())


def cls_curve(
    diagnosis: Diagnosis, options: Options, values: Sequence[float] | None = None
) -> CLsCurve:
    """Return CLs by resolved options: by default from 0 to beyond the whole band's limits."""
    diagnosis.needs_signal()
    model, alpha, method = diagnosis.model, 1 - options.cl, OneSided(options)
    by_toys = options.calculator == "toys"
    calculator: Calculator = (
        Asymptotic(model, prefit=options.asimov == "prefit", minimizer="newton")
        if by_toys
        else method.calculator(model)
    )
    band = calculator.expected_limits(alpha, options.quantiles, ratio=True)
    limit = math.inf if model.blind else calculator.limit(alpha, ratio=True)
    if values is None:
        finite = [end for end in (*band, limit) if end < math.inf]
        top = max(finite, default=strength_for(model, 5.0))
        # With few events the formulae undercut the limit, which is at least that of no events.
        top += by_toys * -math.log(alpha) / abs(model.signal_yields).sum() / 2
        values = np.linspace(
            0, min(1.15 * top, largest_strength(model)[0]), _CLS_POINTS + 1
        ).tolist()
    mu = np.unique(values)
    if by_toys:
        tails, expected, found, assumptions = _by_toys(model, options, mu)
    else:
        tails = np.array([] if model.blind else [calculator.tails(at) for at in mu.tolist()])
        expected = np.array([calculator.expected_cls(at, options.quantiles) for at in mu.tolist()])
        found = {"limit": _finite(limit), "expected_limit": _finite(band[2])}
        assumptions = method.assumptions(model)
    observed: list[Any] = [None] * 3
    if not model.blind:
        logs = np.minimum([tails[:, 0] - tails[:, 1], *tails.T], 0.0)
        observed = [*map(tuple, np.exp(logs).tolist())]
    found.update((key, assumptions.get(key)) for key in ("systematics", "toys", "seed"))
    return CLsCurve(
        cl=options.cl,
        mu=tuple(mu.tolist()),
        cls=observed[0],
        clsb=observed[1],
        clb=observed[2],
        expected=tuple(map(tuple, expected.T.tolist())),
        quantiles=options.quantiles,
        calculator=options.calculator,
        **found | diagnosis.record(*assumptions["warnings"], visible=True),
    )


def _by_toys(
    model: Model, options: Options, mu: Floats
) -> tuple[Floats, Floats, dict[str, Any], dict[str, Any]]:
    """Reweight one pool of toys to every signal strength."""
    study = Study(model, options, "lep" if options.systematics == "hybrid" else "q-tilde")
    reach = strength_for(model, 2.0)
    top = float(mu[-1]) or reach
    low = min([top / 2, *mu[mu > 0]])
    shares = {Source(reach, -0.8): 2.0, Source(0.0): 5.0}
    shares |= {Source(at): 1.0 for at in np.linspace(low, top, 6).tolist()}
    if not model.blind:
        shares[study.ensemble.like_the_data(max(top / 2, reach))] = 4.0
    pool = study.pool(nodes_between(low, top), shares)
    pool.cover([(low, top)])
    pool.grow(first_size(options))
    targets = [Target(1.0, True, quantile) for quantile in options.quantiles]

    def cls(target: Target, at: float, *, resampled: bool = False) -> Floats:
        margins = target.margin(pool, at, resampled=resampled) if at else np.zeros(1)
        return np.exp(np.minimum(margins, 0.0))

    def crossing(target: Target) -> float | None:
        def excess(at: float) -> float:
            return float(cls(target, at)[0]) - (1 - options.cl)

        return brentq(excess, low, top, rtol=1e-4) if excess(low) > 0 > excess(top) else None

    def shortfall() -> float:
        target = targets[2] if model.blind else Target(1.0, True)
        at = crossing(target)
        noise = cls(target, at, resampled=True).std() / (1 - options.cl) if at else 0.0
        return float(noise) / _STEEPNESS / options.precision

    study.record(pool, grow_until(pool, options, shortfall))
    expected = np.sort([[cls(target, at)[0] for target in targets] for at in mu.tolist()])
    found: dict[str, Any] = {"limit": None, "expected_limit": crossing(targets[2])}
    tails = np.zeros((mu.size, 2))
    if not model.blind:
        seen = Target(1.0, True)
        tails[mu > 0] = np.reshape([pool.tails(at) for at in mu[mu > 0].tolist()], (-1, 2))
        noise = tuple(float(cls(seen, at, resampled=True).std()) for at in mu.tolist())
        found |= {"limit": crossing(seen), "mc_errors": noise}
        pool.check_failures(top / 2, math.log(1 - options.cl), 0.05)
    return tails, expected, found, study.assumptions | {"warnings": study.warnings}


def _finite(limit: float) -> float | None:
    return limit if 0 < limit < math.inf else None
