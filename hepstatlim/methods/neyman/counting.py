"""Neyman's construction for a counting experiment, as a method that studies can run."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hepstatlim.methods.keeping import First
from hepstatlim.methods.method import Ends, Method, Pieces
from hepstatlim.methods.neyman.count_table import CountTable, LogPmf, null_outcomes
from hepstatlim.methods.neyman.feldman_cousins import poisson_pieces
from hepstatlim.methods.neyman.hybrid import averaged_log_pmf
from hepstatlim.methods.neyman.inversion import accepted_pieces
from hepstatlim.methods.neyman.orderings import margin
from hepstatlim.methods.neyman.refusals import CONTINUOUS, check_construction
from hepstatlim.methods.neyman.several_bins import SeveralBins
from hepstatlim.methods.neyman.spread import Spread
from hepstatlim.methods.neyman.symmetric import central_pieces, root_n_pieces
from hepstatlim.methods.slopes import scaling_slopes, smooth_slopes
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.options import Options

_ORDERINGS = {"feldman-cousins": "likelihood-ratio", "classical": "upper"}
_STEP = 3e-3  # in standard deviations


class CountingNeyman(Method):
    """The construction over one count, whose distribution a subclass may replace."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.steps = options.method not in CONTINUOUS or options.systematics == "profile-pdf"
        self._first = First[Pieces]()

    @classmethod
    def resolved(cls, models: Sequence[Model], options: Options) -> Options:
        """Refuse what has no sum over counts."""
        for model in models:
            check_construction(model, options)
        return options

    def log_pmf(self, model: Model) -> LogPmf:
        """Return ln P(count | mu), as a function of one mu and an array of whole counts.

        It is asked for a selection of counts only, so it must not normalise over those given.
        """
        return averaged_log_pmf(model, self.options.cl)

    def pieces(self, model: Model, cl: float) -> Pieces:
        """Return the signal strengths whose acceptance region holds the observed count."""
        return self._first.kept(model, lambda: self._pieces(model, cl), cl)

    def _pieces(self, model: Model, cl: float) -> Pieces:
        method = self.options.method
        if not model.signal_yields.any():  # an input moved by its whole value
            return ((0.0, math.inf),)
        if model.signal_yields.size > 1:
            return SeveralBins(model, cl).pieces()
        if method == "root-n":
            return root_n_pieces(model, cl)
        if method == "central" and not self.steps:
            return central_pieces(model, cl)
        if method != "feldman-cousins":
            return self._constructed(model, cl)
        count, signal = int(model.counts[0]), float(model.signal_yields[0])
        if model.nuisances:  # the best fit is always accepted, if need be as a single point
            return self._constructed(model, cl) or ((Spread(model).strength(count),) * 2,)
        background = float(model.background_yields[0])
        events = poisson_pieces(count, background, cl, monotone=self.options.monotone)
        return tuple((low / signal, high / signal) for low, high in events)

    def expected(self, model: Model, cl: float) -> Sequence[float]:
        """Return the upper end at quantiles of the count under background only."""
        if model.signal_yields.size > 1:
            return [*map(SeveralBins(model, cl).expected_upper, self.options.quantiles)]
        x, width, mass, _ = null_outcomes(model, self.log_pmf)
        last = x + np.fmax(width - 1, 0) / 2
        counts = np.ceil(np.interp(self.options.quantiles, np.cumsum(mass), last)).tolist()
        uppers = {count: self(model.with_counts([count]), cl)[1] for count in set(counts)}
        return [uppers[count] for count in counts]

    def derivatives(self, model: Model, cl: float) -> Mapping[str, Ends]:
        """Return the slopes of the ends in the inputs in which they are continuous."""

        def ends(moved: Model) -> Floats:
            return np.array(self(moved, cl))

        if self.steps or (self.options.method == "root-n" and model.counts[0] < 1):
            with np.errstate(invalid="ignore"):
                return scaling_slopes(model, ends(model))
        return smooth_slopes(model, ends, _STEP)

    def assumptions(self, model: Model) -> dict[str, Any]:
        """Return the calculator, the ordering and the treatment of systematics."""
        statistic = "count"
        if self.options.method == "feldman-cousins":
            known = not model.nuisances and model.signal_yields.size == 1
            statistic = "likelihood ratio" + ", monotone in b" * (known and self.options.monotone)
        systematics = (self.options.systematics or "hybrid") if model.nuisances else None
        return {"calculator": "exact", "statistic": statistic, "systematics": systematics}

    def _constructed(self, model: Model, cl: float) -> Pieces:
        log_pmf, spread = self.log_pmf(model), Spread(model)
        centre = spread.strength(float(model.counts[0]))
        tables = [CountTable(model, log_pmf, centre, cl)]
        ordering = _ORDERINGS.get(self.options.method_name, self.options.method_name)
        if ordering == "shortest" and not model.nuisances:  # a Poisson has one peak
            ordering = "probability"
        log_null = tables[0].log_at_most(0.0) if ordering == "cls" else 0.0

        def margin_at(mu: float) -> float:
            table = next((t for t in tables if t.lowest <= mu <= t.highest), None)
            if table is None:
                tables.append(table := CountTable(model, log_pmf, mu, cl))
            if ordering in ("cls", "upper"):
                return table.log_at_most(mu) - log_null - math.log1p(-cl)
            outcomes = table.outcomes(mu)
            ratio = ordering == "likelihood-ratio"
            rank = np.minimum(outcomes.log_density - table.log_best, 0.0) if ratio else None
            return margin(ordering, outcomes, table.index, cl, rank)

        steps = ordering not in ("cls", "upper", "central") and not tables[0].grouped
        return accepted_pieces(margin_at, centre, spread.width(centre) / spread.signal, steps=steps)
