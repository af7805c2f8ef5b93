"""How toys are drawn, and how likely each is under any source."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from hepstatlim.fit.toys import expected_counts
from hepstatlim.methods.priors import prior_values
from hepstatlim.methods.toys.experiment import Experiment
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import BINOMIAL, GAUSSIAN, POISSON

_FARTHEST_LEAN = -1e4


class Source(NamedTuple):
    """A distribution of toys, on the line from the background (lean 0) through a signal (lean 1).

    The line is straight in the natural parameters, so it tilts the likelihood ratio alone.
    """

    mu: float
    lean: float = 1.0
    pulled: bool = False
    """Whether the nuisances centre on their fit to the data, whatever the ensemble's own do."""


class Toys(NamedTuple):
    """Rows of data, and for hybrid toys the nuisances and yields behind each."""

    data: Floats
    scores: Floats
    background: Floats
    signal: Floats


class Ensemble(ABC):
    """One meaning of repeating the experiment."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.laws = experiment, experiment.laws

    @abstractmethod
    def draw(self, source: Source, rng: np.random.Generator, size: int) -> Toys:
        """Return toys from a source."""

    @abstractmethod
    def log_density(self, toys: Toys, source: Source) -> Floats:
        """Return the log probability of each toy, less a term that no source changes."""

    @abstractmethod
    def data_slopes(self, toys: Toys, weights: Floats, mu: float) -> Floats:
        """Return the slope of some toys' total weight in each observed datum.

        It leaves out how a count moves the edge of their tail.
        """

    def reach(self, mu: float) -> float:
        """Return how far in signal strength toys drawn at mu can be reweighted, if not far."""
        return math.inf

    def like_the_data(self, mu: float) -> Source:
        """Return the source whose typical likelihood ratio is the observed one."""
        experiment = self.experiment
        null, signal = (experiment.observed.at(at).expected for at in (0.0, mu))
        used = self._leaning()
        start = self.laws.natural(null)
        direction = np.where(
            (null > 0) | (self.laws.kinds != POISSON), self.laws.natural(signal) - start, 0
        )
        direction *= used
        # A third of an event is added, since no lean makes none typical.
        observed = experiment.observed.data @ (self.laws.weights * direction)
        target = observed + 0.3 * direction[: self.laws.bins].max()

        def excess(lean: float) -> float:
            means = self.laws.means(start + lean * direction)
            return float(means @ (self.laws.weights * direction) - target)

        if excess(1.0) <= 0 or excess(_FARTHEST_LEAN) >= 0:
            return Source(mu, float(excess(1.0) <= 0), pulled=True)
        return Source(mu, brentq(excess, _FARTHEST_LEAN, 1.0, xtol=1e-3), pulled=True)

    def _leaning(self) -> Floats:
        return np.ones(self.laws.kinds.size)

    def _leaned(self, null: Floats, signal: Floats, lean: float) -> Floats:
        if lean in (0, 1):
            return signal if lean else null
        start, end = map(self.laws.natural, (null, signal))
        leaned = self.laws.means(start + lean * (end - start))
        # No multiple of nothing is something, so such a count goes by a straight line.
        empty = (self.laws.kinds[: null.shape[-1]] == POISSON) & (np.minimum(null, signal) <= 0)
        return np.where(empty, np.maximum(null + lean * (signal - null), 0.0), leaned)


class Frequentist(Ensemble):
    """Counts and auxiliary measurements fluctuate about a fit to the data."""

    def draw(self, source: Source, rng: np.random.Generator, size: int) -> Toys:
        """Return toys from a source."""
        means, kinds, weights = self._means(source), self.laws.kinds, self.laws.weights
        data = np.tile(means, (size, 1))
        for kind in (POISSON, GAUSSIAN, BINOMIAL):
            at = np.flatnonzero((kinds == kind) & (weights > 0))
            mean, trials, shape = means[at], weights[at], (size, at.size)
            if kind == POISSON:
                data[:, at] = rng.poisson(np.minimum(mean * trials, 1e18), shape) / trials
            elif kind == GAUSSIAN:
                data[:, at] = rng.normal(mean, trials**-0.5, shape)
            else:
                whole = np.maximum(np.rint(trials), 1).astype(int)
                data[:, at] = rng.binomial(whole, np.clip(mean, 0, 1), shape) / whole
        none = np.zeros((size, 0))
        return Toys(data, none, none, none)

    def log_density(self, toys: Toys, source: Source) -> Floats:
        """Return the log probability of each toy over that under the background."""
        means, null = self._means(source), self._means(Source(0.0))
        change = self.laws.natural(means) - self.laws.natural(null)
        kinds, below_one = self.laws.kinds, np.maximum(1 - np.array([null, means]), 1e-200)
        normalising = np.select(
            [kinds == POISSON, kinds == BINOMIAL],
            [means - null, np.log(below_one[0] / below_one[1])],
            change * (means + null) / 2,
        )
        return toys.data @ (self.laws.weights * change) - self.laws.weights @ normalising

    def data_slopes(self, toys: Toys, weights: Floats, mu: float) -> Floats:
        """Follow the generating means back through the fit, and move the auxiliary edges."""
        experiment, fit = self.experiment, self.experiment.generating.at(mu)
        residuals = weights @ toys.data - weights.sum() * fit.expected
        scores = self.laws.weights * residuals / np.maximum(self.laws.variances(fit.expected), 1e-9)
        edges = np.where(np.arange(scores.size) < self.laws.bins, 0.0, -scores)
        if experiment.from_data:
            return edges + experiment.likelihood.prediction_slopes(scores, fit)
        return edges

    def cumulants(self, direction: Floats, mu: float) -> tuple[float, float, float]:
        """Return the mean, variance and (from the counts) third cumulant of a sum of the data."""
        means = self._means(Source(mu))
        variances = self.laws.variances(means) / np.where(
            self.laws.weights, self.laws.weights, np.inf
        )
        third = (direction**3 * means)[: self.laws.bins].sum()
        return float(direction @ means), float(direction**2 @ variances), float(third)

    def _means(self, source: Source) -> Floats:
        fits = self.experiment.observed if source.pulled else self.experiment.generating
        null, signal = (fits.at(mu).expected for mu in (0.0, source.mu))
        return self._leaned(null, signal, source.lean)


class Hybrid(Ensemble):
    """Nuisances are drawn from their constraints, read as priors, and then counts."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__(experiment)
        self._drawn = np.flatnonzero(self.laws.weights[self.laws.bins :])
        parameters = experiment.likelihood.parameters
        self._centres = np.array([p.constraint.centre if p.constraint else 0.0 for p in parameters])

    def draw(self, source: Source, rng: np.random.Generator, size: int) -> Toys:
        """Return toys from a source. Their auxiliary measurements are the real ones."""
        likelihood = self.experiment.likelihood
        scores = self._pulls(source) + rng.standard_normal((size, self._drawn.size))
        xs = self._parameters(scores)
        background = expected_counts(likelihood, xs)
        xs[:, self.experiment.poi] = source.mu or 1.0
        signal = np.maximum(expected_counts(likelihood, xs) - background, 0.0) / (source.mu or 1.0)
        counts = rng.poisson(self._leaned(background, background + source.mu * signal, source.lean))
        return Toys(
            np.hstack([counts, np.tile(self._centres, (size, 1))]),
            scores,
            background,
            signal,
        )

    def log_density(self, toys: Toys, source: Source) -> Floats:
        """Return the log probability of each toy's nuisances and counts over the background's."""
        null, pulls = toys.background, self._pulls(source)
        means = self._leaned(null, null + source.mu * toys.signal, source.lean)
        ratios = np.log(np.maximum(means, 1e-200) / np.maximum(null, 1e-200))
        counted = (toys.data[:, : null.shape[1]] * ratios - (means - null)).sum(axis=1)
        return counted + toys.scores @ pulls - pulls @ pulls / 2

    def data_slopes(self, toys: Toys, weights: Floats, mu: float) -> Floats:
        """Return the slopes of the priors in their centres. The counts move no prior."""
        bins = self.laws.bins
        typical = self._parameters(np.linspace(-4, 4, 41)[:, None] * np.ones(self._drawn.size))
        values = np.vstack([self._parameters(toys.scores), typical])
        natural = self.laws.natural(np.hstack([np.ones((len(values), bins)), values]))
        mean = np.average(natural[-41:], axis=0, weights=np.exp(-(np.linspace(-4, 4, 41) ** 2) / 2))
        return self.laws.weights * (weights @ natural[:-41] - weights.sum() * mean)

    def reach(self, mu: float) -> float:
        """Return a Poisson standard deviation: with its nuisances drawn, a toy has no other."""
        signal, background = (
            self.experiment.model.signal_yields,
            self.experiment.model.background_yields,
        )
        return float(np.sum(signal**2 / (background + mu * abs(signal) + 1e-300))) ** -0.5

    def _leaning(self) -> Floats:
        return (np.arange(self.laws.kinds.size) < self.laws.bins).astype(float)

    def _pulls(self, source: Source) -> Floats:
        if not source.pulled:
            return np.zeros(self._drawn.size)
        experiment = self.experiment
        moves = (experiment.observed.at(0.0).x - self._centres)[self._drawn]
        centres = np.concatenate([np.ones(self.laws.bins), self._centres])
        at = self.laws.bins + self._drawn
        return moves * np.sqrt(
            self.laws.weights[at]
            / np.maximum(
                self.laws.variances(centres)[at],
                1 / self.laws.weights[at] * (self.laws.kinds[at] != GAUSSIAN),
            )
        )

    def _parameters(self, scores: Floats) -> Floats:
        likelihood = self.experiment.likelihood
        xs = np.tile(likelihood.starts(None), (len(scores), 1))
        for column, i in enumerate(self._drawn):
            xs[:, i] = prior_values(likelihood.parameters[i], scores[:, column])
        return xs
