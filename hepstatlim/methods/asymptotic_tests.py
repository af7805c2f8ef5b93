"""One-sided tests with the profile likelihood ratio, in the limit of many events."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial

from hepstatlim.fit.likelihood import Likelihood, Minimum
from hepstatlim.fit.profile import LOWER, Profile, best_fit
from hepstatlim.fit.roots import rising_root
from hepstatlim.methods import formulae
from hepstatlim.methods.calculator import Tails
from hepstatlim.methods.fitting import fit_warnings
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError, InputError

Measure = Callable[[float, float], float]
"""A function of the statistic on the data and on the Asimov set, which is 0 at an end."""

_FARTHEST = 1e6  # times the limit without systematics; a search that gets there is unbounded
_LEVEL_FROM = 1e-4  # of that farthest strength: from here on, a level function is unbounded
_ROUNDS = 20
_UNSTABLE = "The likelihood has too many minima for a stable result."


class AsymptoticTests(ABC):
    """A `Calculator` from the statistic on the data and on an Asimov set, for any `Likelihood`."""

    def __init__(self, likelihood: Likelihood, *, prefit: bool) -> None:
        self._likelihood, self._prefit, self._poi = likelihood, prefit, likelihood.pois[0]
        self._positive = {self._poi: (0.0, math.inf)}
        self._limits: dict[tuple[float, bool], tuple[float, float]] = {}
        self.warnings: list[str] = []
        self.assumptions = {
            "calculator": "asymptotic",
            "statistic": "q-tilde",
            "systematics": "profile",
            "asimov": "prefit" if prefit else "postfit",
        }

    @abstractmethod
    def _strength_for(self, separation: float) -> float:
        """Return about the signal strength that lies this many standard deviations from 0."""

    @abstractmethod
    def _largest_strength(self) -> tuple[float, InputError | None]:
        """Return the strength beyond which the model means nothing, and any error for that."""

    @abstractmethod
    def _impossible(self, fit: Minimum) -> bool:
        """Whether there are events where a fit allows none."""

    def _absorbs_signal(self, mu: float) -> bool:
        """Whether free parameters cancel a signal this large, so that fits give only rounding."""
        return False

    def _known_minima(self) -> list[Floats]:
        """Return the minima without signal that an earlier search found, the lowest first."""
        return []

    def limit(self, alpha: float, *, ratio: bool) -> float:
        """Return the observed upper limit."""
        if (alpha, ratio) not in self._limits:
            self._limits[alpha, ratio] = self._solve(alpha, ratio)
        return self._limits[alpha, ratio][0]

    def expected_limits(
        self, alpha: float, quantiles: Sequence[float], *, ratio: bool
    ) -> list[float]:
        """Return quantiles of the limit under background only, each with its own Asimov fit."""
        limits: list[float] = []
        per_sigma = self._strength_for(1.0)
        # The highest edge strains the model most, so other minima show there first.
        for quantile in reversed(quantiles):
            target = formulae.expected_separation(quantile, alpha, ratio=ratio)
            if target <= 0:
                limits.append(0.0)
                continue
            explore = math.isinf(min(limits, default=math.inf)) or bool(self._asimov.rivals)
            limits.append(self._asimov_root(target, per_sigma * target, explore=explore))
            per_sigma = limits[-1] / target if limits[-1] < math.inf else per_sigma
        return limits[::-1]

    def derivatives(self, alpha: float, *, ratio: bool) -> dict[str, float]:
        """Return the limit's derivatives, by the implicit function theorem."""
        self.limit(alpha, ratio=ratio)
        measure = partial(formulae.exclusion, alpha=alpha, ratio=ratio)
        return self._root_slopes(measure, self._limits[alpha, ratio][1])

    def _root_slopes(self, measure: Measure, mu: float) -> dict[str, float]:
        _, in_mu, in_q, in_q_asimov = self._exclusion(measure, mu)
        likelihood, sign = self._likelihood, math.copysign(1.0, mu - self._best.x[self._poi])
        slopes = sign * in_q * likelihood.input_slopes(self._observed.at(mu), self._best)
        source = None if self._prefit else self._observed.at(0.0)
        asimov = self._asimov
        slopes += in_q_asimov * likelihood.asimov_slopes(asimov.at(mu), asimov.at(0.0), source)
        return self._by_input(-slopes / in_mu)

    def _by_input(self, slopes: Floats) -> dict[str, float]:
        return dict(zip(self._likelihood.input_names, slopes.tolist(), strict=True))

    def expectations(self) -> dict[str, float]:
        """Return each measurement's expectation at the best fit."""
        return dict(zip(self._likelihood.input_names, self._best.expected.tolist(), strict=False))

    def tails(self, mu: float) -> Tails:
        """Return the observed tail probabilities."""
        self._check_reach(mu)
        self._settle_fully(mu)
        self._asimov.explore(mu)
        return Tails(*formulae.log_tails(max(self._q(mu)[0], 0.0), self._q_asimov(mu)[0]))

    def expected_cls(self, mu: float, quantiles: Sequence[float]) -> list[float]:
        """Return quantiles of CLs under background only."""
        self._check_reach(mu)
        self._asimov.explore(mu)
        return [formulae.expected_cls(quantile, self._q_asimov(mu)[0]) for quantile in quantiles]

    def significance(self) -> float:
        """Return the square root of q0."""
        self._settle_fully(0.0)
        return self._z(self._observed.at(0.0), self._best)

    def expected_significance(self) -> float:
        """Return the square root of q0 on the Asimov set for a signal strength of 1."""
        x = self._generating_point(1.0)
        profile = Profile(self._likelihood, self._likelihood.asimov(x), self._poi, x)
        return self._z(profile.at(0.0), profile.at(1.0))

    def _z(self, null: Minimum, best: Minimum) -> float:
        if self._impossible(null):
            return math.inf
        return math.sqrt(max(null.deviance - best.deviance, 0.0)) if best.x[self._poi] > 0 else 0.0

    def _solve(self, alpha: float, ratio: bool) -> tuple[float, float]:
        target = max(formulae.expected_separation(0.5, alpha, ratio=ratio), 0.5)
        guess = self._best.x[self._poi] + self._strength_for(target)
        return self._settled_root(partial(formulae.exclusion, alpha=alpha, ratio=ratio), guess)

    def _settled_root(
        self, measure: Measure, guess: float, below: float = math.inf
    ) -> tuple[float, float]:
        """Return where a measure rises through 0, and the nearest point that was fitted."""
        for _ in range(_ROUNDS):
            root, guess = self._root(
                lambda mu: self._exclusion(measure, mu)[:2], guess, 1e-5, below
            )
            if root in (0.0, math.inf) or self._settle(guess):
                return root, guess
        raise FitError(_UNSTABLE)

    def _asimov_root(self, target: float, guess: float, *, explore: bool) -> float:
        def shortfall(mu: float) -> tuple[float, float]:
            q, slope = self._q_asimov(mu)
            return math.sqrt(q) - target, slope / (2 * math.sqrt(q) + 1e-300)

        for _ in range(_ROUNDS):
            root, guess = self._root(shortfall, guess, 1e-4)
            stands = self._asimov.explore if explore else self._asimov.smooth
            if root == math.inf or stands(guess):
                return root
        raise FitError(_UNSTABLE)

    def _root(
        self,
        function: Callable[[float], tuple[float, float]],
        guess: float,
        tolerance: float,
        below: float = math.inf,
    ) -> tuple[float, float]:
        largest, refusal = self._largest_strength()
        ceiling = _FARTHEST * max(self._strength_for(2.0), 1e-3 * guess)

        far: list[tuple[float, float]] = []

        def guarded(mu: float) -> tuple[float, float]:
            if self._absorbs_signal(mu) or _levelled_off(far, mu):
                return -1.0, 0.0
            value, slope = function(mu)
            if mu > _LEVEL_FROM * ceiling:
                far.append((mu, value))
            return value, slope

        root, last = rising_root(guarded, guess, min(largest, ceiling, below), tolerance)
        if root == math.inf and refusal and largest < ceiling:
            raise refusal
        return float(root), float(last)

    def _check_reach(self, mu: float) -> None:
        largest, refusal = self._largest_strength()
        if refusal and mu > largest:
            raise refusal

    def _settle_fully(self, mu: float) -> None:
        if not any(self._settle(mu) for _ in range(_ROUNDS)):
            raise FitError(_UNSTABLE)

    def _settle(self, mu: float) -> bool:
        """Check the fits that a result at mu rests on. Return whether they all stand."""
        observed, best = self._observed, self._best
        steady = (mu == 0 or observed.join(mu, best) & observed.explore(mu)) & observed.confirm(mu)
        steady &= mu == 0 or self._asimov.smooth(mu)
        fits = sorted((best, observed.at(mu), observed.at(0.0)), key=lambda fit: fit.deviance)
        if observed.rivals or fits[0].deviance < best.deviance - LOWER:
            starts = [*(fit.x for fit in fits), *observed.rivals]
            self._best = best_fit(self._likelihood, observed.data, starts, self._positive)
            steady &= self._best.deviance > best.deviance - LOWER
            if not observed.offer(0.0, self._best.x):
                vars(self).pop("_asimov", None)
                steady = False
            steady &= mu == 0 or self._asimov.explore(mu)
        for fit in (self._best, observed.at(mu), observed.at(0.0)):
            found = fit_warnings(self._likelihood, fit)
            self.warnings += [warning for warning in found if warning not in self.warnings]
        return steady

    def _exclusion(self, measure: Measure, mu: float) -> tuple[float, float, float, float]:
        """Return a measure and its slopes in mu, in q and in q_asimov."""
        (q, q_slope), (q_asimov, asimov_slope) = self._q(mu), self._q_asimov(mu)

        def moved(in_q: float, in_asimov: float) -> float:
            return measure(q + in_q, q_asimov + in_asimov)

        step, asimov_step = 1e-5 * abs(q) + 1e-14, 1e-5 * q_asimov + 1e-14
        in_q = (moved(step, 0) - moved(-step, 0)) / (2 * step)
        in_asimov = (moved(0, asimov_step) - moved(0, -asimov_step)) / (2 * asimov_step)
        return moved(0, 0), in_q * q_slope + in_asimov * asimov_slope, in_q, in_asimov

    def _q(self, mu: float) -> tuple[float, float]:
        """Return q-tilde and its slope, both with their sign turned below the best fit."""
        fit, sign = self._observed.at(mu), math.copysign(1.0, mu - self._best.x[self._poi])
        return sign * max(fit.deviance - self._best.deviance, 0.0), sign * fit.gradient[self._poi]

    def _q_asimov(self, mu: float) -> tuple[float, float]:
        null, fit = self._asimov.at(0.0), self._asimov.at(mu)
        return max(fit.deviance - null.deviance, 0.0), fit.gradient[self._poi]

    @cached_property
    def _observed(self) -> Profile:
        likelihood, known = self._likelihood, self._known_minima()
        start = known[0] if known else likelihood.starts(None)
        profile = Profile(likelihood, likelihood.observed, self._poi, start)
        if not known:
            profile.explore(0.0)
        elif known[1:]:
            profile.rivals = known
        return profile

    @cached_property
    def _best(self) -> Minimum:
        data = self._observed.data
        starts = [self._likelihood.starts(data), self._observed.at(0.0).x]
        best = best_fit(self._likelihood, data, starts, self._positive)
        if not self._observed.join(0.0, best):
            vars(self).pop("_asimov", None)
        return best

    @cached_property
    def _asimov(self) -> Profile:
        x = self._generating_point(0.0)
        return Profile(self._likelihood, self._likelihood.asimov(x), self._poi, x)

    def _generating_point(self, mu: float) -> Floats:
        """Return the parameters of the Asimov set for a signal strength."""
        if not self._prefit:
            return self._observed.at(mu).x
        x = self._likelihood.starts(None)
        x[self._poi] = mu
        return x


def _levelled_off(values: Sequence[tuple[float, float]], mu: float) -> bool:
    """Whether a function stayed level below 0 for the last decade, and mu lies beyond.

    Variations that can cancel the signal do that. Fits farther out would give only rounding.
    """
    if len(values) < 2:
        return False
    (before, earlier), (last, value) = values[-2:]
    return 9 * before < last < mu and abs(value - earlier) < -0.05 * value
