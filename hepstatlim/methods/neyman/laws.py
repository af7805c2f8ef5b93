"""What a user's distribution is at one parameter value: a law of one number, or of several."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from hepstatlim.methods.neyman.orderings import NEVER, Outcomes
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import InputError

_SCORE_STEP = 0.01
_MOST_OUTCOMES = 2_000_000
_NEWER_NAMES = ("icdf", "iccdf", "ccdf", "variance")
_ONE_SIGMA = np.array([-1.0, 0.0, 1.0])


class Law(ABC):
    """A distribution. Arrays of outcomes have a row for each, and columns if there are several."""

    discrete = False
    toys: int | None = None
    """The size of the sample that stands for it, if one does."""

    @abstractmethod
    def log_density(self, x: Floats) -> Floats:
        """Return the log density, or the log probability if discrete, and at least `NEVER`."""

    @abstractmethod
    def quantiles(self, scores: Floats) -> Floats:
        """Return the quantiles that have these normal scores."""

    @abstractmethod
    def covariance(self) -> Floats:
        """Return the variance, or the covariance matrix of several observations."""

    @abstractmethod
    def outcomes(self, depth: float, observed: Floats) -> tuple[Outcomes, int]:
        """Return the cells to ``depth`` standard deviations, and the index of the observed one."""

    @cached_property
    def core(self) -> Floats:
        """The median, between the quantiles one sigma below and above."""
        return self.quantiles(_ONE_SIGMA)

    @cached_property
    def centre(self) -> Floats:
        """A typical outcome. It is NaN where the parameter is out of range."""
        return self.core[1]


class Scalar(Law):
    """A law of one number."""

    def __init__(self) -> None:
        self._edges: dict[float, tuple[Floats, Floats]] = {}

    @abstractmethod
    def score(self, x: float) -> float:
        """Return the normal score of an outcome."""

    def values(self, depth: float) -> Floats:
        """Return the outcomes of a discrete law."""
        low, high = self.quantiles(np.array([-depth, depth]))
        if not high - low < _MOST_OUTCOMES:
            raise InputError(
                "The discrete distribution has too many outcomes to sum. Give a continuous one."
            )
        return np.arange(low, high + 0.5)

    def outcomes(self, depth: float, observed: Floats) -> tuple[Outcomes, int]:
        """Return the cells. The observed outcome is one of no width."""
        at = float(observed)
        if self.discrete:
            x = np.union1d(self.values(depth), [at])
            density = self.log_density(x)
            mass = np.exp(density)
            return Outcomes(x, np.zeros(x.size), mass / mass.sum(), density), int((x < at).sum())
        if depth not in self._edges:
            scores = np.linspace(-depth, depth, 2 * round(depth / _SCORE_STEP) + 1)
            self._edges[depth] = scores, self.quantiles(scores)
        scores, edges = self._edges[depth]
        index = int(np.searchsorted(edges, at))
        edges, scores = np.insert(edges, index, [at] * 2), np.insert(scores, index, [0.0] * 2)
        scores[index : index + 2] = self.score(at)
        mass = np.diff(np.maximum.accumulate(ndtr(np.r_[-np.inf, scores[1:-1], np.inf])))
        x = (edges[1:] + edges[:-1]) / 2
        return Outcomes(x, np.diff(edges), mass, self.log_density(x)), index


class Known(Scalar):
    """A distribution of SciPy's, frozen or of the newer kind."""

    def __init__(self, given: Any) -> None:
        super().__init__()
        self._given = given
        names = ("ppf", "isf", "sf", "var") if hasattr(given, "ppf") else _NEWER_NAMES
        self._below, self._above, self._tail, self._variance = (getattr(given, n) for n in names)
        if hasattr(given, "ppf"):
            self.discrete = hasattr(getattr(given, "dist", given), "pmf")
        else:
            self.discrete = bool(np.isposinf(given.logpdf(given.median())).all())

    def log_density(self, x: Floats) -> Floats:
        """Return the log density or probability."""
        found = self._given.logpmf(x) if self.discrete else self._given.logpdf(x)
        return np.minimum(np.fmax(found, NEVER), -NEVER)

    def quantiles(self, scores: Floats) -> Floats:
        """Return the quantiles, each from its nearer tail."""
        tails = ndtr(-abs(scores))
        return np.r_[self._below(tails[scores <= 0]), self._above(tails[scores > 0])].astype(float)

    def score(self, x: float) -> float:
        """Return the normal score, from the nearer tail."""
        below = self._given.cdf(x)
        return float(ndtri(below) if below < 0.5 else -ndtri(self._tail(x)))

    def values(self, depth: float) -> Floats:
        """Return the outcomes, which a distribution made from a list has itself."""
        listed = getattr(getattr(self._given, "dist", self._given), "xk", None)
        if listed is None:
            return super().values(depth)
        return listed + (float(self._given.support()[0]) - listed[0])

    def covariance(self) -> Floats:
        """Return the variance, or where there is none the square of half the central 68%."""
        variance = self._variance()
        return np.array(variance if np.isfinite(variance) else (np.ptp(self.core) / 2) ** 2)

    @cached_property
    def centre(self) -> Floats:
        """A typical outcome. The quantiles of a huge count are slow, so there it is the mean."""
        mean = np.array(self._given.mean() if self.discrete else np.nan, float)
        return mean if np.isfinite(mean).all() else np.array(self._given.median(), float)


class Sampled(Scalar):
    """The law of a sample. Beyond its reach a continuous one falls like a Gaussian."""

    def __init__(self, sample: Floats) -> None:
        super().__init__()
        sample = np.sort(sample)
        self.toys, self._variance = sample.size, sample.var()
        starts = np.flatnonzero(np.diff(sample, prepend=-np.inf))
        self.discrete = starts.size < sample.size / 4
        if self.discrete:
            self._values, self._counts = sample[starts], np.diff(starts, append=sample.size)
            return
        reach = -ndtri(10 / sample.size)
        scores = np.linspace(-reach, reach, 401)
        places = ndtr(scores) * sample.size - 0.5
        values = np.interp(places, np.arange(sample.size), sample)
        # The density is the slope of the score, over enough of the sample to be steady.
        coarse, knots = scores[::20], values[::20]
        slopes = np.diff(coarse) / np.maximum(np.diff(knots), 1e-9 * np.ptp(knots))
        self._log_slopes = (coarse[1:] + coarse[:-1]) / 2, np.log(slopes)
        self._scores = np.r_[-reach - 1e4, scores, reach + 1e4]
        self._values = np.r_[values[0] - 1e4 / slopes[0], values, values[-1] + 1e4 / slopes[-1]]

    def log_density(self, x: Floats) -> Floats:
        """Return the estimated log density or probability."""
        if self.discrete:
            places = np.minimum(np.searchsorted(self._values, x), self._values.size - 1)
            shares = self._counts[places] / self._counts.sum()
            return np.where(self._values[places] == x, np.log(shares), NEVER)
        scores = np.interp(x, self._values, self._scores)
        return np.interp(scores, *self._log_slopes) - scores**2 / 2

    def quantiles(self, scores: Floats) -> Floats:
        """Return the sample's quantiles."""
        if self.discrete:
            total = np.cumsum(self._counts)
            return self._values[np.searchsorted(total, ndtr(scores) * total[-1])]
        return np.interp(scores, self._scores, self._values)

    def score(self, x: float) -> float:
        """Return the normal score."""
        return float(np.interp(x, self._values, self._scores))

    def values(self, depth: float) -> Floats:
        """Return the outcomes that were drawn."""
        return self._values

    def covariance(self) -> Floats:
        """Return the sample's variance."""
        return np.array(self._variance)
