"""The data sets whose limits make the expected band."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from hepstatlim.methods.averaged import Averaged
from hepstatlim.methods.bins import Bin
from hepstatlim.methods.priors import prior_values
from hepstatlim.methods.quadrature import Grid
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.parallel import generator

_MOST_OUTCOMES, _FEWEST_OUTCOMES, _MOST_NUMBERS = 2**16, 2**13, 4_000_000
_SOBOL = 2048  # points, which are enough for a quantile that is a whole number
_SLICE = 0.02  # of the outcomes on the nearer side of a quantile, on either side of it


def outcomes_for(inputs: int) -> int:
    """Return how many background-only outcomes to rank."""
    return min(max(_MOST_NUMBERS // inputs, _FEWEST_OUTCOMES), _MOST_OUTCOMES)


def at_quantiles(
    outcomes: NDArray[np.int64], slopes: Floats, quantiles: Sequence[float]
) -> list[Floats]:
    """Rank outcomes (rows) by the limit to first order, and return their mean at each quantile.

    ln L is linear in the data, so the mean of outcomes with one limit has that limit too.
    """
    order = np.argsort(outcomes @ slopes, kind="stable")
    means = []
    for level in quantiles:
        middle = min(int(level * order.size), order.size - 1)
        half = int(_SLICE * min(level, 1 - level) * order.size)
        means.append(outcomes[order[middle - half : middle + half + 1]].mean(axis=0))
    return means


def predicted_counts(
    model: Model, quantiles: Sequence[float], slopes_at: Callable[[Floats], Floats]
) -> list[Floats]:
    """Return the counts at quantiles of the limit, with the nuisances following their priors.

    ``slopes_at`` gives the limit's derivatives in the counts, which several bins are ranked by.
    """
    bins = Bin.all_of(model)
    if len(bins) == 1:
        grid = Grid.for_spreads(bins[0].spreads(0.0), sobol=_SOBOL)
        null = Averaged(bins[0], 0.0, grid if grid.direction else None)
        return [np.array([float(null.quantile(level))]) for level in quantiles]
    rng, size = generator(0), outcomes_for(len(bins))
    values = {p.name: prior_values(p, rng.standard_normal(size)) for p in model.nuisances}
    counts = np.column_stack([rng.poisson(counted.yields(values)[1], size) for counted in bins])
    return at_quantiles(counts, slopes_at(model.background_yields), quantiles)
