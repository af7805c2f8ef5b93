"""Neyman's construction for a counting experiment, as a method that studies can run."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hepstatlim.methods.method import Method, Pieces
from hepstatlim.methods.neyman.count_table import CountTable, LogPmf, Spread
from hepstatlim.methods.neyman.hybrid import averaged_log_pmf
from hepstatlim.methods.neyman.inversion import accepted_pieces
from hepstatlim.methods.neyman.orderings import margin
from hepstatlim.model.binned import Model

_ORDERINGS = {"feldman-cousins": "likelihood-ratio", "classical": "upper"}


class CountingNeyman(Method):
    """The construction over one count, whose distribution a subclass may replace."""

    def log_pmf(self, model: Model) -> LogPmf:
        """Return ln P(count | mu), as a function of one mu and an array of whole counts.

        It is asked for a selection of counts only, so it must not normalise over those given.
        """
        return averaged_log_pmf(model)

    def pieces(self, model: Model, cl: float) -> Pieces:
        """Return the signal strengths whose acceptance region holds the observed count."""
        return self._constructed(model, cl)

    def expected(self, model: Model, cl: float) -> Sequence[float]:
        """Return the upper end at quantiles of the count under background only."""
        typical = model.with_counts(np.round(model.background_yields).tolist())
        x, width, mass, _ = CountTable(typical, self.log_pmf(typical), 0.0, 0.9999).outcomes(0.0)
        counts = np.interp(self.options.quantiles, np.cumsum(mass), x + np.fmax(width - 1, 0) / 2)
        whole = np.ceil(counts).tolist()
        uppers = {count: self(model.with_counts([count]), cl)[1] for count in set(whole)}
        return [uppers[count] for count in whole]

    def assumptions(self, model: Model) -> dict[str, Any]:
        """Return the calculator and the treatment of systematics."""
        systematics = (self.options.systematics or "hybrid") if model.nuisances else None
        return {"calculator": "exact", "statistic": "count", "systematics": systematics}

    def _constructed(self, model: Model, cl: float) -> Pieces:
        log_pmf, spread = self.log_pmf(model), Spread(model)
        centre = spread.strength(float(model.counts[0]))
        tables = [CountTable(model, log_pmf, centre, cl)]
        ordering = _ORDERINGS.get(self.options.method_name, self.options.method_name)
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

        steps = ordering not in ("cls", "upper", "central")
        return accepted_pieces(margin_at, centre, spread.width(centre) / spread.signal, steps=steps)
