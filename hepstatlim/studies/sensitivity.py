"""The mean upper limit without a signal (Feldman and Cousins, section VI)."""

import math

import numpy as np
from scipy.interpolate import PchipInterpolator

from hepstatlim.methods.method import Method
from hepstatlim.methods.neyman.count_table import null_outcomes
from hepstatlim.methods.neyman.hybrid import averaged_log_pmf
from hepstatlim.model.binned import Model


def mean_limit(method: Method, model: Model, cl: float) -> tuple[float, float]:
    """Return the mean and the standard deviation of the upper end over the counts of one bin."""
    x, _, mass, _ = null_outcomes(model, averaged_log_pmf)
    x, mass = x[mass > 1e-9], mass[mass > 1e-9] / mass[mass > 1e-9].sum()
    # The limit is smooth in a large count, so a selection of counts stands for them all.
    most = 40 if model.nuisances else 400
    counts = np.unique(
        np.round(x[np.linspace(0, x.size - 1, min(most, x.size)).round().astype(int)])
    )
    limits = np.array([method(model.with_counts([count]), cl)[1] for count in counts.tolist()])
    if not np.isfinite(limits).all():
        return math.inf, math.inf
    if counts.size < x.size:
        limits = PchipInterpolator(counts, limits)(x)
    mean = float(mass @ limits)
    return mean, math.sqrt(mass @ (limits - mean) ** 2)
