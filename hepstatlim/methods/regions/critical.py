"""The distribution of the statistic over the plane, from toys at the corners of a quadtree.

A cell is divided where the contour may pass and its corners disagree. Every corner turns the same
uniform numbers into toys, so neighbours differ by structure more than by noise. Distributions are
kept as roots of the statistic at a ladder of tail probabilities.
"""

import math
import time
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from hepstatlim.fit.laws import Laws
from hepstatlim.methods.regions.plane import Plane, Survey, ToyStatistic
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import POISSON
from hepstatlim.model.errors import FitError, InputError
from hepstatlim.model.options import Options
from hepstatlim.parallel import generator, spread
from hepstatlim.progress import announce

Node = tuple[int, int]
Cell = tuple[Node, Node]
"""The first and last line in each direction."""

_MOST_TOYS = 200_000  # at one point
_FEWEST_IN_TAIL = 5
_BATCH = 5000
_TIE = 1e-4
_BEYOND = 3.0  # no toys where the root of the rise exceeds the chi-square's critical one by this
_STAIR = 0.1  # how far a step can lift the critical root above its neighbours'
_LONG = 60.0  # seconds


def radius(tail: Floats | float) -> Floats:
    """Return the root of the chi-square of two degrees of freedom that has a tail probability."""
    return np.sqrt(-2 * np.log(tail))


def toys_per_point(options: Options) -> int:
    """Return the number that gives the critical root to the relative precision asked for."""
    alpha = 1 - options.cl
    needed = options.cl / alpha / (2 * math.log1p(-options.cl) * options.precision) ** 2
    fewest = math.ceil(_FEWEST_IN_TAIL / min(alpha, options.cl) - 1e-9)
    toys = options.toys or math.ceil(max(needed, 2 * fewest))
    if max(toys, fewest) > _MOST_TOYS:
        raise InputError(
            f"That takes {max(toys, fewest):.2g} toys at each point; the limit is {_MOST_TOYS}. "
            'Ask for less precision or a less extreme cl, or use method="likelihood".'
        )
    if toys < fewest:
        raise InputError(f"{toys} toys cannot place that level. Give at least {fewest}.")
    return toys


class Critical(NamedTuple):
    """Maps of the critical root, of that at the level plus and minus its noise, and of p."""

    value: Floats
    low: Floats
    high: Floats
    p_values: Floats
    toys: int
    failed: int


class _Outcome(NamedTuple):
    roots: Floats
    p_value: float
    failed: int


@dataclass(frozen=True)
class _Thrower:
    """Throws and fits the toys of one point."""

    statistic: ToyStatistic
    laws: Laws
    observed: Floats
    tails: Floats
    toys: int
    seed: int

    def __call__(self, task: tuple[Floats, Floats, float]) -> _Outcome:
        x, expected, rise = task
        parts = []
        for first in range(0, self.toys, _BATCH):
            shape = min(_BATCH, self.toys - first), expected.size
            data = self.laws.quantiles(expected, generator(self.seed, first).random(shape))
            # Equal toys are fitted once. One random projection tells them apart.
            direction = generator(0).normal(size=expected.size) * np.sqrt(self.laws.weights)
            keys = ((data - expected) * direction).sum(axis=1)
            _, kept, again = np.unique(keys, return_index=True, return_inverse=True)
            distinct = data[kept]
            values = self.statistic(x, expected, distinct)
            values[(distinct == self.observed)[:, self.laws.weights > 0].all(axis=1)] = rise
            parts.append(values[again])
        values = np.sort(np.concatenate(parts))
        values = values[~np.isnan(values)]
        if not values.size:
            return _Outcome(np.zeros(self.tails.size), 1.0, self.toys)
        values[abs(values - rise) <= _TIE] = rise
        reached = values[values.size - np.ceil(self.tails * values.size - 1e-6).astype(int)]
        # Halfway to the next outcome, so that a tie lies inside by a margin that interpolates.
        outcomes = np.sort(np.append(values, [rise, max(values[-1], rise) + _TIE]))
        following = outcomes[np.searchsorted(outcomes, reached, side="right")]
        roots = (np.sqrt(reached) + np.sqrt(following)) / 2
        return _Outcome(roots, float(np.mean(values >= rise)), self.toys - values.size)


class Construction:
    """The toys of one region."""

    def __init__(self, plane: Plane, survey: Survey, rise: Floats, options: Options) -> None:
        self._plane, self._survey, self._options = plane, survey, options
        self._rise, self._root = rise, np.sqrt(rise)
        toys, alpha = toys_per_point(options), 1 - options.cl
        self._noise = math.sqrt(alpha * options.cl / toys)
        levels = [alpha + self._noise, alpha, alpha - self._noise]
        ladder = np.exp(-(np.linspace(0, radius(_FEWEST_IN_TAIL / toys), 30) ** 2) / 2)
        self._tails = np.unique(np.append(ladder, levels))[::-1]
        self._low, self._level, self._high = (self._tails.tolist().index(at) for at in levels)
        self._nominal = float(radius(alpha))
        self._rough = 3 * self._noise / (alpha * self._nominal)
        statistic = plane.toy_statistic(survey)
        self._thrower = _Thrower(
            statistic, plane.laws, plane.observed, self._tails, toys, options.seed
        )
        self._outcomes: dict[Node, _Outcome] = {}
        self._seconds = 0.0
        self._roots = np.tile(radius(self._tails), (*rise.shape, 1))

    def run(self) -> Critical:
        """Divide cells until the contour is placed."""
        whole = (0, self._rise.shape[0] - 1), (0, self._rise.shape[1] - 1)
        cells = [small for large in _quarters(whole) for small in _quarters(large)]
        jumps, depth, farthest = np.zeros(self._rise.shape), 2, self._nominal + _BEYOND
        while cells := [c for c in cells if self._root[_block(c)].min() < farthest]:
            nodes = {node for c in cells for node in product(*c)} - set(self._outcomes)
            self._throw(sorted(node for node in nodes if self._root[node] < farthest))
            divided = []
            for cell in cells:
                if (disagreement := self._fill(cell, depth)) is None:
                    continue
                if len(parts := _quarters(cell)) > 1:
                    divided += parts
                else:  # a jump may lie anywhere in the cell
                    jumps[_block(cell)] = np.maximum(jumps[_block(cell)], disagreement / 12**0.5)
            cells, depth = divided, depth + 1
        for node, outcome in self._outcomes.items():
            self._roots[node] = outcome.roots
        value = self._roots[..., self._level]
        down, up = (np.hypot(self._roots[..., i] - value, jumps) for i in (self._low, self._high))
        failed = sum(outcome.failed for outcome in self._outcomes.values())
        toys = self._thrower.toys * len(self._outcomes)
        return Critical(value, value - down, value + up, self._p_values(), toys, failed)

    def _throw(self, nodes: list[Node]) -> None:
        if (seconds := self._seconds * len(nodes)) > _LONG:
            announce(
                f"Throwing toys at {len(nodes)} more points, which takes about {seconds:.0f} s. "
                'method="likelihood" is quick, but may not cover.'
            )
        fits, began = self._survey.fits, time.perf_counter()
        outcomes = spread(
            self._thrower,
            [(fits.x[node], fits.expected[node], float(self._rise[node])) for node in nodes],
            workers=self._options.workers,
            executor=self._options.executor,
            threads=self._plane.threads,
            label="Toys",
        )
        self._seconds = (time.perf_counter() - began) / max(len(nodes), 1)
        self._outcomes.update(zip(nodes, outcomes, strict=True))
        failed, toys = max((outcome.failed for outcome in outcomes), default=0), self._thrower.toys
        if failed > self._noise * toys:
            raise FitError(
                f"The fits of {failed} of {toys} toys failed at one point. That can move the "
                "contour. Check the model for parameters that make a yield negative."
            )

    def _fill(self, cell: Cell, depth: int) -> float | None:
        """Interpolate across a cell. Return how its corners differ, if it is to be divided."""
        found = map(self._outcomes.get, product(*cell))
        corners = np.array([outcome.roots if outcome else radius(self._tails) for outcome in found])
        shares = (np.linspace(0, 1, last - first + 1) for first, last in cell)
        across, up = (np.array([1 - share, share]) for share in shares)
        roots = np.einsum("ai,bj,abl->ijl", across, up, corners.reshape(2, 2, -1))
        self._roots[_block(cell)] = roots
        margin = roots[..., self._level] - self._root[_block(cell)]
        disagreement = float(np.ptp(corners[:, self._level]))
        # Large cells are divided on suspicion, since their corners may agree by chance.
        suspicion = {2: 1.0, 3: 0.4}.get(depth, 0.0)
        doubt = disagreement / 2 + suspicion
        # So are those whose few counts make the p-value a staircase, which no corner need show.
        if steps := any(self._likeliest(node) > self._noise / 2 for node in product(*cell)):
            doubt += _STAIR
        near = margin.min() < doubt and margin.max() > -doubt
        return disagreement if near and (suspicion or steps or disagreement > self._rough) else None

    def _likeliest(self, node: Node) -> float:
        """Return about the probability of the likeliest set of counts at a point."""
        laws = self._plane.laws
        means = self._survey.fits.expected[node][: laws.bins]
        return (
            float(np.prod((1 + 2 * np.pi * abs(means)) ** -0.5))
            if laws.kinds[0] == POISSON
            else 0.0
        )

    def _p_values(self) -> Floats:
        """Read each root off its ladder. Past the toys' reach the tail falls as a chi-square's."""
        radii, root, roots = radius(self._tails), self._root[..., None], self._roots
        above = np.clip((roots < root).sum(axis=-1, keepdims=True), 1, radii.size - 1)
        low, high = (np.take_along_axis(roots, i, axis=-1) for i in (above - 1, above))
        share = np.clip((root - low) / np.maximum(high - low, 1e-12), 0, 1)
        found = radii[above - 1] + share * np.diff(radii)[above - 1] + np.maximum(root - high, 0)
        p_values = np.exp(-(found[..., 0] ** 2) / 2)
        for node, outcome in self._outcomes.items():
            if outcome.p_value >= self._tails[-1]:
                p_values[node] = outcome.p_value
        return p_values


def _quarters(cell: Cell) -> list[Cell]:
    across, up = (list(pairwise(sorted({low, (low + high) // 2, high}))) for low, high in cell)
    return list(product(across, up))


def _block(cell: Cell) -> tuple[slice, slice]:
    return slice(cell[0][0], cell[0][1] + 1), slice(cell[1][0], cell[1][1] + 1)
