"""Markov chains on one posterior: their tuning, their draws and the check that they agree."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from hepstatlim.fit.kernels.arrays import Point
from hepstatlim.fit.kernels.hamiltonian import Draws, Target, energy, run_chain
from hepstatlim.fit.likelihood import Minimum
from hepstatlim.fit.posterior import PosteriorLikelihood
from hepstatlim.methods.bayes.laplace import inverse
from hepstatlim.model.arrays import Floats
from hepstatlim.model.errors import FitError
from hepstatlim.model.options import Options
from hepstatlim.parallel import generator, spread

_TUNING = 40
CHAINS = 8
BATCHES = 2 * CHAINS
"""Draws are ordered by chain, so equal parts of them are the chains' halves."""

_Task = tuple[Target, Floats, Floats, Floats, Floats, Floats, float, float]


class Chains:
    """Chains from scattered starts about the minima. ``stream`` sets them apart from others."""

    def __init__(
        self,
        likelihood: PosteriorLikelihood,
        target: Target,
        minima: Sequence[Minimum],
        options: Options,
        stream: int,
    ) -> None:
        self.target, self._options = target, options
        self._rng = generator(options.seed, stream)
        peaks, slopes = zip(*(likelihood.position(target, fit.x) for fit in minima), strict=True)
        moves = [first - second for first, second in itertools.permutations(peaks[:4], 2)]
        self._jumps = np.array(moves).reshape(-1, peaks[0].size)
        information = likelihood.information(minima[0])
        if target.space.knots.size:
            information[-1, -1] += 12 / np.ptp(target.space.knots) ** 2
        self.covariance = slopes[0] @ inverse(information) @ slopes[0].T
        self._positions = [self._near(peaks[i % len(peaks)]) for i in range(CHAINS)]
        self._step = 0.3
        self._runs: list[list[Draws]] = []

    def warm_up(self, retarget: Callable[[Draws], Target] | None = None) -> None:
        """Tune the chains. ``retarget`` may choose a better density from the first draws."""
        self._tune(_TUNING)
        draws = self._tune(8 * math.ceil(max(1.4 * _TUNING, len(self.covariance) / 2.5) / 8))
        if retarget:
            self._aim_at(retarget(draws))
        self._run(_TUNING // 2, 0.25)
        self._runs = []

    def _tune(self, steps: int) -> Draws:
        """Run on without keeping the draws, and fit the steps' length and shape to them."""
        self._run(steps // 4, 0.6)
        self._runs = []
        self._run(steps - steps // 4, 0.25)
        draws, self._runs = self.draws, []
        # Both the spread and the stiffness count: take their geometric mean.
        root = np.linalg.cholesky(self.covariance)
        white = solve_triangular(root, draws.position.T, lower=True)
        trust = steps * CHAINS / (steps * CHAINS + len(root) / 2)
        unit = (1 - trust) * np.eye(len(root))
        spreads = trust * np.atleast_2d(np.cov(white)) + unit
        forces = np.clip(draws.force @ root, -30, 30)
        stiffness = trust * forces.T @ forces / len(forces) + unit + 0.05 * inverse(spreads)
        half = _power(spreads, 0.5)
        mean = half @ _power(half @ stiffness @ half, -0.5) @ half
        self.covariance = root @ mean @ root.T
        return draws

    def _aim_at(self, target: Target) -> None:
        """Go on with another prior of the signal strength."""
        self.target = target
        allowed = [u for u in self._positions if energy(target, u, 0 * u) < math.inf]
        if allowed:
            self._positions = [allowed[i % len(allowed)] for i in range(CHAINS)]
        else:
            self._positions = [self._near(u) for u in self._positions]

    def extend(self, draws: int) -> None:
        """Keep about this many more draws."""
        self._run(2 * math.ceil(draws / BATCHES), 0.0)

    @property
    def draws(self) -> Draws:
        """All that were kept."""
        ordered = [run[chain] for chain in range(CHAINS) for run in self._runs]
        return Draws(*map(np.concatenate, zip(*ordered, strict=True)))

    def _run(self, steps: int, learning: float) -> None:
        root = np.linalg.cholesky(self.covariance)
        tasks: list[_Task] = []
        for start in self._positions:
            normal = self._rng.standard_normal((len(root), steps))
            momenta = np.ascontiguousarray(solve_triangular(root.T, normal).T)
            chances = self._rng.random((steps, 5))
            setting = self.target, self.covariance, self._jumps
            tasks.append((*setting, start, momenta, chances, self._step, learning))
        done = spread(
            _run_one,
            tasks,
            workers=self._options.workers,
            executor=self._options.executor,
            threads=True,
            label="Sampling the posterior",
        )
        self._runs.append([draws for draws, _ in done])
        self._positions = [draws.position[-1].copy() for draws, _ in done]
        self._step = float(np.median([step for _, step in done]))

    def _near(self, peak: Floats) -> Floats:
        """Return a random start, as far from a peak as the density allows."""
        space, force = self.target.space, np.empty(peak.size)
        away = np.linalg.cholesky(self.covariance) @ self._rng.standard_normal(peak.size)
        peak, found = np.clip(peak, space.lower, space.upper), []
        for share in 0.5 ** np.arange(14):
            start = peak + share * away
            start = np.where((start < space.lower) | (start > space.upper), 2 * peak - start, start)
            start = np.clip(start, space.lower, space.upper)
            found.append((energy(self.target, start, force), start))
        least = min(value for value, _ in found)
        if least == math.inf:
            raise FitError(
                "The sampler found no start near the best fit. Check the model's bounds."
            )
        return next(start for value, start in found if value < least + 5 + peak.size)


def disagreement(values: Floats) -> Floats:
    """Return the split R-hat of each column, which is 1 for chains that have mixed.

    Gelman et al., Bayesian Data Analysis, 3rd ed., section 11.4.
    """
    halves = values.reshape(BATCHES, len(values) // BATCHES, -1)
    within = halves.var(axis=1).mean(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.sqrt(1 + halves.mean(axis=1).var(axis=0, ddof=1) / within), nan=9.0)


def _power(matrix: Floats, exponent: float) -> Floats:
    sizes, directions = np.linalg.eigh(matrix)
    return (directions * sizes**exponent) @ directions.T


def _run_one(task: _Task) -> tuple[Draws, float]:
    shared, covariance, jumps, start, momenta, chances, step, learning = task
    point = Point(*(array.copy() for array in shared.point))
    x, slopes, common = (np.array(row) for row in (shared.x, shared.slopes, shared.common))
    target = shared._replace(x=x, point=point, slopes=slopes, parts=0 * shared.parts, common=common)
    widths = start.size, start.size, x.size, x.size, point.expected.size
    rows = [np.empty((len(momenta), width)) for width in widths]
    out = Draws._make([*rows, np.empty(len(momenta))])
    return out, run_chain(target, covariance, jumps, start, momenta, chances, step, learning, out)
