"""The yield of every sample in every bin, from the compiled kernels."""

import numpy as np

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.kernels.arrays import workspace
from hepstatlim.fit.kernels.deviance import deviance
from hepstatlim.model.arrays import Floats


def cell_yields(likelihood: BinnedLikelihood, xs: Floats) -> Floats:
    """Return for each row of parameters the yields in the order channel, sample, bin."""
    tables, problem = likelihood.for_toys()
    point, out = workspace(tables)[0], np.empty((len(xs), tables.nominal.size))
    for row, x in zip(out, np.ascontiguousarray(xs), strict=True):
        deviance(tables, problem, x, point)
        row[:] = point.cell_yield
    out[abs(out) < 1e-40] = 0.0  # the kernels stand a tiny number in for a factor of 0
    return out
