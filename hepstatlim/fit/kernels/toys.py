"""The fits of many toys, with no Python between them."""

import math

import numpy as np

from hepstatlim.fit.kernels.arrays import Curvature, Floats, Point, Problem, Tables
from hepstatlim.fit.kernels.compiling import kernel
from hepstatlim.fit.kernels.deviance import deviance, gradient
from hepstatlim.fit.kernels.minima import factors_positive
from hepstatlim.fit.kernels.search import newton_search


@kernel
def fit_toys(
    tables: Tables,
    problem: Problem,
    point: Point,
    works: tuple[Curvature, Curvature],
    poi: int,
    data: Floats,
    ranges: Floats,
    starts: Floats,
    rivals: Floats,
    out: Floats,
) -> None:
    """Fit each row of ``data`` once for each range of the signal strength.

    A range has a row of ``starts``: a fit to typical data, which the toy's own earlier fit
    corrects. Each row of ``rivals`` is one more start, with NaN where it is to keep that fit,
    and then the deviance below which it is not worth trying.
    ``out[toy, range]`` starts infinite, and gets the deviance, the signal strength and the
    deviance's slope in it.
    """
    bins, size, count = problem.counts.size, problem.centres.size, len(ranges)
    x, slope, offset = np.empty(size), np.empty(size), np.empty(size)
    own = starts.copy()
    for toy in range(len(data)):
        for b in range(bins):
            problem.counts[b] = data[toy, b]
        for p in range(size):
            problem.centres[p] = data[toy, bins + p]
            constrained = tables.constraint_weight[p] > 0.0
            offset[p] = problem.centres[p] - starts[0, p] if constrained else 0.0
        for rival in range(-1, len(rivals)):
            distinct = rival < 0
            for turn in range(count):
                # A rival tries the outer held ranges first, and the rest only if it wins there.
                j = turn if rival < 0 or turn in (0, count - 1) else count - 1 - turn
                if turn >= (2 if count > 2 else 1) and not distinct:
                    break
                if rival >= 0 and not distinct and out[toy, j, 0] < rivals[rival, size]:
                    continue
                problem.lower[poi], problem.upper[poi] = ranges[j, 0], ranges[j, 1]
                for p in range(size):
                    start = starts[j, p] + offset[p] if rival < 0 else rivals[rival, p]
                    start = own[j, p] if math.isnan(start) else start
                    x[p] = min(max(start, problem.lower[p]), problem.upper[p])
                work = works[1] if ranges[j, 0] < ranges[j, 1] else works[0]
                value = newton_search(tables, problem, x, point, work)
                if value == math.inf or not (rival < 0 or factors_positive(tables, point)):
                    continue
                distinct = distinct or out[toy, j, 0] - value > 1e-3
                if value < out[toy, j, 0]:
                    gradient(tables, x, point, slope)
                    out[toy, j, 0], out[toy, j, 1], out[toy, j, 2] = value, x[poi], slope[poi]
                for p in range(size if rival < 0 else 0):
                    own[j, p], offset[p] = x[p], x[p] - starts[j, p]


@kernel
def expect_toys(tables: Tables, problem: Problem, point: Point, xs: Floats, out: Floats) -> None:
    """Write the yield of every bin for each row of parameters."""
    for toy in range(len(xs)):
        deviance(tables, problem, xs[toy], point)
        for b in range(point.expected.size):
            out[toy, b] = max(point.expected[b], 0.0)
