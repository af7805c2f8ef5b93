"""Posteriors by quadrature."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from hepstatlim.fit.plain import expectations
from hepstatlim.methods.bayes.averaging import Average
from hepstatlim.methods.bayes.band import predicted_counts
from hepstatlim.methods.bayes.belief import Belief, limit_if_proper, upper_level
from hepstatlim.methods.bayes.marginal import Table, first_guess
from hepstatlim.methods.bayes.prior import Prior
from hepstatlim.methods.poisson import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.options import Options


class Integrated:
    """The calculator that uses no random numbers. ``scores`` says if slopes will be wanted."""

    def __init__(self, model: Model, options: Options, *, scores: bool) -> None:
        self._model, self._options, self._scores = model, options, scores
        self._has_band = False

    def belief(self, cl: float) -> Belief:
        """Return the posterior, tabulated far enough for a level."""
        prior = Prior.of(self._model, self._options)
        guess = first_guess(self._model, prior)
        average = Average(self._model, math.exp(guess[0]), scores=self._scores)
        level = upper_level(self._options, cl)
        return Belief(Table(average, average.names, prior, level, guess), prior, self._options, cl)

    def with_scores(self, cl: float) -> Belief:
        """Return the posterior with the score of every input."""
        return Integrated(self._model, self._options, scores=True).belief(cl)

    def after_one_more_event(self, model: Model, cl: float) -> Belief:
        """Return the posterior of a model that has one more event, shared as the signal is."""
        return Integrated(model, self._options, scores=False).belief(cl)

    def expected(self, cl: float) -> Sequence[float]:
        """Return the limit at the options' quantiles under background only."""
        self._has_band = bool(self._model.nuisances)
        options = replace(self._options, two_sided=False, shortest=False)

        def belief(counts: Sequence[float], *, scores: bool = False) -> Belief:
            return Integrated(self._model.with_counts(counts), options, scores=scores).belief(cl)

        def slopes_at(counts: Floats) -> Floats:
            found = belief(counts.tolist(), scores=True)
            return found.slopes(found.marginal.scores)[1, : counts.size]

        edges = predicted_counts(self._model, options.quantiles, slopes_at)
        rows = [tuple(counts.tolist()) for counts in edges]
        limits = {row: limit_if_proper(partial(belief, row)) for row in dict.fromkeys(rows)}
        return sorted(limits[row] for row in rows)

    def expectations(self) -> Mapping[str, float]:
        """Return each measurement's expectation at the best fit."""
        return expectations(self._model)

    def log_evidence(self, belief: Belief | None) -> tuple[float, float | None]:
        """Return the logarithm of the integral of L times the prior, and its noise.

        A model without signal has no ``belief``.
        """
        if belief:
            return belief.density.log_integral, None
        return float(Average(self._model, 0.0, scores=False)(0.0)[0]), None

    def assumptions(self, belief: Belief | None) -> dict[str, Any]:
        """Return what the results rest on."""
        return {"calculator": "exact", "asimov": "prefit" if self._has_band else None}
