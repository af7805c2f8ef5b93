"""The distribution of the statistic over the plane, from toys at the corners of a quadtree.

A cell is divided where the contour may pass and its corners disagree.
"""

import time
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from hepstatlim.methods.regions.plane import Plane, Survey
from hepstatlim.methods.regions.throwing import HIGH, LADDER, LEVEL, LOW, Outcome, Thrower, radius
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import POISSON
from hepstatlim.model.errors import FitError
from hepstatlim.model.options import Options
from hepstatlim.parallel import spread
from hepstatlim.progress import announce

Node = tuple[int, int]
Cell = tuple[Node, Node]
"""The first and last line in each direction."""

_BEYOND = 3.0  # no toys where the root of the rise exceeds the chi-square's critical one by this
_STAIR = 0.1  # how far a step can lift the critical root above its neighbours'
_LONG = 60.0  # seconds


class Critical(NamedTuple):
    """Maps of the critical root, of that at the level plus and minus its noise, and of p."""

    value: Floats
    low: Floats
    high: Floats
    p_values: Floats
    toys: int
    failed: int


class Construction:
    """The toys of one region."""

    def __init__(self, plane: Plane, survey: Survey, rise: Floats, options: Options) -> None:
        self._plane, self._survey, self._options = plane, survey, options
        self._rise, self._root = rise, np.sqrt(rise)
        self._thrower = thrower = Thrower(plane, survey, options)
        self._noise, alpha = thrower.noise(thrower.toys), 1 - options.cl
        self._nominal = float(radius(alpha))
        self._rough = 3 * self._noise / (alpha * self._nominal)
        self._outcomes: dict[Node, Outcome] = {}
        self._seconds = 0.0
        self._chi_square = radius(thrower.tails(thrower.toys))
        self._roots = np.tile(self._chi_square, (*rise.shape, 1))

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
        value = self._roots[..., LEVEL]
        down, up = (np.hypot(self._roots[..., i] - value, jumps) for i in (LOW, HIGH))
        failed = sum(outcome.failed for outcome in self._outcomes.values())
        toys = sum(outcome.toys for outcome in self._outcomes.values())
        return Critical(value, value - down, value + up, self._p_values(), toys, failed)

    def _throw(self, nodes: list[Node]) -> None:
        if (seconds := self._seconds * len(nodes)) > _LONG:
            announce(
                f"Throwing toys at {len(nodes)} more points, which takes about {seconds:.0f} s. "
                'method="likelihood" is quick, but may not cover.'
            )
        fits, began = self._survey.fits, time.perf_counter()
        tasks = [
            (fits.x[n], fits.expected[n], float(self._rise[n]), self._few_counts(n)) for n in nodes
        ]
        outcomes = spread(
            self._thrower,
            tasks,
            workers=self._options.workers,
            executor=self._options.executor,
            threads=self._plane.threads,
            label="Toys",
        )
        self._seconds = (time.perf_counter() - began) / max(len(nodes), 1)
        self._outcomes.update(zip(nodes, outcomes, strict=True))
        for worst in (each for each in outcomes if each.failed > self._noise * each.toys):
            raise FitError(
                f"The fits of {worst.failed} of {worst.toys} toys failed at one point. That can "
                "move the contour. Check the model for parameters that make a yield negative."
            )

    def _fill(self, cell: Cell, depth: int) -> float | None:
        """Interpolate across a cell. Return how its corners differ, if it is to be divided."""
        found = map(self._outcomes.get, product(*cell))
        corners = np.array([outcome.roots if outcome else self._chi_square for outcome in found])
        shares = (np.linspace(0, 1, last - first + 1) for first, last in cell)
        across, up = (np.array([1 - share, share]) for share in shares)
        roots = np.einsum("ai,bj,abl->ijl", across, up, corners.reshape(2, 2, -1))
        self._roots[_block(cell)] = roots
        margin = roots[..., LEVEL] - self._root[_block(cell)]
        disagreement = float(np.ptp(corners[:, LEVEL]))
        # Large cells are divided on suspicion, since their corners may agree by chance.
        suspicion = {2: 1.0, 3: 0.4}.get(depth, 0.0)
        doubt = disagreement / 2 + suspicion
        # So are those whose few counts make the p-value a staircase, which no corner need show.
        if steps := any(map(self._few_counts, product(*cell))):
            doubt += _STAIR
        near = margin.min() < doubt and margin.max() > -doubt
        return disagreement if near and (suspicion or steps or disagreement > self._rough) else None

    def _few_counts(self, node: Node) -> bool:
        """Whether the likeliest set of counts at a point weighs as much as the toys' noise."""
        laws = self._plane.laws
        means = self._survey.fits.expected[node][: laws.bins]
        likeliest = np.prod((1 + 2 * np.pi * abs(means)) ** -0.5)
        return bool(laws.kinds[0] == POISSON and likeliest > self._noise / 2)

    def _p_values(self) -> Floats:
        """Read each root off its ladder. Past the toys' reach the tail falls as a chi-square's."""
        radii, root, roots = (
            self._chi_square[LADDER],
            self._root[..., None],
            self._roots[..., LADDER],
        )
        above = np.clip((roots < root).sum(axis=-1, keepdims=True), 1, radii.size - 1)
        low, high = (np.take_along_axis(roots, i, axis=-1) for i in (above - 1, above))
        share = np.clip((root - low) / np.maximum(high - low, 1e-12), 0, 1)
        found = radii[above - 1] + share * np.diff(radii)[above - 1] + np.maximum(root - high, 0)
        p_values = np.exp(-(found[..., 0] ** 2) / 2)
        for node, outcome in self._outcomes.items():
            if outcome.p_value >= self._thrower.ladder[-1]:
                p_values[node] = outcome.p_value
        return p_values


def _quarters(cell: Cell) -> list[Cell]:
    across, up = (list(pairwise(sorted({low, (low + high) // 2, high}))) for low, high in cell)
    return list(product(across, up))


def _block(cell: Cell) -> tuple[slice, slice]:
    return slice(cell[0][0], cell[0][1] + 1), slice(cell[1][0], cell[1][1] + 1)
