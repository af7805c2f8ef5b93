"""From a cost to `Estimates`: the fit, its systematic errors, and what it computes on demand."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from hepstatlim.api.intervals import interval
from hepstatlim.methods.cost_calculator import Fall
from hepstatlim.methods.estimation import Estimation, Function
from hepstatlim.model.arrays import Floats
from hepstatlim.model.estimates import Estimates
from hepstatlim.studies.propagation import propagate

_DRAWN_RISE = 6.0  # of -2 ln L, a little beyond two standard deviations


def estimates(
    fit: Estimation,
    function: Function,
    cost_for: Callable[[Mapping[str, float]], Any],
    constants: tuple[dict[str, float], Floats],
    doubts: list[str],
    **fields: Any,
) -> Estimates:
    """Return a fit as a result. The systematic errors come from refits with other constants."""
    nominal, covariance = constants
    names, errors = function.names, np.sqrt(np.diag(fit.covariance))
    systematic, parts = np.zeros_like(fit.covariance), {}
    if covariance.any():

        def refit(moved: Floats) -> Floats:
            cost = cost_for(dict(zip(nominal, moved.tolist(), strict=True)))
            return Estimation(function.model(cost, fit.values), near=True).best.x

        propagated = propagate(refit, nominal, covariance)
        systematic = propagated.covariance
        parts = {name: part for name, part in propagated.components.items() if part.any()}
    model_for: Callable[[str], Any] = partial(function.model, cost_for(nominal), fit.values)

    def fall(name: str) -> tuple[Floats, Floats]:
        profile, i = Fall(model_for(name), "newton"), names.index(name)
        reach = fit.values[name] + 10 * errors[i] * np.array([-1, 1])
        low, high = np.clip(profile.ends(_DRAWN_RISE), *reach)
        values = np.linspace(low, high, 81)
        return values, np.array([profile.rise(value) / 2 for value in values])

    return Estimates(
        values=fit.values,
        errors=dict(zip(names, errors.tolist(), strict=True)),
        covariance=fit.covariance,
        systematic_errors=dict(zip(names, np.sqrt(abs(np.diag(systematic))).tolist(), strict=True)),
        systematic_covariance=systematic,
        systematic_components={
            name: {constant: float(part[i]) for constant, part in parts.items()}
            for i, name in enumerate(names)
        },
        warnings=(*doubts, *fit.warnings),
        find_interval=lambda name, cl: interval(model_for(name), cl, method="likelihood"),
        find_fall=fall,
        **fields,
    )
