"""Neyman's construction over a count and its auxiliary measurements together.

The ordering is by the profile likelihood ratio (Lyons' "profile ordering"). With ``profile`` the
outcomes come from the nuisances fitted at each signal strength, and with ``projection`` from any.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri

from hepstatlim.methods.keeping import First
from hepstatlim.methods.method import Ends, Method, Pieces, limit_pieces
from hepstatlim.methods.profiled.band import count_band
from hepstatlim.methods.profiled.calculator import MANY
from hepstatlim.methods.profiled.one_bin import OneBin
from hepstatlim.methods.profiled.projection import berger_boos, projected
from hepstatlim.methods.profiled.ratio import DEEPEST, Ratio, expected_data
from hepstatlim.methods.profiled.search import Search
from hepstatlim.methods.selection import obstacle_to_profiled_sum
from hepstatlim.methods.slopes import stepped_slopes
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import InputError
from hepstatlim.model.options import ONE_SIDED, Options

_MOST_PROJECTED = (1000, 200)  # events, for an interval and for a one-sided limit


class FullConstruction(Method):
    """The construction for one bin with at most two nuisances, summed exactly."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._first = First[Search]()

    @classmethod
    def resolved(cls, models: Sequence[Model], options: Options) -> Options:
        """Refuse other orderings, and models for which there is no sum."""
        systematics = options.systematics or "profile"
        named = f"method={options.method!r} with systematics={systematics!r}"
        if options.method not in ("feldman-cousins", *ONE_SIDED):
            raise InputError(
                f"{named} means nothing: that method orders a single count, and here the auxiliary "
                'measurements vary too. Use method="feldman-cousins", or systematics="hybrid".'
            )
        if options.calculator not in ("auto", "exact"):
            raise InputError(f"{named} is an exact sum. Leave calculator out.")
        for obstacle in filter(None, map(obstacle_to_profiled_sum, models)):
            raise InputError(
                f'{named} has no exact sum for this model: {obstacle}. Use method="likelihood" '
                'with systematics="profile".'
            )
        most = _MOST_PROJECTED[options.method in ONE_SIDED]
        for model in models if systematics == "projection" else ():
            if max([model.background_yields[0], *(model.channels[0].observed or ())]) > most:
                raise InputError(f'{named} takes up to {most} events. Use systematics="profile".')
        return replace(options, calculator="exact", systematics=systematics)

    def __call__(self, model: Model, cl: float) -> Ends:
        """Return the outer ends, without looking for gaps between them."""
        search = self._search(model, cl)
        return search.ends() if self.options.two_sided else (0.0, search.upper())

    def pieces(self, model: Model, cl: float) -> Pieces:
        """Return the signal strengths whose acceptance region holds the observed outcome."""
        if self.options.method in ONE_SIDED:
            return limit_pieces(self(model, cl)[1])
        return self._search(model, cl).pieces()

    def expected(self, model: Model, cl: float) -> Sequence[float]:
        """Return the upper end at quantiles of the count, with all other measurements kept."""
        return count_band(model, self.options.quantiles, lambda other: self(other, cl)[1])

    def derivatives(self, model: Model, cl: float) -> Mapping[str, Ends]:
        """Return the slopes in the inputs that are not left to plain differences."""

        def ends(moved: Model) -> Floats:
            return np.array(self(moved, cl))

        with np.errstate(invalid="ignore"):
            return stepped_slopes(model, ends(model), ends)

    def assumptions(self, model: Model) -> dict[str, Any]:
        """Return the calculator, the treatment of systematics and the ordering."""
        statistic = "t-tilde"
        if self.options.systematics == "projection":
            one_sided = self.options.method in ONE_SIDED
            statistic = (
                "q-tilde, Berger-Boos" if one_sided else "likelihood ratio in all parameters"
            )
        recorded = {"systematics": self.options.systematics, "statistic": statistic}
        fit = OneBin(model)
        calculator = "asymptotic" if fit.count > MANY else "exact"
        return {"calculator": calculator, "warnings": (*fit.fit_warnings(),), **recorded}

    def _search(self, model: Model, cl: float) -> Search:
        """Return the search on a model. That of the first model asked about keeps its sums."""
        return self._first.kept(model, lambda: self._new_search(model, cl), cl)

    def _new_search(self, model: Model, cl: float) -> Search:
        fit, alpha = OneBin(model), 1 - cl
        reach = math.hypot(float(ndtri(alpha / 2)), 4.1)
        if self.options.systematics == "profile":
            return Search(fit, partial(_profiled, fit, reach), alpha)
        if self.options.method in ONE_SIDED:
            log_p = partial(berger_boos, fit, alpha / 20, self.options.method == "cls")
            return Search(fit, log_p, alpha * 19 / 20, precision=1e-4)
        return Search(fit, partial(projected, fit, reach), alpha, precision=1e-4)


def _profiled(fit: OneBin, reach: float, mu: float) -> float:
    """Return ln P(t-tilde >= that observed), with the nuisances as fitted at mu."""
    root = abs(fit.root(mu))
    if not 1e-4 < root < DEEPEST or fit.count > MANY:
        return float(log_ndtr(-root)) + math.log(2)
    true = expected_data(fit.at(mu))
    table = Ratio(fit, mu, [true], reach)
    weights = table.lattice.weights(true)
    return min(np.logaddexp(table.log_deficit(root, weights), table.log_excess(root, weights)), 0.0)
