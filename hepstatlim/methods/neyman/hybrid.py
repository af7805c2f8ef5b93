"""The probabilities of one count, averaged over the priors of its nuisances."""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import gammaln

from hepstatlim.methods.neyman.count_table import LogPmf
from hepstatlim.methods.one_count import Averaged
from hepstatlim.methods.poisson import Floats, log_pmf
from hepstatlim.methods.priors import Bin
from hepstatlim.methods.quadrature import Grid, Trapezoid
from hepstatlim.model.binned import Model

_BLOCK = 2_000_000  # terms held at once


def averaged_log_pmf(model: Model) -> LogPmf:
    """Return the count's distribution, as in Conrad et al., Phys. Rev. D 67 (2003) 012002."""
    signal, background = float(model.signal_yields[0]), float(model.background_yields[0])
    if not model.nuisances:
        return lambda mu, counts: log_pmf(counts, np.array(mu * signal + background))
    (counted,) = Bin.all_of(model)
    # A deep deficit pulls the background far into its prior's tail, and the grids must follow.
    null = Averaged(counted, 0.0, None)
    null.log_mean(partial(log_pmf, min(float(model.counts[0]), background)))
    pulled = {axis.name: axis for axis in null.grid.axes if isinstance(axis, Trapezoid)}

    @cache
    def nodes(octave: int) -> list[Floats]:
        grid = Grid.for_spreads(counted.spreads(2.0**octave / signal))
        axes = tuple(
            _widened(axis, pulled.get(axis.name)) if isinstance(axis, Trapezoid) else axis
            for axis in grid.axes
        )
        values, log_weights = replace(grid, axes=axes).nodes(counted.nuisances)
        return [each.ravel() for each in np.broadcast_arrays(log_weights, *counted.yields(values))]

    def averaged(mu: float, counts: Floats) -> Floats:
        log_weights, signals, backgrounds = nodes(math.ceil(math.log2(max(mu * signal, 2.0))))
        means = np.maximum(mu * signals + backgrounds, 1e-300)
        per_node = np.array([np.log(means), log_weights - means])
        sums = []
        for block in np.array_split(counts, 1 + counts.size * means.size // _BLOCK):
            terms = np.column_stack([block, np.ones(block.size)]) @ per_node
            terms -= (largest := terms.max(axis=1))[:, None]
            np.exp(np.maximum(terms, -60.0, out=terms), out=terms)
            sums.append(largest + np.log(terms.sum(axis=1)))
        return np.concatenate(sums) - gammaln(counts + 1)

    return averaged


def _widened(axis: Trapezoid, other: Trapezoid | None) -> Trapezoid:
    if other is None:
        return axis
    first, last = (int(end * other.step / axis.step) for end in (other.first, other.last))
    return axis._replace(first=min(axis.first, first), last=max(axis.last, last))
