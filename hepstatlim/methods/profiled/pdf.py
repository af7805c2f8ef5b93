"""Lyons' profile pdf: the count's probability at the nuisances that are best for that count."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from hepstatlim.methods.neyman.count_table import LogPmf
from hepstatlim.methods.neyman.counting import CountingNeyman
from hepstatlim.methods.neyman.spread import Spread
from hepstatlim.methods.poisson import log_pmf
from hepstatlim.methods.profiled.one_bin import OneBin, obstacle_to_profiling
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import Options

_DEPTH, _SINGLE, _KNOTS = 6.5, 48, 96
_CELL = 2**0.5  # the ratio of signal strengths that one Chebyshev series spans
_NODES = chebpts1(9)
_TO_SERIES = np.linalg.inv(chebvander(_NODES, _NODES.size - 1))


class ProfilePdf(CountingNeyman):
    """The construction over the count alone, with the auxiliary measurements as observed."""

    @classmethod
    def resolved(cls, models: Sequence[Model], options: Options) -> Options:
        """Refuse models that are more than one bin with two uncertainties."""
        if options.method == "root-n":
            raise InputError(
                'method="root-n" uses no pdf, so systematics="profile-pdf" means nothing.'
            )
        for obstacle in filter(None, map(obstacle_to_profiling, models)):
            raise InputError(
                f'systematics="profile-pdf" takes one bin with at most two uncertainties, but '
                f'{obstacle}. Use systematics="profile", or merge the channels.'
            )
        return super().resolved(models, replace(options, systematics="profile-pdf"))

    def log_pmf(self, model: Model) -> LogPmf:
        """Return ln max P(count | mu, x) L(x) over the nuisances x, normalised over all counts."""
        fit, spread = OneBin(model), Spread(model, _DEPTH)

        def normalised(strengths: Floats, counts: Floats) -> Floats:
            terms, weights = _sum_rule(
                spread.reach(strengths.min(), -1), spread.reach(strengths.max(), 1)
            )
            every = np.concatenate([counts, terms])
            fitted = fit.fit(strengths[:, None], every, fit.centres)
            logs = log_pmf(every, every) - fitted.deviance / 2
            return (
                logs[:, : counts.size] - np.log(np.exp(logs[:, counts.size :]) @ weights)[:, None]
            )

        @cache
        def series(cell: int, counts: bytes) -> Floats:
            strengths = _CELL ** (cell + (_NODES + 1) / 2) / fit.unit_signal
            return _TO_SERIES @ normalised(strengths, np.frombuffer(counts))

        def at(mu: float, counts: Floats) -> Floats:
            # The inversion asks for hundreds of close values. A polynomial spares it their fits.
            if not mu or spread.width(mu) < 0.03 * mu * fit.unit_signal:
                return normalised(np.array([mu]), counts)[0]
            cell, within = divmod(math.log(mu * fit.unit_signal, _CELL), 1)
            powers = np.cos(np.arange(_NODES.size) * math.acos(2 * within - 1))
            return powers @ series(int(cell), counts.astype(float).tobytes())

        return at


def _sum_rule(low: float, high: float) -> tuple[Floats, Floats]:
    """Return counts and weights that sum a smooth function of the count over a range.

    Small counts are taken one by one. Beyond them the sum is an integral, from half a count lower.
    """
    single = np.arange(float(_SINGLE if low < _SINGLE else 0))
    if high < _SINGLE:
        return single, np.ones(single.size)
    edges = np.linspace(math.log(max(low, _SINGLE - 0.5)), math.log(high + 1), _KNOTS + 1)
    counts = np.exp((edges[1:] + edges[:-1]) / 2)
    return np.r_[single, counts], np.r_[np.ones(single.size), counts * (edges[1] - edges[0])]
