"""Exact one-sided tests of one bin with the profile likelihood ratio: infinitely many toys."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import kl_div, log_ndtr, ndtri_exp

from hepstatlim.methods import formulae
from hepstatlim.methods.calculator import Tails
from hepstatlim.methods.profiled.likeliest import likeliest_in_tail, log_tails_far_out
from hepstatlim.methods.profiled.one_bin import OneBin
from hepstatlim.methods.profiled.outcomes import Lattice, Point
from hepstatlim.methods.profiled.ratio import DEEPEST, Ratio, expected_data, observed_data
from hepstatlim.methods.profiled.search import Search
from hepstatlim.methods.slopes import stepped_slopes
from hepstatlim.methods.summed import log_level
from hepstatlim.model.binned import Model

MANY = 1e9
"""For more events than this a tail is taken from the asymptotic formula."""
_NEAR = 8.0  # about -ln CLs
_DEFICIT = 5.0  # standard deviations, beyond which the tail may lie away from the observed outcome
_UNDERFLOW = 30.0  # and how far out it can lie


class _Found(NamedTuple):
    tails: Tails
    summed: bool = True


class ProfiledCount:
    """A `Calculator` for q-tilde and q0. Outcomes come from the nuisances fitted at each mu."""

    def __init__(self, model: Model, *, prefit: bool = False) -> None:
        self._model, self._fit = model, OneBin(model)
        self._source = OneBin(model, prefit=True) if prefit else self._fit
        self._limits: dict[tuple[float, bool], float] = {}
        self.assumptions = {
            "calculator": "exact",
            "statistic": "q-tilde",
            "systematics": "profile",
            "asimov": "prefit" if prefit or model.blind else "postfit",
        }

    @property
    def warnings(self) -> Sequence[str]:
        """The stated bounds that a fit ends on."""
        return self._fit.fit_warnings(*self._limits.values())

    def limit(self, alpha: float, *, ratio: bool) -> float:
        """Return the observed upper limit."""
        if (alpha, ratio) not in self._limits:
            found = {}

            def log_p(mu: float) -> float:
                found[mu] = self._tails(mu)
                return log_level(found[mu].tails, ratio=ratio)

            guess = -2 * math.log(alpha) / self._fall if self._fall and ratio else None
            self._limits[alpha, ratio] = limit = Search(self._fit, log_p, alpha).upper(guess)
            if 0 < limit < math.inf:
                self._reported(found[min(found, key=lambda mu: abs(mu - limit))])
        return self._limits[alpha, ratio]

    def expected_limits(
        self, alpha: float, quantiles: Sequence[float], *, ratio: bool
    ) -> list[float]:
        """Return the limits for quantiles of q-tilde under background only."""

        def log_p(quantile: float, mu: float) -> float:
            return log_level(self._quantile_tails(mu, [quantile])[0], ratio=ratio)

        limits: list[float] = []
        typical = OneBin(self._model, asimov=self._source.at(0.0))
        for quantile in reversed(quantiles):
            search = Search(typical, partial(log_p, quantile), alpha, best=0.0)
            above = limits[-1] if limits and limits[-1] < math.inf else None
            limits.append(0.0 if above == 0 else min(search.upper(above), above or math.inf))
        return limits[::-1]

    def derivatives(self, alpha: float, *, ratio: bool) -> dict[str, float]:
        """Return the limit's slopes in the inputs that are not left to plain differences."""
        limit = self.limit(alpha, ratio=ratio)
        return stepped_slopes(
            self._model, limit, lambda moved: ProfiledCount(moved).limit(alpha, ratio=ratio)
        )

    def expectations(self) -> Mapping[str, float]:
        """Return each measurement's expectation at the best fit."""
        return self._fit.expectations(self._model)

    def tails(self, mu: float) -> Tails:
        """Return the probabilities of a q-tilde at least as large as that observed."""
        return self._reported(self._tails(mu))

    def expected_cls(self, mu: float, quantiles: Sequence[float]) -> list[float]:
        """Return quantiles of CLs under background only."""
        return [math.exp(signal - null) for signal, null in self._quantile_tails(mu, quantiles)]

    def significance(self) -> float:
        """Return the normal score of the p-value of q0, or 0 without an excess."""
        root = -self._fit.root(0.0)
        if self._fit.count > MANY or root > DEEPEST:
            self.assumptions["calculator"] = "asymptotic"
        return _significance(self._fit, root, observed_data(self._fit))

    def expected_significance(self) -> float | None:
        """Return the same for the median q0 at a signal strength of 1."""
        fit = self._source
        signal = expected_data(fit.at(1.0))
        if signal[0] > MANY:  # in some units a strength of 1 is a million events
            return math.sqrt(fit.fit(0.0, signal[0], [*signal[1:]]).deviance)
        table = Ratio(fit, 0.0, [signal])
        return _significance(fit, table.median_excess(table.lattice.weights(signal)), signal)

    def _reported(self, found: _Found) -> Tails:
        """Record it if no sum gave a result."""
        if not found.summed:
            self.assumptions["calculator"] = "asymptotic"
        return found.tails

    def _tails(self, mu: float) -> _Found:
        fit = self._fit
        if (root := fit.root(mu)) <= 1e-5:
            return _Found(Tails(0.0, 0.0))
        signal, null = expected_data(fit.at(mu)), expected_data(fit.at(0.0))
        near_null = self._near_tail(mu, null) if fit.estimate < 0 else [null]
        if self._deep and _underflows(fit, near_null, null):
            return _Found(Tails(*log_tails_far_out(fit, mu)), summed=False)
        if fit.count > MANY:
            return _Found(Tails(*formulae.log_tails(root**2, _on_asimov(fit, mu))), summed=False)
        if root > DEEPEST:
            table = Ratio(fit, mu, near_null)
            background = table.log_deficit(root, table.lattice.weights(null))
            return _Found(Tails(background + float(log_ndtr(-root)), background), summed=False)
        tables = _tables(fit, mu, self._near_tail(mu, signal), near_null)
        pairs = zip(tables, (signal, null), strict=True)
        tails = Tails(*(t.log_deficit(root, t.lattice.weights(true)) for t, true in pairs))
        if self._deep and tails.background == -math.inf:
            return _Found(Tails(*log_tails_far_out(fit, mu)), summed=False)
        return _Found(tails)

    def _near_tail(self, mu: float, true: Point) -> list[Point]:
        """Return the points around which the tail of q-tilde has its weight."""
        if not self._deep:
            return [true, observed_data(self._fit)]
        if 0 < mu * self._fall < _NEAR:
            return self._likeliest
        return likeliest_in_tail(self._fit, mu, true)

    @cached_property
    def _deep(self) -> bool:
        """Whether a deficit is deep, and still leaves a fitted background."""
        fit = self._fit
        return fit.lowest - fit.saturated > _DEFICIT**2 and fit.at(0.0).mean > 1 and fit.sensitive

    @cached_property
    def _fall(self) -> float:
        """How fast ln CLs falls after a deep deficit, or 0 unless evenly up to the limit."""
        null = self._fit.at(0.0)
        even = self._deep and null.pull * null.mean > _NEAR
        return float(null.pull * self._fit.signal(null.x)) if even else 0.0

    @cached_property
    def _likeliest(self) -> list[Point]:
        """These serve both hypotheses, at all strengths up to somewhat beyond the limit."""
        return likeliest_in_tail(self._fit, 3 / self._fall, expected_data(self._fit.at(0.0)))

    def _quantile_tails(self, mu: float, quantiles: Sequence[float]) -> list[Tails]:
        if not mu:
            return [Tails(0.0, 0.0)] * len(quantiles)
        fit = self._source
        signal, null = expected_data(fit.at(mu)), expected_data(fit.at(0.0))
        # Far from the signal, only the outcomes near the background can reach its q-tilde.
        distant = (signal[0] ** 0.5 - null[0] ** 0.5) * 2 > DEEPEST and fit.root(mu) > DEEPEST
        tables = _tables(fit, mu, [null if distant else signal], [null], apart=4)
        pairs = [
            (t, t.lattice.weights(true)) for t, true in zip(tables, (signal, null), strict=True)
        ]
        roots = [tables[1].quantile(level, pairs[1][1]) for level in quantiles]
        return [
            Tails(*(table.log_deficit(root, weights) if root else 0.0 for table, weights in pairs))
            for root in roots
        ]


def _underflows(fit: OneBin, points: list[Point], true: Point) -> bool:
    """Whether some points lie too far out to sum over. Single counts are summed as logarithms."""
    count, *centres = np.transpose(points)
    deviance = fit.constraint_deviance(centres, [*true[1:]])
    if not Lattice(fit, points).axes[0].exact:
        deviance += 2 * kl_div(count, true[0])
    return bool(deviance.min() > _UNDERFLOW**2)


def _on_asimov(fit: OneBin, mu: float) -> float:
    """Return q-tilde for the data that the fit without signal expects."""
    null = fit.at(0.0)
    return max(float(fit.fit(mu, null.mean, null.x).deviance), 0.0)


def _tables(
    fit: OneBin, mu: float, first: list[Point], second: list[Point], apart: float = 1
) -> list[Ratio]:
    """Return a table around each set of points: the same one, unless the sets lie far apart."""
    joint, *own = (Lattice(fit, points).size for points in (first + second, first, second))
    if joint <= apart * sum(own):
        return [Ratio(fit, mu, first + second)] * 2
    return [Ratio(fit, mu, first), Ratio(fit, mu, second)]


def _significance(fit: OneBin, root: float, near: Point) -> float:
    if not 0 < root <= DEEPEST or near[0] > MANY:
        return max(0.0, root)
    null = expected_data(fit.at(0.0))
    table = Ratio(fit, 0.0, [null, near], math.hypot(root, 4.0))
    return max(0.0, -float(ndtri_exp(table.log_excess(root, table.lattice.weights(null)))))
