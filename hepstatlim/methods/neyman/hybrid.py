"""The probabilities of one count, averaged over the priors of its nuisances."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import gammaln

from hepstatlim.methods.neyman.count_table import LogPmf, depth_for
from hepstatlim.methods.one_count import Averaged
from hepstatlim.methods.poisson import log_at_most, log_pmf
from hepstatlim.methods.priors import Bin
from hepstatlim.methods.quadrature import Grid, Trapezoid
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model

_BLOCK = 2_000_000  # terms held at once
_FEW_NODES = 1000
_GROUP = 0.25  # in the square root of the mean, where a Poisson has a width of 0.5
_NEAREST = 64  # merged means, which span 8 standard deviations on either side of a count
_DEEP = math.log(1e-5)


def averaged_log_pmf(model: Model, cl: float = 0.5) -> LogPmf:
    """Return the count's distribution, as in Conrad et al., Phys. Rev. D 67 (2003) 012002."""
    signal, background = float(model.signal_yields[0]), float(model.background_yields[0])
    if not model.nuisances:
        return _known(signal, background)
    (counted,) = Bin.all_of(model)
    # A deep deficit pulls the background far into its prior's tail, and the grids must follow.
    null = Averaged(counted, 0.0, None)
    null.log_mean(log_pmf, min(float(model.counts[0]), background))
    count = float(model.counts[0])
    deficit = count < background and null.log_mean(log_at_most, count) < _DEEP
    pulled = {axis.name: axis for axis in null.grid.axes if isinstance(axis, Trapezoid)}

    @cache
    def nodes(octave: int) -> tuple[bool, list[Floats]]:
        grid = Grid.for_spreads(counted.spreads(2.0**octave / signal), depth_for(cl) + 1.25)
        axes = tuple(
            _widened(axis, pulled.get(axis.name)) if isinstance(axis, Trapezoid) else axis
            for axis in grid.axes
        )
        values, log_weights = replace(grid, axes=axes).nodes(counted.nuisances)
        arrays = np.broadcast_arrays(log_weights, *counted.yields(values))
        # The corners of the grid lie farther out than the ends of its axes.
        kept = (arrays[0] > log_weights.max() - (depth_for(cl) + 1.75) ** 2 / 2) | deficit
        return not deficit and log_weights.size > _FEW_NODES, [each[kept] for each in arrays]

    def averaged(mu: float, counts: Floats) -> Floats:
        many, (log_weights, signals, backgrounds) = nodes(math.ceil(math.log2(max(mu * signal, 2))))
        means = mu * signals + backgrounds
        if many:
            means, log_weights = _merged(means, log_weights)
        means = np.maximum(means, 1e-300)
        per_node = np.array([np.log(means), log_weights - means])
        if many and means.size > 4 * _NEAREST:  # far wider than the Poisson noise
            first = np.searchsorted(means, counts) - _NEAREST // 2
            near = np.clip(first, 0, means.size - _NEAREST)[:, None] + np.arange(_NEAREST)
            terms = counts[:, None] * per_node[0, near] + per_node[1, near]
            return _log_sums(terms) - gammaln(counts + 1)
        sums = []
        for block in np.array_split(counts, 1 + counts.size * means.size // _BLOCK):
            sums.append(_log_sums(np.column_stack([block, np.ones(block.size)]) @ per_node))
        return np.concatenate(sums) - gammaln(counts + 1)

    return averaged


def _known(signal: float, background: float) -> LogPmf:
    """Return the Poisson law. A table asks again and again for one array, of many counts."""
    last: list[Floats] = []

    def poisson(mu: float, counts: Floats) -> Floats:
        if not (mean := mu * signal + background):
            return log_pmf(counts, np.zeros(1))
        if not last or last[0] is not counts:
            last[:] = counts, gammaln(counts + 1)
        return counts * math.log(mean) - mean - last[1]

    return poisson


def _log_sums(terms: Floats) -> Floats:
    """Return the logarithm of each row's sum of exponentials, overwriting the terms."""
    terms -= (largest := terms.max(axis=1))[:, None]
    np.exp(np.maximum(terms, -60.0, out=terms), out=terms)
    return largest + np.log(terms.sum(axis=1))


def _merged(means: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
    """Replace each group of nearly equal means by two that have its mean and its variance."""
    groups = (np.sqrt(means) / _GROUP).astype(int)
    groups -= groups.min()
    weights = np.exp(log_weights)
    totals = np.maximum(np.bincount(groups, weights), 1e-300)
    centres = np.bincount(groups, weights * means) / totals
    spreads = np.sqrt(np.bincount(groups, weights * (means - centres[groups]) ** 2) / totals)
    kept = totals > 1e-18
    pairs = centres[kept] + np.outer([-1, 1], np.minimum(spreads, centres)[kept])
    return pairs.T.ravel(), np.repeat(np.log(totals[kept] / 2), 2)


def _widened(axis: Trapezoid, other: Trapezoid | None) -> Trapezoid:
    if other is None:
        return axis
    first, last = (int(end * other.step / axis.step) for end in (other.first, other.last))
    return axis._replace(first=min(axis.first, first), last=max(axis.last, last))
