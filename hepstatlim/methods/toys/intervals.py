"""Feldman-Cousins intervals from toys, ordered by the profile likelihood ratio."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from hepstatlim.methods.method import Ends
from hepstatlim.methods.toys.crossing import End, Target, locate
from hepstatlim.methods.toys.ensembles import Source
from hepstatlim.methods.toys.study import Study
from hepstatlim.model.binned import Model
from hepstatlim.model.options import Options


class ToyInterval(Study):
    """Both ends at one level, each from a pool around where the formulae put it."""

    def __init__(self, model: Model, options: Options, alpha: float, guesses: Ends) -> None:
        super().__init__(model, options, "t-tilde")
        self._alpha, best = alpha, self.experiment.best()
        self._fitted = float(best.x[self.experiment.poi])
        self._no_events = 1 / np.maximum(model.signal_yields, 0).sum()
        reach = guesses[1] if guesses[1] < math.inf else 2 * self._fitted + self._no_events
        self._sigma = (reach - self._fitted) / max(float(ndtri(1 - alpha / 2)), 0.5)
        q0 = max(self.experiment.observed.at(0.0).deviance - best.deviance, 0.0)
        # A p-value from toys is seldom far below the formula's, so a slight excess needs none.
        slight = self._fitted == 0 or ndtr(-math.sqrt(q0)) > min(3 * alpha, 0.45)
        lower = End(0.0) if slight else self._end(guesses[0], -1)
        upper = End(math.inf) if guesses[1] == math.inf else self._end(guesses[1], 1)
        self.ends = lower.value, upper.value
        self.assumptions |= {"mc_error": upper.mc_error, "asymptotic": guesses[1]}
        if options.two_sided:
            self.assumptions |= {
                "lower_mc_error": lower.mc_error,
                "upper_mc_error": upper.mc_error,
                "mc_error": max(lower.mc_error, upper.mc_error),
                "asymptotic": guesses,
            }

    def _end(self, guess: float, side: int) -> End:
        sigma, fitted = self._sigma, self._fitted
        bounds = (fitted, math.inf) if side > 0 else (0.0, fitted)
        high = min(guess + 0.7 * sigma + self._no_events, bounds[1])
        low = max(guess - 0.7 * sigma, 0.4 * guess, bounds[0], 0.01 * sigma)
        low = min(low, max(high - 0.1 * sigma, high / 2))
        middle = max(guess, (low + high) / 4)
        mirror = max(2 * middle - fitted, 0.0)
        shares = {Source(middle): 4.0, Source(high): 1.0, Source(mirror): 1.0}
        shares |= {self.ensemble.like_the_data(max(high, 1.3 * fitted)): 2.0, Source(low): 1.0}
        pool, (end,), warnings = locate(
            lambda nodes: self.pool(nodes, shares),
            [Target(self._alpha, side=side)],
            (low, high),
            sigma,
            self.options,
            bounds,
        )
        self.record(pool, warnings)
        return end
