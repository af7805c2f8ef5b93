"""The marginal likelihood of the signal strength, and its table for the quadrature."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from numpy.polynomial import chebyshev
from scipy.integrate import cumulative_trapezoid

from hepstatlim.methods.bayes.credible import FAR, limit_in_range
from hepstatlim.methods.bayes.density import Density
from hepstatlim.methods.bayes.prior import Prior
from hepstatlim.methods.neyman.spread import Spread
from hepstatlim.model.arrays import Floats
from hepstatlim.model.binned import Model, width_input
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN
from hepstatlim.model.errors import FitError
from hepstatlim.model.parameters import Parameter

_NODES = chebyshev.chebpts1(14)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _NODES.size - 1))
_TOLERANCE, _NOISE = 2e-7, 1e-3
_CLOSE = 0.2  # in ln mu
_MOST_PANELS, _GUESSABLE, _SETTLED = 400, 8.0, 17.0
NEGLIGIBLE = 55.0
"""A fall in the logarithm of the posterior past which not even its variance changes."""
SPAN = 25.0
"""How far ln mu is followed on either side of where the posterior is first looked for."""


class FarTailError(FitError):
    """The likelihood costs too much this far out, where a power law can stand in for it."""


class Marginal(Protocol):
    """The likelihood of the signal strength, averaged over the nuisances."""

    @property
    def edges(self) -> Floats:
        """Values of ln mu that span the posterior, and between which it is smooth."""

    @property
    def names(self) -> Sequence[str]:
        """The inputs that have a score."""

    @property
    def noise(self) -> Callable[[Floats], Floats] | None:
        """Independent disturbances of ln L, a row per value, of the size of its sampling noise."""

    def log_likelihood(self, mu: Floats) -> Floats:
        """Return ln L."""

    def scores(self, mu: Floats) -> Floats:
        """Return d ln L / d input, a row per value, less terms that mu does not enter."""


def posterior_of(marginal: Marginal, prior: Prior) -> Density:
    """Return the normalised product of a likelihood and a prior."""
    # Only a user's prior can have detail that the likelihood's own edges pass over.
    parts = 32 if prior.function else 4
    fine = np.arange(parts * (marginal.edges.size - 1) + 1) / parts
    edges = np.interp(fine, np.arange(marginal.edges.size), marginal.edges)
    return Density(lambda mu: marginal.log_likelihood(mu) + prior.log(mu), edges)


def count_score(expected: Floats) -> Floats:
    """Return d ln L / d count. At a yield of 0 it is taken at a hundredth of an event."""
    return np.log(np.where(expected > 0, expected, 0.01))


def constraint_scores(parameter: Parameter, values: Floats) -> dict[str, Floats]:
    """Return the derivatives of a nuisance's log prior in its measurement and in its width."""
    if parameter.constraint is None:
        return {}
    kind, centre, weight, _ = parameter.constraint
    if kind == GAUSSIAN:
        natural, deviance = values - centre, (values - centre) ** 2
    else:
        natural = np.log(np.maximum(values, 1e-300))
        failing = np.log(np.maximum(1 - values, 1e-300)) if kind == BINOMIAL else 0.0
        rest = (1 - centre) * failing if kind == BINOMIAL else -values
        natural, deviance = natural - failing, -2 * (centre * natural + rest)
    scores = {} if parameter.rescales else {parameter.name: weight * natural}
    if parameter.error_on_error:
        scores[width_input(parameter.name)] = weight * deviance
    return scores


def first_guess(model: Model, prior: Prior) -> tuple[float, float]:
    """Return ln mu near the posterior's peak and its width there, from the nominal yields."""
    used = model.signal_yields > 0
    counts, signal = model.counts[used], model.signal_yields[used]
    background = model.background_yields[used]
    mu = (counts.sum() + 1) / signal.sum()
    for _ in range(2000):  # expectation-maximisation, for the density of ln mu
        mu, last = (counts @ (mu * signal / (mu * signal + background)) + 1) / signal.sum(), mu
        if last - mu < 1e-4 * mu:
            break
    one_bin = Spread(model) if used.size == 1 else None
    if one_bin:
        mu = math.hypot(mu, one_bin.systematic(0.0) / one_bin.signal)
    mu = min(mu, prior.top / 1.001)
    information = counts @ (mu * signal / (mu * signal + background)) ** 2
    spread = one_bin.systematic(mu) / (mu * one_bin.signal) if one_bin else 0.0
    return math.log(mu), 2 * math.hypot((information + 1) ** -0.5, min(spread, 0.4))


class Table:
    """A `Marginal` as Chebyshev panels in ln mu, laid outwards until the posterior has died away.

    ``function`` returns ln L at one value, followed by the scores. Without ``whole`` the table ends
    where the quantile of ``level`` no longer changes, though the moments still may.
    """

    noise = None

    def __init__(
        self,
        function: Callable[[float], Floats],
        names: Sequence[str],
        prior: Prior,
        level: float,
        guess: tuple[float, float],
        *,
        whole: bool,
    ) -> None:
        self.names, self._function, self._prior = names, function, prior
        self._panels: dict[tuple[float, float], Floats] = {}
        self._weights: dict[float, float] = {}  # the posterior of ln mu, as a logarithm
        self._peak = -math.inf
        self._depth = NEGLIGIBLE if whole else min(_SETTLED - math.log1p(-level), NEGLIGIBLE)
        start, width = guess
        top = math.log(prior.top) if prior.top < math.inf else start + SPAN
        try:
            self._march(start, width, top, level)
        except FarTailError:
            self._continue_as_power(top)
        self._march(start, -width, start - SPAN, level)
        ranges = sorted(self._panels)
        self.edges = np.array([ranges[0][0], *(end for _, end in ranges)])
        self._series = np.array([self._panels[key] for key in ranges])

    def log_likelihood(self, mu: Floats) -> Floats:
        """Return ln L."""
        return self._interpolated(mu, self._series[..., :1])[..., 0]

    def scores(self, mu: Floats) -> Floats:
        """Return d ln L / d input, a row per value."""
        return self._interpolated(mu, self._series[..., 1:])

    def _interpolated(self, mu: Floats, series: Floats) -> Floats:
        at = np.log(mu)
        panel = np.clip(np.searchsorted(self.edges, at) - 1, 0, len(series) - 1)
        x = 2 * (at - self.edges[panel]) / np.diff(self.edges)[panel] - 1
        return np.einsum(
            "...k,...kj->...j", chebyshev.chebvander(x, _NODES.size - 1), series[panel]
        )

    def _march(self, at: float, width: float, end: float, level: float) -> None:
        sign, ceiling, highest = math.copysign(1.0, width), self._prior.ceiling(at, end), -math.inf
        while at != end:
            to = end if sign * (end - at) < 1.2 * abs(width) else at + width
            width, last, slope = self._cover(at, to, math.inf)
            at, highest = to, max(highest, last)
            fall = max(self._depth / 2.2, (highest - last) / 2)
            width = sign * min(3 * width, fall / max(-sign * slope, 1e-9), 10.0)
            if ceiling(at, last) <= self._peak - self._depth:
                return
            if sign > 0 and self._prior.top == math.inf and self._far_enough(at, level):
                return

    def _continue_as_power(self, end: float) -> None:
        (low, high), series = max(self._panels.items())
        middle, last = chebyshev.chebval([0.0, 1.0], series).T
        matters = self._prior.ceiling(high, end)(high, last[0]) > self._peak - _GUESSABLE
        if matters and self._prior.top < math.inf:  # with no end to the prior, it is improper
            raise FitError(
                'The quadrature cannot reach mu_max. Lower it, or use calculator="toys".'
            )
        # A sensitivity that reaches 0 leaves L falling as 1 / mu, and never slower.
        half_fall = min(2 * (last[0] - middle[0]) / (high - low), -1.0) * (end - high) / 2
        line = np.zeros_like(series)
        line[0] = last
        line[:2, 0] += half_fall
        self._panels[high, end] = line

    def _far_enough(self, at: float, level: float) -> bool:
        if at - min(self._weights) < math.log(FAR) or self._peak == -math.inf:
            return False
        nodes, weights = np.array(sorted(self._weights.items())).T
        below = cumulative_trapezoid(np.exp(weights - self._peak), nodes, initial=0)
        return math.exp(at) > 2 * FAR * limit_in_range(np.exp(nodes), below, level)

    def _cover(self, start: float, end: float, before: float) -> tuple[float, float, float]:
        """Lay panels over a range. Return the last one's width, and its final ln L and slope."""
        if len(self._panels) > _MOST_PANELS:
            raise FitError('The quadrature of the posterior failed. Use calculator="toys".')
        (low, high), sign = sorted((start, end)), 1 if end > start else -1
        nodes = low + (high - low) * (_NODES + 1) / 2
        rows: list[Floats] = []
        try:
            rows.extend(self._function(mu) for mu in np.exp(nodes[::sign]))
        except FarTailError:
            # The power law must begin near where the cost does, and not a long step before.
            reached, failed = [start, *nodes[::sign].tolist()][len(rows) : len(rows) + 2]
            if rows:
                self._cover(start, reached, math.inf)
            if abs(failed - reached) > _CLOSE:
                self._cover(reached, failed, math.inf)
            raise
        values = np.array(rows)[::sign]
        series = _TO_SERIES @ values
        weights = values[:, 0] + nodes + self._prior.log(np.exp(nodes))
        self._weights.update(zip(nodes.tolist(), weights.tolist(), strict=True))
        self._peak = max(self._peak, float(weights.max()))
        depth = min(self._peak - weights.max(), NEGLIGIBLE) if weights.max() > -math.inf else 20
        misfit = abs(series[-2:, 0]).sum() / math.exp(depth / 4)
        # Where halving gains little, the misfit is the noise of the average over the nuisances.
        if misfit > _TOLERANCE and not before / 8 < misfit < _NOISE:
            self._cover(start, (start + end) / 2, misfit)
            return self._cover((start + end) / 2, end, misfit)
        self._panels[low, high] = series
        slope = chebyshev.chebval(sign, chebyshev.chebder(series[:, 0])) * 2 / (high - low)
        return high - low, float(chebyshev.chebval(sign, series[:, 0])), float(slope)
