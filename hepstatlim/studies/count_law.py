"""The probabilities of a model's counts at a true signal strength."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from hepstatlim.methods.bins import Bin
from hepstatlim.methods.poisson import log_pmf
from hepstatlim.methods.quadrature import Grid
from hepstatlim.methods.yields import yields_at
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError

_MOST_TERMS = 2e7
_MOST_EVENTS = 1e12
_THINNED = 2000


class Listed(NamedTuple):
    """Outcomes of the counts, one a row, with their probabilities."""

    counts: Floats
    probabilities: Floats
    thinned: bool = False
    """Whether each row stands for its neighbours too, as there were too many."""


def expected_counts(mu: float, signal: Floats, background: Floats) -> Floats:
    """Return the Poisson means, which cannot be negative."""
    means = np.maximum(mu * signal + background, 0.0)
    if means.max() > _MOST_EVENTS:
        raise InputError(
            f"A true signal strength of {mu:g} means {means.max():.3g} events in a bin, and "
            f"experiments are repeated up to {_MOST_EVENTS:g}. Check its unit."
        )
    return means


class CountLaw:
    """Poisson counts with the nuisances at their true values, or drawn from their priors."""

    def __init__(self, model: Model, true_values: Mapping[str, float], *, drawn: bool) -> None:
        self._yields = yields_at(model, true_values)
        self._drawn = [p for p in model.nuisances if drawn and p.constraint]
        self._bins = Bin.all_of(model) if self._drawn else []
        # A bin's yields over the priors are cut at 0, and take every nuisance to have a prior.
        self._summable = len(self._drawn) == len(model.nuisances) and min(self._yields[0]) >= 0

    def listed(self, mu: float, least: float, most: int) -> Listed | None:
        """Return the outcomes that are more probable than ``least``. None if that is too much work.

        Several bins may have ``most`` outcomes. One bin that has more is thinned.
        """
        if (mixture := self._mixture(mu)) is None:
            return None
        means, weights = mixture
        counts, partial = np.zeros((1, 0)), weights[None, :]
        for column in means.T:
            first, last = _window(column[weights > least * weights.max()], least)
            if thinned := last - first >= most:
                if means.shape[1] > 1:
                    return None
                tried = (
                    np.unique(np.rint(np.geomspace(first + 1, last + 1, min(most, _THINNED)))) - 1
                )
            else:
                tried = np.arange(first, last + 1)
            if tried.size * partial.size > _MOST_TERMS:
                return None
            masses = np.exp(log_pmf(tried[:, None], column))
            if thinned:
                masses *= np.gradient(tried)[:, None]
            old, new = np.nonzero(partial @ masses.T > least)
            if old.size > most:
                return None
            counts = np.column_stack([counts[old], tried[new]])
            partial = partial[old] * masses[new]
        return Listed(counts, partial.sum(axis=1) / partial.sum(), thinned)

    def _mixture(self, mu: float) -> tuple[Floats, Floats] | None:
        """Return rows of Poisson means with their weights: a quadrature over the priors."""
        if not self._drawn:
            return expected_counts(mu, *self._yields)[None, :], np.ones(1)
        if not self._summable:
            return None
        spreads: dict[str, float] = {}
        for counted in self._bins:
            for name, spread in counted.spreads(mu).items():
                # One count's probability is a narrower function than a tail's, so steps are halved.
                size = math.hypot(2 * spread, spreads.get(name, 0.0))
                spreads[name] = math.copysign(size, spread)
        grid = Grid.for_spreads(spreads)
        if grid.size * len(self._bins) > _MOST_TERMS / 100:
            return None
        values, log_weights = grid.nodes(self._drawn)
        means = [
            expected_counts(mu, *counted.yields(values)) + 0 * log_weights for counted in self._bins
        ]
        return np.column_stack([mean.ravel() for mean in means]), np.exp(log_weights).ravel()


def _window(means: Floats, least: float) -> tuple[float, float]:
    """Return a range of counts outside which all are less probable than ``least`` (Bernstein)."""
    depth = -math.log(least)
    low, high = means.min(), means.max()
    first = max(math.floor(low - math.sqrt(2 * depth * low)), 0)
    return float(first), float(math.ceil(high + math.sqrt(2 * depth * high) + 2 * depth / 3))
