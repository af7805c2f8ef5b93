"""The distributions of a vector of independent data, for many such vectors at once."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, expit, ndtri, pdtr, xlogy

from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN, POISSON
from hepstatlim.model.parameters import Parameter

_FEWEST = 1e-30  # events; a smaller mean counts as this, so that every deviance is finite
_NORMAL = 1e5  # the variance above which a count is drawn from its Cornish-Fisher expansion


class Laws(NamedTuple):
    """Each datum is a Poisson, Gaussian or binomial mean of ``weights`` trials. Bins come first."""

    kinds: NDArray[np.int64]
    weights: Floats
    """0 for a place that holds no measurement."""
    bins: int

    @classmethod
    def of(cls, bins: int, parameters: Sequence[Parameter], errors: Floats | None = None) -> Self:
        """Return those of counts, or of numbers with errors, and then of each constraint."""
        constraints = [None if p.fixed else p.constraint for p in parameters]
        kinds = np.array([c.kind if c else GAUSSIAN for c in constraints], dtype=int)
        weights = [c.weight if c else 0.0 for c in constraints]
        kind, weight = (POISSON, np.ones(bins)) if errors is None else (GAUSSIAN, errors**-2)
        return cls(np.append([kind] * bins, kinds), np.append(weight, weights), bins)

    def deviances(self, data: Floats, means: Floats) -> Floats:
        """Return -2 ln(L / L_saturated) of each datum."""
        data, means = np.broadcast_arrays(data, means)
        out = (means - data) ** 2
        counted, binomial = self.kinds != GAUSSIAN, self.kinds == BINOMIAL
        out[..., counted] = _poisson(data[..., counted], means[..., counted])
        if binomial.any():
            out[..., binomial] += _poisson(1 - data[..., binomial], 1 - means[..., binomial])
        return out * self.weights

    def variances(self, means: Floats) -> Floats:
        """Return the variance of one trial."""
        counted = np.maximum(means * (1 - means * (self.kinds == BINOMIAL)), _FEWEST)
        return np.where(self.kinds == GAUSSIAN, 1.0, counted)

    def natural(self, means: Floats, least: float = 1e-200) -> Floats:
        """Return the natural parameter of each of the first data, for means of at least that."""
        kinds = self.kinds[: means.shape[-1]]
        failing = np.where(kinds == BINOMIAL, 1 - means, 1.0)
        odds = np.log(np.maximum(means, least) / np.maximum(failing, least))
        return np.where(kinds == GAUSSIAN, means, odds)

    def means(self, natural: Floats) -> Floats:
        """Undo `natural`."""
        kinds, bounded = self.kinds[: natural.shape[-1]], np.minimum(natural, 40.0)
        return np.select(
            [kinds == POISSON, kinds == BINOMIAL], [np.exp(bounded), expit(natural)], natural
        )

    def slopes(self, means: Floats) -> Floats:
        """Return the slope of ln L in each datum, less a term that the means do not enter."""
        return self.weights * self.natural(means, _FEWEST)

    def standardised(self, means: Floats) -> Floats:
        """Return coordinates in which each datum has a standard deviation near 1."""
        root = np.sqrt(np.maximum(means, 0.0))
        counted = 2 * np.where(self.kinds == BINOMIAL, np.arcsin(np.minimum(root, 1.0)), root)
        return np.sqrt(self.weights) * np.where(self.kinds == GAUSSIAN, means, counted)

    def quantiles(self, means: Floats, levels: Floats) -> Floats:
        """Turn rows of uniform numbers into data, so that near means give near toys."""
        data = np.tile(means, (len(levels), 1))
        for i in np.flatnonzero(self.weights):
            trials = self.weights[i]
            if self.kinds[i] == GAUSSIAN:
                data[:, i] += ndtri(levels[:, i]) / math.sqrt(trials)
            else:
                total = max(round(trials), 1) if self.kinds[i] == BINOMIAL else math.inf
                trials = trials if total == math.inf else total
                data[:, i] = _counts(max(means[i], 0.0) * trials, total, levels[:, i]) / trials
        return data


def _poisson(counts: Floats, means: Floats) -> Floats:
    means = np.maximum(means, _FEWEST)
    excess = counts - means
    terms = xlogy(counts, counts / means) - excess
    if means.max(initial=0) > 1e6:  # the two terms would cancel
        close = abs(excess) < 1e-4 * means
        ratio = excess[close] / means[close]
        terms[close] = excess[close] * ratio * (0.5 - ratio / 6 + ratio**2 / 12)
    return 2 * terms


def _counts(mean: float, total: float, levels: Floats) -> Floats:
    """Return quantiles of a binomial count, which is Poisson for an infinite total."""
    share = min(mean / total, 1.0)
    sigma = math.sqrt(mean * (1 - share))
    if sigma**2 > _NORMAL:
        normal = ndtri(levels)
        return np.rint(mean + sigma * normal + (1 - 2 * share) * (normal**2 - 1) / 6)
    counts = np.arange(
        max(int(mean - 7 * sigma) - 12, 0), min(int(mean + 7 * sigma) + 12, total) + 1
    )
    below = pdtr(counts, mean) if total == math.inf else bdtr(counts, int(total), share)
    return counts[np.searchsorted(below[:-1], levels)].astype(float)
