"""The asymptotic tests and the likelihood interval of a cost function."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hepstatlim.fit.cost import CostLikelihood
from hepstatlim.fit.cost_toys import DrawnLikelihood
from hepstatlim.fit.likelihood import Minimum, Ranges
from hepstatlim.fit.profile import Profile, best_fit
from hepstatlim.fit.roots import distance_to_rise
from hepstatlim.methods.asymptotic_tests import AsymptoticTests
from hepstatlim.methods.cost_counts import as_counts, with_uncertainties
from hepstatlim.methods.fitting import fit_warnings
from hepstatlim.methods.method import Ends
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.cost import CostModel
from hepstatlim.model.cost_draws import DrawnCounts
from hepstatlim.model.cost_terms import Counts, Opaque
from hepstatlim.model.errors import FitError, InputError
from hepstatlim.model.options import Options


class CostTests(AsymptoticTests):
    """The asymptotic tests of a `CostModel`."""

    _likelihood: CostLikelihood

    def __init__(self, model: CostModel, options: Options) -> None:
        kind = DrawnLikelihood if isinstance(model.terms[0], DrawnCounts) else CostLikelihood
        super().__init__(kind(model, options.minimizer), prefit=options.asimov == "prefit")
        self._model, self._reach = model, self._likelihood.reach()
        self._positive = {self._poi: (0.0, self._reach)}
        poi = model.parameters[self._poi]
        if not poi.lower <= 0 < poi.upper:
            raise InputError(
                f"A test takes {poi.name} = 0 as background only, and larger values as signal, "
                f"but its limits are ({poi.lower:g}, {poi.upper:g}). Widen them, or use interval."
            )

    def expectations(self) -> dict[str, float]:
        """Return each count's expectation at the best fit."""
        return self._likelihood.expectations(self._best)

    def expected_limits(
        self, alpha: float, quantiles: Sequence[float], *, ratio: bool
    ) -> list[float]:
        """Return the band, or none where hidden data keep it unknown."""
        return super().expected_limits(alpha, quantiles, ratio=ratio) if self._band_known else []

    def expected_cls(self, mu: float, quantiles: Sequence[float]) -> list[float]:
        """Return the same for CLs."""
        return super().expected_cls(mu, quantiles) if self._band_known else []

    @cached_property
    def _band_known(self) -> bool:
        """Whether the curvature of an opaque cost is within about 20% of its expectation.

        It strays by the skewness of the likelihood times the distance of the data from background.
        """
        if not self._model.opaque:
            return True
        sigma = self._asimov_root(1.0, self._sigma, explore=False)
        if 0 < sigma < math.inf:
            pull = self._observed.at(0.0).gradient[self._poi] * sigma / 2
            skewness = 3 * (4 * self._q_asimov(sigma / 2)[0] - 1)
            if abs(pull * skewness) < 0.2:
                return True
        self.warnings.append(
            "The cost hides its data, and they lie too far from background to give an expected "
            "band. Build it from the classes of iminuit.cost."
        )
        return False

    def background(self) -> Floats:
        """Return the parameters of the experiment without signal."""
        return self._generating_point(0.0)

    @cached_property
    def counting(self) -> Model | None:
        """The counts that the signal enters as a binned model, if there are any."""
        terms = self._model.terms
        if any(isinstance(term, Counts) for term in terms):
            null = self._asimov.at(0.0)
            strength = min(self._likelihood.distance(null, 4.0), self._reach)
            return with_uncertainties(self._model, null.x, strength)
        hidden = [t.events for t in terms if isinstance(t, Opaque) and t.events is not None]
        return as_counts(np.ones(1), np.array([float(sum(hidden))])) if hidden else None

    def _strength_for(self, separation: float) -> float:
        return separation * self._sigma

    @cached_property
    def _sigma(self) -> float:
        return self._likelihood.distance(self._best, 1.0)

    def _largest_strength(self) -> tuple[float, InputError | None]:
        return self._reach, None

    def _impossible(self, fit: Minimum) -> bool:
        parts = self._likelihood.split(fit.data)
        return any(isinstance(term, Counts) and term.impossible(fit.x, n) for term, n in parts)

    def _by_input(self, slopes: Floats) -> dict[str, float]:
        return self._likelihood.by_input(slopes, self._best)


class Fall:
    """The profile likelihood in the parameter of interest, about its maximum."""

    def __init__(self, model: CostModel, minimizer: str, *, as_limit: bool = False) -> None:
        self._likelihood = likelihood = CostLikelihood(model, minimizer)
        self._poi = poi = model.parameters[model.space.poi]
        self._index = model.space.poi
        self._bounds = (0.0, likelihood.reach()) if as_limit else (poi.lower, poi.upper)
        ranges: Ranges = {self._index: self._bounds}
        data = likelihood.observed
        self._best = best_fit(likelihood, data, [likelihood.starts(data)], ranges, explore=False)
        self._profile = Profile(likelihood, data, self._index, self._best.x, ranges)
        self._as_limit = as_limit
        self.warnings = fit_warnings(likelihood, self._best)

    def rise(self, value: float) -> float:
        """Return how far the profiled -2 ln L lies above its minimum."""
        return self._profile.at(value).deviance - self._best.deviance

    def ends(self, rise: float) -> Ends:
        """Return where it has risen by so much on each side, or else the bound."""
        upper = self._end(rise, self._bounds[1])
        if self._as_limit:
            return 0.0, math.inf if upper == self._bounds[1] else upper
        return self._end(rise, self._bounds[0]), upper

    def derivatives(self, ends: Ends) -> dict[str, Ends]:
        """Return both ends' derivatives, by the implicit function theorem. A bound has none."""
        sides = []
        for end in ends:
            slopes = np.zeros(self._best.data.size)
            if math.isfinite(end) and end not in self._bounds:
                fit = self._profile.at(end)
                slopes = -self._likelihood.input_slopes(fit, self._best) / fit.gradient[self._index]
            sides.append(self._likelihood.by_input(slopes, self._best))
        return {name: (slope, sides[1][name]) for name, slope in sides[0].items()}

    def expectations(self) -> dict[str, float]:
        """Return each count's expectation at the best fit."""
        return self._likelihood.expectations(self._best)

    def _end(self, rise: float, bound: float) -> float:
        origin, guess = self._best.x[self._index], self._likelihood.distance(self._best, rise)
        for _ in range(5):
            move = distance_to_rise(self._profile, self._best, rise, bound, guess)
            if abs(move) == abs(bound - origin):
                if bound and math.isfinite(bound) and not self._as_limit:
                    warning = f"The interval ends on the bound of {self._poi.name!r}, {bound:g}."
                    self.warnings += [warning] * (warning not in self.warnings)
                return bound
            if self._profile.confirm(origin + move):
                break
        if self.rise(origin + move) < 0.99 * rise:
            raise FitError(
                f"The cost has no minimum beyond {self._poi.name} = {origin + move:g}, before the "
                "interval ends. Give limits that keep it defined."
            )
        return float(origin + move)
