"""The evidence of a model: the probability of its data, averaged over all its priors."""

import math

import numpy as np

from hepstatlim.methods.bayes.belief import Belief
from hepstatlim.methods.bayes.density import Density
from hepstatlim.methods.bayes.marginal import SPAN
from hepstatlim.methods.bayes.method import Calculator
from hepstatlim.methods.bayes.prior import Prior
from hepstatlim.model.binned import Model


def log_evidence(
    model: Model, calculator: Calculator, belief: Belief | None
) -> tuple[float, float | None] | str:
    """Return ln P(data | model) and its noise, or else the reason why it is undefined."""
    for p in model.nuisances:
        if p.constraint is None and not math.isfinite(p.upper - p.lower):
            return f"the flat prior of {p.name!r} has no end. Give that parameter bounds"
    size = _log_size(belief.prior, belief.density.quantile(0.5)) if belief else 0.0
    if isinstance(size, str):
        return size
    value, noise = calculator.log_evidence(belief)
    return value - size, noise


def _log_size(prior: Prior, typical: float) -> float | str:
    """Return the logarithm of a prior's integral, or the reason why it has none."""
    last = math.log(prior.top) if prior.top < math.inf else math.log(typical) + SPAN
    if prior.function is None and prior.top == math.inf:
        return f"the prior ({prior.name}) has no end. State its range with mu_max"
    edges = np.linspace(math.log(typical) - SPAN, last, 400)
    density = Density(prior.log, edges)
    if density.diverges_at_zero:
        return f"the prior ({prior.name}) has infinite weight at 0. Use one that can be normalised"
    height, power = density.tail()
    if prior.top < math.inf or not height:
        return density.log_integral
    if power > -0.02:
        return f"the prior ({prior.name}) cannot be normalised. State its range with mu_max"
    return density.log_integral + math.log1p(-height / power)
