"""Raja's linear error of the statistic at each point of the plane."""

import math

import numpy as np

from hepstatlim.methods.regions.plane import Plane
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import POISSON


def rise_errors(plane: Plane, held: Floats, best: Floats) -> Floats:
    """Return sqrt(T' V T) of the rise, from what the held fits and the best fit expect.

    A profiled deviance's derivative in an input is its partial derivative at the fitted point.
    """
    laws, bins = plane.laws, plane.laws.bins
    variances = np.divide(
        laws.variances(best), laws.weights, np.zeros(best.size), where=laws.weights > 0
    )
    counted = laws.kinds[0] == POISSON
    if counted:  # the slope diverges as a yield goes to 0, which no whole event would see
        least = np.where(np.arange(best.size) < bins, 0.01, -np.inf)
        slopes = laws.slopes(np.maximum(held, least)) - laws.slopes(np.maximum(best, least))
    else:
        slopes = laws.slopes(held) - laws.slopes(best)
    parts = 4 * slopes**2 * variances
    from_bins = parts[..., :bins].sum(axis=-1)
    if counted:
        from_bins = np.maximum(from_bins, _one_more_event(held[..., :bins], best[:bins]) ** 2)
    pulls = laws.deviances(plane.observed, held) - laws.deviances(plane.observed, best)
    in_widths = 2 * pulls[..., bins:] * [p.error_on_error for p in plane.constrained]
    return np.sqrt(from_bins + (parts[..., bins:] + in_widths**2).sum(axis=-1))


def _one_more_event(held: Floats, best: Floats) -> Floats:
    """Return the change from one event, shared among the bins as the two fits differ."""
    shares = abs(held - best) + 1e-100
    shares /= shares.sum(axis=-1, keepdims=True)
    least = shares / math.e  # exact where the best fit follows a count up from 0
    return 2 * (shares * np.log(np.maximum(held, least) / np.maximum(best, least))).sum(axis=-1)
