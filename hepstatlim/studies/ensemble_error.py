"""The error of a limit as its spread over repeated experiments (Raja, section I)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hepstatlim.methods.method import Method
from hepstatlim.methods.yields import yields_at
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.options import BAND
from hepstatlim.model.results import EndError
from hepstatlim.studies.ensembles import ensemble_at
from hepstatlim.studies.repeating import RARE, Repetitions, failure_warnings, repeatable


def ensemble_errors(method: Method, model: Model) -> tuple[list[EndError | None], dict[str, Any]]:
    """Return the standard deviation and quantiles of each end, and what a result must record.

    An empty set counts as both ends at 0. Where unbounded ones make the standard deviation
    infinite, half the central 68% range takes its place, and the record says so.
    """
    options = method.options
    truth, true_values = _truth(method, repeatable(model))
    ensemble = ensemble_at(model, [truth], true_values, options, smooth=True)
    repetitions = Repetitions(model, ensemble.inputs, ensemble.outcomes, options)
    which, weights, lost = repetitions.successes(*ensemble.shares[0])
    recorded: dict[str, Any] = {"ensemble": options.ensemble}
    if ensemble.toys:
        recorded["seed"] = options.seed
    if warnings := failure_warnings(lost):
        recorded["warnings"] = warnings
    errors: list[EndError | None] = []
    for ends in repetitions.ends[which].T:
        bounded = np.isfinite(ends)
        if weights[~bounded].sum() <= RARE:
            error = _standard_deviation(ends[bounded], weights[bounded])
        else:
            low, high = _quantiles(ends, weights, (BAND[1], BAND[3]))
            error = (high - low) / 2
            recorded["error_method"] = "ensemble, half the 68% range"
        quantiles = _quantiles(ends, weights, options.quantiles)
        finite = math.isfinite(error)
        errors.append(EndError(error=error, error_quantiles=quantiles) if finite else None)
    return errors, recorded


def _truth(method: Method, model: Model) -> tuple[float, dict[str, float]]:
    """Return the true signal strength and nuisances: the best fit, or else nominal if stated."""
    stated = method.options.truth
    needs_fit = stated is None or any(p.constraint is None for p in model.nuisances)
    fitted = method.expectations(model) if needs_fit else {}
    best = {p.name: fitted.get(p.name, p.nominal) for p in model.nuisances}
    if stated is not None:
        return stated, best | {p.name: p.nominal for p in model.nuisances if p.constraint}
    signal, background = yields_at(model, best)
    excess = np.array([fitted[name] for name in model.count_inputs]) - background
    scale = abs(signal).max() or 1.0
    strength = (signal / scale) @ excess / (np.sum((signal / scale) ** 2) or 1.0) / scale
    return max(float(strength), 0.0), best


def _standard_deviation(values: Floats, weights: Floats) -> float:
    deviations = values - np.average(values, weights=weights)
    scale = abs(deviations).max()  # so that no unit overflows
    if scale == 0 or np.ptp(values) == 0:
        return 0.0
    return float(scale * np.average((deviations / scale) ** 2, weights=weights) ** 0.5)


def _quantiles(values: Floats, weights: Floats, levels: Sequence[float]) -> tuple[float, ...]:
    return tuple(np.quantile(values, levels, weights=weights, method="inverted_cdf").tolist())
