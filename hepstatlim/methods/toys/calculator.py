"""One-sided tests from toys."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri, ndtri_exp

from hepstatlim.methods.asymptotic import Asymptotic
from hepstatlim.methods.asymptotic_tests import AsymptoticTests
from hepstatlim.methods.calculator import Tails
from hepstatlim.methods.reach import strength_for
from hepstatlim.methods.toys.crossing import End, Target, first_size, grow_until, locate
from hepstatlim.methods.toys.ensembles import Source
from hepstatlim.methods.toys.experiment import Experiment
from hepstatlim.methods.toys.pool import Pool
from hepstatlim.methods.toys.slopes import end_slopes
from hepstatlim.methods.toys.study import Study
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model
from hepstatlim.model.errors import FitError
from hepstatlim.model.options import Options

_SLIGHTEST_Z = 0.03  # below it, q0 would tie with the toys that have no excess


class ToyCalculator(Study):
    """A `Calculator`. The asymptotic result tells it where to look, and is reported beside it."""

    def __init__(
        self,
        model: Model,
        options: Options,
        *,
        with_band: bool = True,
        given: tuple[Experiment, AsymptoticTests] | None = None,
    ) -> None:
        """With another likelihood ``given``, the model only says how large the yields are."""
        experiment, formulae = given or (None, None)
        statistic = "lep" if options.systematics == "hybrid" else "q-tilde"
        super().__init__(model, options, statistic, experiment)
        prefit = options.asimov == "prefit"
        self._formulae = formulae or Asymptotic(model, prefit=prefit, minimizer="newton")
        self._with_band = with_band
        self._observed: dict[tuple[float, bool], tuple[Pool | None, End]] = {}
        self._bands: dict[tuple[float, bool], list[End]] = {}
        self._tests: dict[float, Pool] = {}

    def limit(self, alpha: float, *, ratio: bool) -> float:
        """Return the observed upper limit."""
        if (alpha, ratio) not in self._observed:
            guess = self._formulae.limit(alpha, ratio=ratio)
            self.assumptions["asymptotic"] = guess
            if self._with_band:
                self._solve_band(alpha, ratio, guess)
            if (alpha, ratio) not in self._observed:
                self._solve_alone(alpha, ratio, guess)
            self.assumptions["mc_error"] = self._observed[alpha, ratio][1].mc_error
        return self._observed[alpha, ratio][1].value

    def expected_limits(
        self, alpha: float, quantiles: Sequence[float], *, ratio: bool
    ) -> list[float]:
        """Return quantiles of the limit under background only, in rising order."""
        if (alpha, ratio) not in self._bands:
            self._solve_band(alpha, ratio, math.inf)
        band = self._bands[alpha, ratio]
        self.assumptions["expected_mc_error"] = tuple(end.mc_error for end in band)
        return sorted(end.value for end in band)

    def data_slopes(self, alpha: float, *, ratio: bool) -> dict[str, float]:
        """Return the limit's derivative in each datum, from the toys."""
        self.limit(alpha, ratio=ratio)
        pool, end = self._observed[alpha, ratio]
        assert pool
        if not self.options.toys:
            pool.enlarge_if_cheap()
        return end_slopes(pool, Target(alpha, ratio), end.value, self.model)

    def derivatives(self, alpha: float, *, ratio: bool) -> dict[str, float]:
        """Return the limit's derivatives. Those in a width are the formulae's."""
        slopes, limit = self.data_slopes(alpha, ratio=ratio), self.limit(alpha, ratio=ratio)
        guess = self._formulae.limit(alpha, ratio=ratio)
        widths = self._formulae.derivatives(alpha, ratio=ratio) if 0 < guess < math.inf else {}
        return {
            name: slopes.get(name, widths.get(name, 0.0) * limit / (guess or 1))
            for name in self.model.inputs()
        }

    def expectations(self) -> dict[str, float]:
        """Return each measurement's expectation at the best fit."""
        return self._formulae.expectations()

    def tails(self, mu: float) -> Tails:
        """Return the observed tail probabilities."""
        signal, background = self._formulae.tails(mu)
        self.assumptions |= {"asymptotic": math.exp(signal - background), "mc_error": 0.0}
        if mu == 0:
            return Tails(0.0, 0.0)
        pool, target = self._tested(mu), Target(1.0, ratio=True)
        signal, background = (min(float(tail[0]), 0.0) for tail in pool.tails(mu))
        noise = _relative_noise(target.margin(pool, mu, resampled=True))
        pool.check_failures(mu, signal, noise)
        self.assumptions["mc_error"] = noise * math.exp(signal - background)
        return Tails(signal, background)

    def expected_cls(self, mu: float, quantiles: Sequence[float]) -> list[float]:
        """Return quantiles of CLs under background only."""
        if mu == 0:
            return [1.0] * len(quantiles)
        pool, targets = self._tested(mu), [Target(1.0, True, quantile) for quantile in quantiles]
        noise = (np.exp(target.margin(pool, mu, resampled=True)).std() for target in targets)
        self.assumptions["expected_mc_error"] = tuple(map(float, noise))
        return sorted(min(math.exp(target.margin(pool, mu)[0]), 1.0) for target in targets)

    def significance(self) -> float:
        """Return Z, from toys around the best fit that are weighted back to the background."""
        guess, fitted = (
            self._formulae.significance(),
            float(self.experiment.best().x[self.experiment.poi]),
        )
        self.assumptions |= {
            "asymptotic": guess,
            "mc_error": 0.0,
            "statistic": self.options.statistic or "q0",
        }
        with_q0 = self.assumptions["statistic"] == "q0"
        if not _SLIGHTEST_Z < guess < math.inf:
            return guess
        mu, signal = float(not with_q0), max(fitted, strength_for(self.model, 0.5))
        like = self.ensemble.like_the_data(1.3 * signal)
        shares = {
            like: 3.0,
            like._replace(lean=like.lean / 2): 1.0,
            Source(0.0): 1.0 + 3.0 * (guess < 1.5),
        }
        pool = self.pool(np.array([mu]), shares, discovery=True)
        pool.grow(first_size(self.options))

        def scores(*, resampled: bool) -> Floats:
            return -ndtri_exp(np.clip(pool.tails(mu, resampled=resampled)[1], -1e9, -1e-9))

        self.warnings += grow_until(
            pool, self.options, lambda: float(scores(resampled=True).std()) / self.options.precision
        )
        log_p = float(pool.tails(mu)[1][0])
        if log_p == -math.inf:
            raise FitError('No toy is as signal-like as the data. Use calculator="asymptotic".')
        pool.check_failures(0.0, log_p, _relative_noise(pool.tails(mu, resampled=True)[1]))
        self.record(pool)
        self.assumptions["mc_error"] = float(scores(resampled=True).std())
        return float(scores(resampled=False)[0])

    def expected_significance(self) -> float:
        """Return the formulae's value, since toys would take a second pool."""
        return self._formulae.expected_significance()

    def _solve_band(self, alpha: float, ratio: bool, observed: float) -> None:
        """Find the band, and with the same toys the observed limit if it lies near it."""
        quantiles = self.options.quantiles
        guesses = self._formulae.expected_limits(alpha, quantiles, ratio=ratio)
        finite = [guess for guess in guesses if 0 < guess < math.inf]
        if not finite:
            self._bands[alpha, ratio] = [End(guess) for guess in guesses]
            return
        median = guesses[2] if 0 < guesses[2] < math.inf else finite[len(finite) // 2]
        joined = self.experiment.from_data and observed < 1.3 * finite[-1]
        sigma = median / max(float(ndtri(1 - alpha / 2)), 0.5)
        low, high = self._span([*finite, *[observed] * (joined and observed > 0)], alpha, ratio)
        reach = max(2 * sigma, low)
        shares = {
            Source(reach, -0.8): 3.0,
            Source(0.0): 7.0,
            Source(reach): 4.0,
        }
        targets = [
            Target(alpha, ratio, q, precise=i == 2)
            for i, q in enumerate(quantiles)
            if guesses[i] < math.inf
        ]
        if joined:
            shares[self.ensemble.like_the_data(max(observed, reach))] = 5.0
        pool, ends, warnings = locate(
            lambda nodes: self.pool(nodes, shares | {Source(nodes[-1] / 1.3): 2.0}),
            targets + [Target(alpha, ratio)] * joined,
            (low, high),
            sigma,
            self.options,
        )
        self.record(pool, warnings)
        self._bands[alpha, ratio] = ends[: len(targets)] + [End(math.inf)] * (
            len(quantiles) - len(targets)
        )
        if joined:
            self._observed[alpha, ratio] = pool, ends[-1]

    def _solve_alone(self, alpha: float, ratio: bool, guess: float) -> None:
        if guess == math.inf:
            self._observed[alpha, ratio] = None, End(guess)
            return
        fitted = float(self.experiment.best().x[self.experiment.poi])
        sigma = max(
            (guess - fitted) / max(float(ndtri(1 - alpha)), 0.5), strength_for(self.model, 0.5)
        )
        low, high = self._span([guess or sigma], alpha, ratio)
        span = max(low, guess - sigma), min(high, guess + 2 * sigma)
        shares = {self.ensemble.like_the_data(span[1]): 3.0, Source(0.0): 1.0, Source(span[1]): 1.0}
        pool, (end,), warnings = locate(
            lambda nodes: self.pool(nodes, shares),
            [Target(alpha, ratio)],
            span,
            sigma,
            self.options,
        )
        self.record(pool, warnings)
        self._observed[alpha, ratio] = pool, end

    def _span(self, guesses: list[float], alpha: float, ratio: bool) -> tuple[float, float]:
        """Return a range around asymptotic limits. They can undercut that of no events by half."""
        no_events = -math.log(alpha) / np.maximum(self.model.signal_yields, 0).sum()
        low = max(0.75 * min(guesses), 0.7 * no_events * ratio)
        high = 1.25 * max(guesses) + 0.5 * no_events
        return min(low, high / 1.5), high

    def _tested(self, mu: float) -> Pool:
        if mu not in self._tests:
            reach = strength_for(self.model, 2.0)
            shares = {Source(reach, -0.8): 1.0, Source(0.0): 3.0, Source(mu): 2.0}
            blind = self.model.blind
            if not blind:
                shares[self.ensemble.like_the_data(max(mu, reach))] = 3.0
            pool = self._tests[mu] = self.pool(np.array([mu]), shares)
            pool.grow(first_size(self.options))
            target = Target(1.0, ratio=True, quantile=0.5 if blind else None)

            def shortfall() -> float:
                # Far below any level in use, a CLs need not be known as closely.
                depth = max(1.0, -float(target.margin(pool, mu)[0]) / 3)
                return (
                    _relative_noise(target.margin(pool, mu, resampled=True))
                    / depth
                    / self.options.precision
                )

            self.record(pool, grow_until(pool, self.options, shortfall))
        return self._tests[mu]


def _relative_noise(logs: Floats) -> float:
    return float(np.std(np.exp(np.clip(logs - np.median(logs), -5.0, 5.0))))
