"""The probabilities of one count, averaged over the priors of its nuisances."""

import math
from functools import cache

import numpy as np
from scipy.special import gammaln

from hepstatlim.methods.averaged import Averaged
from hepstatlim.methods.bins import Bin
from hepstatlim.methods.neyman.count_table import LogPmf
from hepstatlim.methods.neyman.spread import depth_for
from hepstatlim.methods.poisson import log_at_most, log_pmf
from hepstatlim.methods.quadrature import Grid
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model

_BLOCK = 2_000_000  # terms held at once
_FEW_NODES = 1000
_GROUP = 0.25  # in the square root of the mean, where a Poisson has a width of 0.5
_NEAREST = 64  # merged means, which span 8 standard deviations on either side of a count
_DEEP = 1e-4  # the share of 1 - cl in the tail of a deep deficit


def averaged_log_pmf(model: Model, cl: float = 0.5) -> LogPmf:
    """Return the count's distribution, as in Conrad et al., Phys. Rev. D 67 (2003) 012002."""
    signal, background = float(model.signal_yields[0]), float(model.background_yields[0])
    if not model.nuisances:
        return _known(signal, background)
    (counted,) = Bin.all_of(model)
    count, depth = float(model.counts[0]), depth_for(cl)
    # A deep deficit pulls the priors beyond the grid. It gets nodes of its own, and the counts
    # between it and the bulk are too rare to matter.
    pulled = None
    if count < background:
        tail = Averaged(counted, one_event := 1 / signal, None)
        if tail.log_mean(log_at_most, count, one_event) < math.log(_DEEP * (1 - cl)):
            pulled = tail.nodes_below(count, one_event, depth + 3)

    @cache
    def nodes(octave: int) -> tuple[bool, list[Floats]]:
        grid = Grid.for_spreads(counted.spreads(2.0**octave / signal), depth + 1.25)
        values, log_weights = grid.nodes(counted.nuisances)
        arrays = np.broadcast_arrays(log_weights, *counted.yields(values))
        # The corners of the grid lie farther out than the ends of its axes.
        kept = arrays[0] > log_weights.max() - (depth + 1.75) ** 2 / 2
        return log_weights.size > _FEW_NODES, [each[kept] for each in arrays]

    def in_bulk(mu: float, counts: Floats) -> Floats:
        octave = math.ceil(math.log2(max(mu * signal, background**0.5, 2)))
        many, (log_weights, signals, backgrounds) = nodes(octave)
        means = mu * signals + backgrounds
        if many:
            means, log_weights = _merged(means, log_weights)
        return _log_mixture(counts, means, log_weights, nearest=many and means.size > 4 * _NEAREST)

    def averaged(mu: float, counts: Floats) -> Floats:
        if not pulled:
            return in_bulk(mu, counts)
        found, deep = np.empty(counts.size), counts == count
        found[deep] = _log_mixture(counts[deep], mu * pulled[1] + pulled[2], pulled[0])
        if not deep.all():
            found[~deep] = in_bulk(mu, counts[~deep])
        return found

    return averaged


def _log_mixture(
    counts: Floats, means: Floats, log_weights: Floats, *, nearest: bool = False
) -> Floats:
    """Return ln P(count) for a mixture of Poissons: of all, or of the nearest of rising means."""
    means = np.maximum(means, 1e-300)
    per_node = np.array([np.log(means), log_weights - means])
    if nearest:
        first = np.searchsorted(means, counts) - _NEAREST // 2
        near = np.clip(first, 0, means.size - _NEAREST)[:, None] + np.arange(_NEAREST)
        sums = [_log_sums(counts[:, None] * per_node[0, near] + per_node[1, near])]
    else:
        blocks = np.array_split(counts, 1 + counts.size * means.size // _BLOCK)
        sums = [
            _log_sums(np.column_stack([part, np.ones(part.size)]) @ per_node) for part in blocks
        ]
    return np.concatenate(sums) - gammaln(counts + 1)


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
