"""The zero-yield wall: a bin without events may pull its yield down to 0, but no further.

Such a bin's deviance is replaced by its Moreau envelope, which is smooth on both sides of the
wall. The method of multipliers then moves the envelope until its minimum is the true one
(Rockafellar, Math. Oper. Res. 1 (1976) 97). Any minimiser can do the inner fits.

In a floored bin the yield may go on below 0, where the deviance is flat.
"""

import math

from hepstatlim.fit.kernels.arrays import Point, Problem, Tables
from hepstatlim.fit.kernels.compiling import helper, kernel, lean
from hepstatlim.model.densities import poisson_deviance

# Asimov counts below this are too weak a barrier to guide Newton's steps.
_NEARLY_EMPTY = 1e-3
_EMPTY = 1e-7  # a floored bin's Asimov count is the sum of its templates' floors
_FIRST_STIFFNESS, _RESTING = 300.0, 30.0
_ON_WALL = 1e-6
_SMALLEST_REACH = 1e-3
_TOLERANCE = 1e-14  # on the energy left in a spring


@helper
@lean
def envelope(
    count: float, expected: float, multiplier: float, stiffness: float, floored: bool
) -> tuple[float, float, float]:
    """Return value, slope and curvature of min over y >= 0 of the deviance at y plus a spring.

    The spring is (2 + multiplier) d + stiffness d^2 / 2, with d = expected - y.
    """
    lead = stiffness * expected + multiplier
    if floored and count < _EMPTY:
        count = 0.0
        if lead < -2.0:
            return -0.5 * (2.0 + multiplier) ** 2 / stiffness, 0.0, 0.0
    root = math.sqrt(lead * lead + 8.0 * stiffness * count)
    if lead > 0.0:
        allowed = (lead + root) / (2.0 * stiffness)
    else:
        allowed = 4.0 * count / (root - lead) if count > 0.0 else 0.0
    value, slope, curvature = poisson_deviance(count, allowed)
    gap = expected - allowed
    value += gap * (2.0 + multiplier + 0.5 * stiffness * gap)
    if allowed > 0.0:
        return value, slope, stiffness * curvature / (stiffness + curvature)
    return value, 2.0 + lead, stiffness


@kernel
@lean
def raise_wall(tables: Tables, problem: Problem, point: Point) -> None:
    """Give a spring that suits its yields to each empty bin, and any that starts on the wall."""
    reach = problem.multiplier  # borrowed, and set below
    reach.fill(0.0)
    for cell in range(tables.reach.size):
        reach[tables.cell_bin[cell]] += abs(point.cell_scale[cell]) * tables.reach[cell]
    for b in range(reach.size):
        count, size = problem.counts[b], max(reach[b], _SMALLEST_REACH)
        stranded = point.expected[b] < 1e-9 * count and reach[b] > 1e-30
        reach[b], problem.stiffness[b] = 0.0, 0.0
        if count < _NEARLY_EMPTY:
            problem.stiffness[b] = _FIRST_STIFFNESS / size**2
            # A soft spring would let a fit that rests on the wall sink far, and into another well.
            if abs(point.expected[b]) < _ON_WALL * size and problem.stiffness[b] < _RESTING:
                reach[b], problem.stiffness[b] = -1.0, _RESTING
        elif stranded:  # its spring starts slack, since a bin with events ends far from the wall
            reach[b], problem.stiffness[b] = -2.0, _FIRST_STIFFNESS / count


@kernel
@lean
def wall_holds(problem: Problem, point: Point, moves: int) -> bool:
    """Return whether every spring is at rest. Shift and stiffen those that are not."""
    multiplier, stiffness = problem.multiplier, problem.stiffness
    allowed = _TOLERANCE * 3.0**moves  # a minimiser's own noise does not shrink with the moves
    holds = True
    for b in range(stiffness.size):
        change = point.pull[b] - 2.0 - multiplier[b]
        if stiffness[b] > 0.0 and change * change > allowed * stiffness[b]:
            multiplier[b] += change
            stiffness[b] *= 4.0
            holds = False
    return holds
