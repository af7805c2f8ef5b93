"""Student's t for a mean whose weights are the inverses of estimated variances.

Such a mean leans on the samples whose variance came out low, so its standard error is too small
by more than any t distribution allows for.
"""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaincinv, ndtr

from hepstatlim.model.arrays import Floats

_POINTS = 2**13
_DEPTH = 40.0  # the smallest quantile of a variance that is reached is exp(-40)


def weighted_quantile(shares: Floats, freedoms: Floats, tail: float) -> float:
    """Return the pull that the mean exceeds with a probability, if these are the true weights.

    With r the true over the estimated variance of each sample, the pull is Gaussian with the
    variance sum(w r^2) / sum(w r). That is averaged over r on a fixed set of Sobol' points.
    """
    from scipy.stats import qmc

    if tail >= 0.5:
        return -weighted_quantile(shares, freedoms, 1 - tail) if tail > 0.5 else 0.0
    estimated = np.isfinite(freedoms)
    count, halves = int(estimated.sum()), freedoms[estimated] / 2
    levels = np.maximum(qmc.Sobol(count, rng=0).random(_POINTS), math.exp(-_DEPTH))
    # The tails come from one very low variance, so half of the points go looking for that.
    rows = np.arange(_POINTS // 2)
    sought = rows, rows * count // rows.size  # in blocks, each of which is evenly spread
    levels[sought] = np.exp(-_DEPTH * levels[sought])
    weights = 1 / (1 + np.mean(1 / (_DEPTH * levels), axis=1))
    ratios = np.ones((_POINTS, shares.size))
    ratios[:, estimated] = halves / gammaincinv(halves, levels)
    widths = np.sqrt((ratios**2 @ shares) / (ratios @ shares))

    def surplus(log_pull: float) -> float:
        return float(np.average(ndtr(-math.exp(log_pull) / widths), weights=weights)) - tail

    return math.exp(brentq(surplus, -2 * _DEPTH, 2 * _DEPTH, xtol=1e-12))
