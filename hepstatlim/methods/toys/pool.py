"""A growing pool of weighted toys, and the tail probabilities that it gives."""

import math
import time
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import logsumexp

from hepstatlim.methods.toys.ensembles import Ensemble, Source, Toys
from hepstatlim.methods.toys.statistics import Statistic
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError
from hepstatlim.parallel import generator, spread
from hepstatlim.progress import announce

_BATCH = 50  # fixed, so that no result depends on the number of workers
_REPLICAS, _MOST_SOURCES, _CHEAP = 120, 40, 80_000
_LONG = 15.0  # seconds
# Wider than the noise of a fit. Outcomes this close to the threshold count as reaching it.
_TIE = 2e-5


class Pool:
    """Toys from several sources, in fixed shares, each with the fits that its statistic needs."""

    def __init__(
        self, ensemble: Ensemble, statistic: Statistic, shares: Mapping[Source, float], stream: int
    ) -> None:
        self.ensemble, self.statistic, self.size, self.failed = ensemble, statistic, 0, 0
        self._shares, self._stream, self._fitter = dict(shares), stream, statistic.fitter()
        self._options, self._seconds = ensemble.experiment.options, 0.0
        self._own, self._enlarged = dict(shares), False
        self._rounds: list[tuple[Toys, Floats, np.ndarray]] = []
        blind = ensemble.experiment.model.blind
        self._observed_fits = None if blind else statistic.observed_fits()

    def grow(self, size: int) -> None:
        """Add toys until there are about this many."""
        seed, whole = self._options.seed, sum(self._shares.values())
        sizes = [math.ceil((size - self.size) * share / whole) for share in self._shares.values()]
        drawn = [
            self.ensemble.draw(
                source, generator(seed, self._stream, len(self._rounds), i), sizes[i]
            )
            for i, source in enumerate(self._shares)
        ]
        toys = Toys(*map(np.concatenate, zip(*drawn, strict=True)))
        self._rounds.append((toys, self._fit(toys.data), np.repeat(np.arange(len(sizes)), sizes)))
        parts, fits, origins = zip(*self._rounds, strict=True)
        self.toys = Toys(*map(np.concatenate, zip(*parts, strict=True)))
        self._fits, self._origins = np.concatenate(fits), np.concatenate(origins)
        self._lost = np.isinf(self._fits[..., 0]).any(axis=1)
        self._fits[self._lost] = 0.0
        self.size, self.failed = self._origins.size, int(self._lost.sum())
        densities = [self.ensemble.log_density(self.toys, source) for source in self._shares]
        self._mixture = logsumexp(
            densities, axis=0, b=np.bincount(self._origins, minlength=len(sizes))[:, None]
        )
        self._replicas: Floats | None = None
        self._ranked: tuple[tuple[float, bool], Floats, Floats] | None = None

    def enlarge_if_cheap(self) -> None:
        """Take more toys, once, if they need no fits. A slope is noisier than its limit."""
        if self._fitter is None and not self._enlarged and self.size < _CHEAP:
            self._enlarged = True
            self.grow(min(4 * self.size, 2 * _CHEAP))

    def cover(self, ranges: Sequence[tuple[float, float]]) -> None:
        """Draw most later toys across some ranges, if reweighting cannot span the pool's nodes."""
        nodes, reach = self.statistic.nodes, self.ensemble.reach
        if nodes[-1] - nodes[0] < 6 * reach(nodes[-1]):
            return
        self._shares = dict.fromkeys(self._shares, 0.0) | self._own
        self._shares[Source(0.0)] = whole = sum(self._own.values())
        for low, high in ranges:
            count = min(math.ceil((high - low) / (1.5 * reach(low))), _MOST_SOURCES) + 1
            for mu in np.linspace(low, high, count).tolist():
                self._shares[Source(mu)] = 5 * whole / count / len(ranges)

    def log_weights(self, mu: float) -> Floats:
        """Return each toy's log weight under a signal strength. The weights sum to about 1."""
        return self.ensemble.log_density(self.toys, Source(mu)) - self._mixture

    def values(self, mu: float) -> Floats:
        """Return the statistic of each toy. That of a failed one is in no tail."""
        return np.where(self._lost, -math.inf, self.statistic(self.toys.data, self._fits, mu))

    def observed(self, mu: float) -> float:
        """Return the statistic of the observed data, by the same interpolation as the toys'."""
        data = self.ensemble.experiment.observed.data
        assert self._observed_fits is not None
        return float(self.statistic(data[None], self._observed_fits, mu)[0])

    def in_tail(self, mu: float) -> np.ndarray:
        """Return which toys reach the observed statistic."""
        return _reaching(self.values(mu), np.array(self.observed(mu)))

    def fitted_above(self, mu: float) -> np.ndarray:
        """Return which toys have their best fit above a signal strength."""
        return self._fits[:, -1, 1] > mu

    def tails(
        self, mu: float, quantile: float | None = None, *, resampled: bool = False
    ) -> tuple[Floats, Floats]:
        """Return the logs of the tail probability with the signal and without it.

        The tail starts at the observed statistic, or at a quantile of it under background only.
        There is one entry, or with ``resampled`` one for each bootstrap replica of the pool.
        """
        values, null = self.values(mu), self.log_weights(0.0)
        times = self._bootstrap() if resampled else np.ones((1, self.size))
        if quantile is None:
            thresholds = np.array([self.observed(mu)])
        else:
            # The edges of a band ask in turn for the same sums.
            if self._ranked is None or self._ranked[0] != (mu, resampled):
                self._ranked = (mu, resampled), *_ranked(values, np.exp(null), times)
            _, falling, running = self._ranked
            thresholds = falling[(running >= quantile * running[:, -1:]).argmax(axis=1)]
        # Only the toys in some replica's tail count, and those in all need no mask.
        some, every = _reaching(values, thresholds.min()), _reaching(values, thresholds.max())
        inside = times.compress(some, axis=1)
        inside[:, ~every[some]] *= _reaching(values, thresholds[:, None], among=some & ~every)
        signal, background = (_log_sum(w[some], inside) for w in (self.log_weights(mu), null))
        return signal, background

    def check_failures(self, mu: float, log_tail: float, noise: float) -> None:
        """Refuse a tail probability that the failed toys could move by more than its noise."""
        at_stake = logsumexp(self.log_weights(mu)[self._lost]) if self.failed else -math.inf
        if at_stake - log_tail > math.log(max(noise, 1e-3)):
            raise FitError(
                f"The fits of {self.failed} of {self.size} toys failed, also in MIGRAD. That can "
                "move the result. Check the model for variations that make a yield negative."
            )

    def _fit(self, data: Floats) -> Floats:
        if self._fitter is None:
            return np.zeros((len(data), 0, 3))
        if not self._rounds:
            self._fitter = self.ensemble.experiment.piloted(self._fitter, data)
        elif (seconds := self._seconds * len(data) / len(self._rounds[-1][1])) > _LONG:
            announce(
                f"Fitting {len(data)} more toys, which takes about {seconds:.0f} s. "
                'calculator="asymptotic" is quick, but may be inaccurate with few events.'
            )
        began, options = time.perf_counter(), self._options
        batches = [data[first : first + _BATCH] for first in range(0, len(data), _BATCH)]
        fits = spread(
            self._fitter,
            batches,
            workers=options.workers,
            executor=options.executor,
            threads=self.ensemble.experiment.compiled and options.minimizer == "newton",
            label="Toys",
        )
        self._seconds = time.perf_counter() - began
        return np.concatenate(fits)

    def _bootstrap(self) -> Floats:
        """Return how often each replica holds each toy. Every source keeps its number."""
        if self._replicas is None:
            rng = generator(self._options.seed, self._stream, len(self._rounds), 10**6)
            groups = [np.flatnonzero(self._origins == i) for i in np.unique(self._origins)]
            self._replicas = np.empty((_REPLICAS, self.size))
            for replica in self._replicas:
                picks = [group[rng.integers(group.size, size=group.size)] for group in groups]
                replica[:] = np.bincount(np.concatenate(picks), minlength=self.size)
        return self._replicas


def _ranked(values: Floats, weights: Floats, times: Floats) -> tuple[Floats, Floats]:
    """Return the values in falling order, and each replica's weight at or above them."""
    order = np.argsort(-values)
    running = times.take(order, axis=1)
    running *= weights[order]
    np.cumsum(running, axis=1, out=running)
    return values[order], running


def _reaching(
    values: Floats, threshold: Floats, among: np.ndarray | slice = slice(None)
) -> np.ndarray:
    return values[among] >= threshold - _TIE * min(max(float(values.max()), 1e-3), 1.0)


def _log_sum(logs: Floats, times: Floats) -> Floats:
    used = times.any(axis=0)
    largest = logs[used].max(initial=-1e300)
    with np.errstate(divide="ignore"):
        return largest + np.log(times @ np.exp(np.where(used, logs - largest, -math.inf)))
