"""The best fit of a small model in plain Python, which spares the exact sums numba."""

import numpy as np
from iminuit import Minuit

from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.densities import constraint_deviance, poisson_deviance
from hepstatlim.model.errors import FitError


def expectations(model: Model) -> dict[str, float]:
    """Return each input's expectation at the best fit, with a signal strength of 0 or more."""
    counts, signal, background = model.counts, model.signal_yields, model.background_yields
    if counts.size == 1 and (counts[0] >= background[0] or not model.nuisances):
        return {model.count_inputs[0]: float(max(counts[0], background[0]))}
    free, values = model.nuisances, {p.name: p.nominal for p in model.parameters}
    per_event = 1 / abs(signal).sum()

    def expected(x: Floats) -> Floats:
        values.update(zip((p.name for p in free), x[1:], strict=True))
        values[model.poi] = x[0] * per_event
        return np.concatenate([sum(c.yields(values)) for c in model.channels])

    def deviance(x: Floats) -> float:
        # The absolute value walls off a negative yield in a bin without events.
        total = sum(
            poisson_deviance(n, mean if n else abs(mean))[0]
            for n, mean in zip(counts, expected(x), strict=True)
        )
        for p, value in zip(free, x[1:], strict=True):
            if c := p.constraint:
                total += c.weight * constraint_deviance(c.kind, c.centre, value)[0]
        return total

    excess = max(counts.sum() - background.sum(), 1.0)
    minuit = Minuit(deviance, np.array([excess, *(p.nominal for p in free)]))
    minuit.errors = [
        excess**0.5,
        *(p.constraint.weight**-0.5 / 3 if p.constraint else 0.1 for p in free),
    ]
    minuit.limits = [(0, None), *((p.lower, p.upper) for p in free)]
    minuit.strategy, minuit.tol = 0, 1e-3
    minuit.migrad()
    if minuit.fmin is None or not minuit.fmin.edm < 1e-2:
        raise FitError("The fit that gives the variance of the counts failed. Use error=None.")
    fitted = expected(np.array(minuit.values)).tolist()
    return values | dict(zip(model.count_inputs, fitted, strict=True))
