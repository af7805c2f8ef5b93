"""The fits of many toys, with no Python between them."""

import math
from typing import NamedTuple

import numpy as np

from hepstatlim.fit.kernels.arrays import Curvature, Known, Point, Problem, Tables
from hepstatlim.fit.kernels.compiling import kernel
from hepstatlim.fit.kernels.deviance import deviance, gradient
from hepstatlim.fit.kernels.minima import draw_in, factors_positive
from hepstatlim.fit.kernels.search import newton_search
from hepstatlim.fit.kernels.vectors import copy_into
from hepstatlim.model.arrays import Floats

_FENCE = 0.4  # of the way from a toy's own fit to a rival's start


class Rivals(NamedTuple):
    """More starts, a row for each."""

    start: Floats  # (rivals, parameters) NaN where the toy's own fit is kept
    range: np.ndarray  # where it is tried. One that wins there is tried in the other ranges too.
    leader: np.ndarray  # the parameter that is at first fenced off from the toy's own fit
    above: Floats  # the deviance below which it is not worth trying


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
    rivals: Rivals,
    out: Floats,
) -> None:
    """Fit each row of ``data`` once for each range of the signal strength.

    A range has a row of ``starts``: a fit to typical data, which the toy's own earlier fit
    corrects. ``out[toy, range]`` starts infinite, and gets the deviance, the signal strength and
    the deviance's slope in it.
    """
    bins, size, count = problem.counts.size, problem.centres.size, len(ranges)
    x, slope, offset, lead = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    own, lower, upper = starts.copy(), problem.lower, problem.upper
    for toy in range(len(data)):
        copy_into(data[toy, :bins], problem.counts)
        copy_into(data[toy, bins:], problem.centres)
        for p in range(size):
            constrained = tables.constraint_weight[p] > 0.0
            offset[p] = problem.centres[p] - starts[0, p] if constrained else 0.0
        for rival in range(-1, rivals.above.size):
            first, leader = (0, poi) if rival < 0 else (rivals.range[rival], rivals.leader[rival])
            if rival >= 0 and out[toy, first, 0] < rivals.above[rival]:
                continue
            for p in range(size if rival >= 0 else 0):
                start = rivals.start[rival, p]
                lead[p] = own[first, p] if math.isnan(start) else start
            for turn in range(0 if rival < 0 else -1, count):
                j = (first + max(turn, 0)) % count
                lower[poi], upper[poi] = ranges[j, 0], ranges[j, 1]
                for p in range(size):
                    start = starts[j, p] + offset[p] if rival < 0 else lead[p]
                    x[p] = min(max(start, lower[p]), upper[p])
                if turn == (0 if rival < 0 else -1):  # many wild factors can make any start absurd
                    anchor = starts[j] if rival < 0 else own[j]
                    draw_in(tables, problem, anchor, 2.0 * size, x, point)
                    for p in range(size):
                        x[p] = min(max(x[p], lower[p]), upper[p])
                bounds = lower[leader], upper[leader]
                if turn < 0:
                    fence = own[j, leader] + _FENCE * (x[leader] - own[j, leader])
                    (lower if fence < x[leader] else upper)[leader] = fence
                work = works[1] if lower[poi] < upper[poi] else works[0]
                to_beat = out[toy, j, 0] if turn < 0 else math.inf
                known = Known(own[j], to_beat, to_beat)
                value = newton_search(tables, problem, x, point, work, turn >= 0, known)
                lower[leader], upper[leader] = bounds
                if rival >= 0:
                    value = value if factors_positive(tables, point) else math.inf
                    if turn <= 0:
                        if not value < out[toy, j, 0] - 1e-3:
                            break
                        copy_into(x, lead)
                if turn >= 0 and value < out[toy, j, 0]:
                    gradient(tables, x, point, slope)
                    out[toy, j, 0], out[toy, j, 1], out[toy, j, 2] = value, x[poi], slope[poi]
                    for p in range(size):
                        own[j, p], offset[p] = x[p], x[p] - starts[j, p]


@kernel
def expect_toys(tables: Tables, problem: Problem, point: Point, xs: Floats, out: Floats) -> None:
    """Write the yield of every bin for each row of parameters."""
    for toy in range(len(xs)):
        deviance(tables, problem, xs[toy], point)
        for b in range(point.expected.size):
            out[toy, b] = max(point.expected[b], 0.0)
