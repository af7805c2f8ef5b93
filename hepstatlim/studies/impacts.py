"""How far each nuisance moves the best fit or the limit, by refits with it held."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from hepstatlim.fit.profile import Profile
from hepstatlim.fit.roots import rising_root
from hepstatlim.methods import formulae
from hepstatlim.methods.asymptotic import Asymptotic
from hepstatlim.methods.catalogue import method_for, resolved
from hepstatlim.methods.summed import log_level
from hepstatlim.model.binned import Model
from hepstatlim.model.diagnostic import NotApplicableError
from hepstatlim.model.errors import FitError, InputError
from hepstatlim.model.options import ONE_SIDED, Options
from hepstatlim.model.parameter_results import Impact, Impacts, Pair
from hepstatlim.model.parameters import Parameter
from hepstatlim.progress import progress
from hepstatlim.studies.diagnosis import Diagnosis, Fitted, cleaned, prefit_width
from hepstatlim.studies.nuisances import needs_nuisances

Outcome = Callable[[Parameter, float], float]
"""A result with one nuisance held at a value."""

_SHORT = 0.99  # how far a move goes towards a bound, at which a yield or a constraint may vanish
_FARTHEST = 1e4  # times the nominal limit
_NOISY = (
    "Impacts are differences of limits, which the noise of this method's toys or samples would "
    'swamp. Use method="cls".'
)


def impacts_on_fit(diagnosis: Diagnosis) -> Impacts:
    """Return the changes of the best-fit signal strength."""
    needs_nuisances(diagnosis.model)
    fit = diagnosis.measuring_fit()

    def refitted(p: Parameter, value: float) -> float:
        return float(fit.moved(fit.index[p.name], value, fit.ranges).x[fit.poi])

    best, error = float(fit.best.x[fit.poi]), float(fit.errors[fit.poi])
    return _ranked(
        diagnosis,
        fit,
        diagnosis.model.nuisances,
        refitted,
        lambda _: best,
        error,
        [],
        on="fit",
        value=fit.mu,
    )


def impacts_on_limit(diagnosis: Diagnosis, most: int | None = None) -> Impacts:
    """Return the changes of the limit from that with the same nuisance held at its best fit.

    With ``most``, only that many nuisances get refits.
    """
    needs_nuisances(diagnosis.model)
    diagnosis.needs_signal()
    model, fit, cl = diagnosis.filled, diagnosis.fit, diagnosis.options.cl
    options = resolved([model], diagnosis.options)
    one_sided = options.method in ONE_SIDED and options.systematics in (None, "profile", "hybrid")
    if options.calculator == "toys" and not one_sided:
        raise InputError(_NOISY)
    method = method_for(model, options)
    limit, assumptions = method(model, cl)[1], method.assumptions(model)
    if assumptions.get("mc_error") is not None and not one_sided:
        raise InputError(_NOISY)
    if not 0 < limit < math.inf:
        raise NotApplicableError(f"The limit is {limit:g}, so no nuisance has an impact on it.")

    def repeated(p: Parameter, value: float) -> float:
        held = model.fixed({p.name: value})  # without its last nuisance, it takes another method
        return method_for(held, resolved([held], options))(held, cl)[1]

    outcome: Outcome = repeated
    if one_sided and options.calculator != "exact":
        alpha = _matching_level(model, options, limit) if options.calculator == "toys" else 1 - cl
        outcome = partial(_asymptotic_limit, fit, options, alpha, limit)
    chosen = _likeliest(diagnosis, limit)[:most] if most else model.nuisances
    return _ranked(
        diagnosis,
        fit,
        chosen,
        outcome,
        lambda p: outcome(p, float(fit.best.x[fit.index[p.name]])),
        limit,
        list(assumptions.get("warnings", ())),
        on="limit",
        value=limit,
        left_out=len(model.nuisances) - len(chosen),
        cl=cl,
        method=options.method_name,
        **{key: assumptions.get(key) for key in ("calculator", "seed", "mc_error")},
    )


def _likeliest(diagnosis: Diagnosis, limit: float) -> list[Parameter]:
    """Rank the nuisances by how far the fits behind the limit move them, in their own errors."""
    fit = diagnosis.fit
    at_limit, null = (fit.moved(fit.poi, mu, {}) for mu in (limit, 0.0))
    asimov = fit.likelihood.minimize(null.expected, at_limit.x, {fit.poi: (limit, limit)})
    moves = np.maximum(abs(at_limit.x - fit.best.x), abs(asimov.x - null.x))
    sizes = moves / np.where(fit.errors > 0, fit.errors, np.inf)
    return sorted(diagnosis.model.nuisances, key=lambda p: -sizes[fit.index[p.name]])


def _matching_level(model: Model, options: Options, limit: float) -> float:
    """Return the 1 - cl at which the formulae give the limit of the toys, free of their noise."""
    calculator = Asymptotic(model, prefit=options.asimov == "prefit", minimizer=options.minimizer)
    return math.exp(log_level(calculator.tails(limit), ratio=options.method == "cls"))


def _ranked(
    diagnosis: Diagnosis,
    fit: Fitted,
    nuisances: list[Parameter],
    outcome: Outcome,
    central: Callable[[Parameter], float],
    scale: float,
    warnings: list[str],
    **fields: Any,
) -> Impacts:
    def impact(p: Parameter) -> Impact:
        pull, centre = fit.pull(p), central(p)

        def change(move: float) -> float:
            room = (p.upper if move > 0 else p.lower) - pull.value
            move = move if abs(move) < abs(room) else _SHORT * room
            with suppress(FitError):
                return cleaned(outcome(p, pull.value + move) - centre, scale) if move else 0.0
            warnings.append(f"No fit is possible with {p.name!r} at {pull.value + move:.4g}.")
            return math.nan

        def changes(down: float | None, up: float | None) -> Pair | None:
            return (change(-down), change(up)) if down and up and up < math.inf else None

        prefit = changes(prefit_width(p, -1.0), prefit_width(p, 1.0))
        return Impact(fitted=pull, prefit=prefit, postfit=changes(pull.error, pull.error))

    found = {}
    with progress("Impacts", len(nuisances)) as advance:
        for p in nuisances:
            found[p.name] = impact(p)
            advance()
    ranked = dict(sorted(found.items(), key=lambda item: -item[1].size))
    return Impacts(
        parameters=ranked, **fields, **diagnosis.record(*fit.warnings, *warnings, fit=fit)
    )


def _asymptotic_limit(
    fit: Fitted, options: Options, alpha: float, guess: float, held: Parameter, value: float
) -> float:
    """Return the limit with a nuisance held, on the likelihood that is already laid out."""
    likelihood, poi, index = fit.likelihood, fit.poi, fit.index[held.name]
    ranges = {index: (value, value)}
    best = fit.moved(index, value, {poi: (0.0, math.inf)})
    observed = Profile(likelihood, best.data, poi, best.x, ranges)
    x = likelihood.starts(None) if options.asimov == "prefit" else observed.at(0.0).x.copy()
    x[index] = value
    asimov = Profile(likelihood, likelihood.asimov(x), poi, x, ranges)
    measure = partial(formulae.exclusion, alpha=alpha, ratio=options.method == "cls")

    def exclusion(mu: float) -> tuple[float, float]:
        fits, step = (observed.at(mu), asimov.at(mu)), 1e-6 * mu
        signs = np.array([math.copysign(1.0, mu - best.x[poi]), 1.0])
        rises = [fits[0].deviance - best.deviance, fits[1].deviance - asimov.at(0.0).deviance]
        q, slopes = signs * np.maximum(rises, 0.0), signs * [f.gradient[poi] for f in fits]
        return measure(*q), (measure(*(q + step * slopes)) - measure(*q)) / step

    return float(rising_root(exclusion, guess, _FARTHEST * guess, 1e-3)[0])
