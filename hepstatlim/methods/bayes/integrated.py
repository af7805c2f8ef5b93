"""Posteriors by quadrature."""

import math
import time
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
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.options import Options
from hepstatlim.progress import announce

_LONG = 2.0  # seconds


class Integrated:
    """The calculator that uses no random numbers.

    ``scores`` says if slopes will be wanted, and ``whole`` if more than one credible set will.
    """

    def __init__(
        self, model: Model, options: Options, *, scores: bool, whole: bool = False
    ) -> None:
        self._model, self._options, self._scores, self._whole = model, options, scores, whole
        self._has_band = self._announced = False
        self._began = time.thread_time()

    def belief(self, cl: float) -> Belief:
        """Return the posterior, tabulated far enough for a level."""
        return self._belief(self._model, self._options, cl, scores=self._scores)

    def with_scores(self, cl: float) -> Belief:
        """Return the posterior with the score of every input."""
        return self._belief(self._model, self._options, cl, scores=True)

    def after_one_more_event(self, model: Model, cl: float) -> Belief:
        """Return the posterior of a model that has one more event, shared as the signal is."""
        return self._belief(model, self._options, cl, scores=False)

    def expected(self, cl: float) -> Sequence[float]:
        """Return the limit at the options' quantiles under background only."""
        self._has_band = bool(self._model.nuisances)
        options = replace(self._options, two_sided=False, shortest=False)

        def belief(counts: Sequence[float], *, scores: bool = False) -> Belief:
            return self._belief(self._model.with_counts(counts), options, cl, scores=scores)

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

    def _belief(self, model: Model, options: Options, cl: float, *, scores: bool) -> Belief:
        prior = Prior.of(model, options)
        guess = first_guess(model, prior)
        average = Average(model, math.exp(guess[0]), scores=scores)

        def watched(mu: float) -> Floats:
            if not self._announced and time.thread_time() - self._began > _LONG:
                self._announced = True
                announce(
                    f"Integrating over {len(model.nuisances)} nuisances, which takes a while. "
                    'calculator="toys" samples them, and may be quicker.'
                )
            return average(mu)

        level = upper_level(options, cl)
        table = Table(watched, average.names, prior, level, guess, whole=self._whole)
        return Belief(table, prior, options, cl)
