"""The rise of the profiled deviance of any binned model, on the compiled likelihood."""

import math
from collections.abc import Sequence
from functools import cached_property

from scipy.special import ndtri

from hepstatlim.fit.compiled import BinnedLikelihood
from hepstatlim.fit.likelihood import Minimum
from hepstatlim.fit.profile import LOWER, Profile, best_fit
from hepstatlim.fit.roots import distance_to_rise
from hepstatlim.methods.asymptotic import Asymptotic
from hepstatlim.methods.fitting import fit_warnings
from hepstatlim.methods.reach import largest_strength, strength_for
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError
from hepstatlim.model.options import Options

_ROUNDS = 20


class BinnedRise:
    """A `Rise` whose fits at the minimum and at each end MIGRAD confirms."""

    def __init__(self, model: Model, options: Options) -> None:
        self._model, self._options = model, options
        self._likelihood = BinnedLikelihood(model, options.minimizer)
        self._poi = self._likelihood.pois[0]
        self._lowest = 0.0 if options.bounded else -math.inf
        self._ends: dict[float, float] = {}
        self.warnings: list[str] = []

    def end(self, score: float) -> float:
        """Return where the deviance has risen by the square of a score, on the side of its sign."""
        if score in self._ends:
            return self._ends[score]
        for _ in range(_ROUNDS):
            end = self._crossing(score)
            if not 0 < end < math.inf or self._stands(end):
                return self._ends.setdefault(score, end)
        raise FitError("The likelihood has too many minima for a stable interval.")

    def slopes(self, mu: float) -> dict[str, float]:
        """Return an end's derivatives in all the inputs."""
        fit = self._profile.at(mu)
        slopes = -self._likelihood.input_slopes(fit, self._best) / fit.gradient[self._poi]
        return dict(zip(self._likelihood.input_names, slopes.tolist(), strict=True))

    def band(self, score: float, quantiles: Sequence[float]) -> list[float]:
        """Return the upper ends for estimates that fluctuate as on the Asimov set."""
        options = self._options
        asimov = Asymptotic(
            self._model, prefit=options.asimov == "prefit", minimizer=options.minimizer
        )
        edges = []
        for pull in map(float, ndtri(quantiles)):
            reach = pull + (math.hypot(pull, score) if pull < 0 and options.bounded else score)
            # The median classical limit at the level of a score lies that far out.
            alpha = math.erfc(reach / math.sqrt(2)) / 2
            edges += asimov.expected_limits(alpha, [0.5], ratio=False)
        return edges

    def expectations(self) -> dict[str, float]:
        """Return each measurement's expectation at the best fit, with a signal of 0 or more."""
        best = self._best if self._best.x[self._poi] >= 0 else self._profile.at(0.0)
        return dict(zip(self._likelihood.input_names, best.expected.tolist(), strict=False))

    def _crossing(self, score: float) -> float:
        profile, best = self._profile, self._best
        estimate, at_zero = best.x[self._poi], profile.at(0.0).deviance - best.deviance - score**2
        if (estimate <= 0 and (score < 0 or at_zero >= 0)) or (score < 0 and at_zero <= 0):
            return 0.0
        guess = strength_for(self._model, abs(score)) + 0.1 * abs(estimate)
        largest, refusal = largest_strength(self._model)
        bound = largest if score > 0 else 0.0
        distance = distance_to_rise(profile, best, score**2, bound, guess)
        if refusal and score > 0 and not estimate + abs(distance) < (1 - 1e-9) * largest:
            raise refusal
        return max(float(estimate + distance), 0.0)

    def _stands(self, mu: float) -> bool:
        """Check the fit at an end. Return whether it and the minimum stand."""
        profile, best = self._profile, self._best
        steady = profile.explore(mu) & profile.confirm(mu)
        if profile.rivals or not steady:
            starts = [best.x, profile.at(mu).x, *profile.rivals]
            self._best = best_fit(self._likelihood, profile.data, starts, self._range)
            if self._best.deviance < best.deviance - LOWER:
                steady, self._ends = False, {}
        for fit in (self._best, profile.at(mu)):
            found = fit_warnings(self._likelihood, fit)
            self.warnings += [warning for warning in found if warning not in self.warnings]
        return steady

    @property
    def _range(self) -> dict[int, tuple[float, float]]:
        return {self._poi: (self._lowest, math.inf)}

    @cached_property
    def _profile(self) -> Profile:
        likelihood = self._likelihood
        return Profile(likelihood, likelihood.observed, self._poi, likelihood.starts(None))

    @cached_property
    def _best(self) -> Minimum:
        data = self._profile.data
        starts = [self._likelihood.starts(data), self._profile.at(0.0).x]
        return best_fit(self._likelihood, data, starts, self._range)
