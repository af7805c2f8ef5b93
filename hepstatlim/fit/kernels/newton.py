"""Damped Newton steps to the nearest minimum, with bounds kept by an active set.

A Hessian costs as much as many gradients, so each is kept for several steps, and corrected by the
changes of the gradient since (L-BFGS; Nocedal, Math. Comp. 35 (1980) 773). Where bins are few, the
cheap one of `bin_space` serves until it fails or takes too long. Where bins and parameters are both
many, and in toys, a fit begins with the Hessian of the one before.
"""

import math

from hepstatlim.fit.kernels.arrays import Curvature, Known, Point, Problem, Tables
from hepstatlim.fit.kernels.bin_space import factorise_in_bins, solve_in_bins
from hepstatlim.fit.kernels.compiling import helper, inlined, lean
from hepstatlim.fit.kernels.deviance import deviance, gradient
from hepstatlim.fit.kernels.hessian import hessian
from hepstatlim.fit.kernels.solver import factorise, solve
from hepstatlim.fit.kernels.vectors import add_into, dot
from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.densities import GAUSSIAN, POISSON
from hepstatlim.model.interpolation import KINK_WIDTH

_MAX_STEPS, _CHEAP_STEPS, _CHEAP_RENEWAL = 500, 40, 8
_MAX_HALVINGS = 90
_SHRINKING = 0.02
_ROUGH = 1e-4
_NEAR = 0.15  # standard deviations
_STRIDE = 3.0  # standard deviations: the longest step from the centre of a constraint
_STALLED = 1e-6  # twice the fall that a step promises, where rounding leaves no step that helps


@inlined
def newton(
    tables: Tables, problem: Problem, x: Floats, point: Point, work: Curvature, known: Known
) -> float:
    """Move ``x`` to a minimum and return its deviance, or infinity if there is no convergence.

    Infinity is also returned as soon as the steps are seen to lead to nothing new.
    """
    cheap = len(work.in_bins) > 0
    slope, step, origin, held = work.path[0], work.path[1], work.path[2], work.held
    moves, changes, patience = work.history[0], work.history[1], work.history.shape[1] - 1
    value, ridge, age, crawls = deviance(tables, problem, x, point), 0.0, 0, 0
    lasting = work.lasting and not problem.toy
    usable = (problem.toy or lasting) and work.reusable[0] and not cheap
    converged = 1e-7 if problem.toy else 1e-10
    near = min(0.2 * _distance(tables, x, known.x), _NEAR)
    for steps in range(_MAX_STEPS):
        gradient(tables, x, point, slope)
        usable = _pin(problem, x, slope, work.pinned) and usable and age <= patience
        if cheap and steps + 5 * crawls >= _CHEAP_STEPS:
            cheap = usable = False
        elif cheap and usable and steps % _CHEAP_RENEWAL == 1:
            usable = factorise_in_bins(tables, x, point, work, work.pinned)
        promised = 0.0
        if usable:
            promised = _step(tables, work, cheap, slope, moves[:age], changes[:age], step)
            sure = problem.toy or cheap or lasting or (age <= 2 and ridge < 1e-6)
            usable = promised > converged or (promised >= 0.0 and sure)
        fresh = not usable
        if fresh:
            age, usable = 0, True
            for p in range(x.size):
                held[p] = work.pinned[p]
            while True:
                cheap = cheap and factorise_in_bins(tables, x, point, work, held)
                if not cheap:
                    hessian(tables, x, point, work)
                    ridge = factorise(tables.block_start, work, held, min(ridge or 2.0, 2.0) / 10)
                if ridge == math.inf:
                    work.reusable[0] = False
                    return math.inf
                promised = _step(tables, work, cheap, slope, moves[:age], changes[:age], step)
                if not _hold_outward(problem, x, step, held):
                    break
                usable = False
        # An old Hessian may be far too steep and promise too little, so the slopes must vanish too.
        left = promised
        for p in range(x.size):
            origin[p] = x[p]
            if lasting and not (fresh or work.pinned[p]):
                left += 1e-4 * slope[p] * slope[p] / work.damping[p]
        length, moved = _search_line(tables, problem, origin, step, value, promised, x, point)
        crawls += length < 0.02
        at_kink = _changes_side(tables.kinked, origin, x)
        # After a fall far short of its promise, the change of the gradient says nothing either.
        kept = length > 0.3 and value - moved > 0.01 * promised - _STALLED
        work.reusable[0] = usable = usable and kept and not at_kink
        if cheap and ((length == 0.0 and promised >= converged) or not promised >= 0.0):
            cheap = usable = False
        elif length == 0.0 and (fresh or left < converged):
            return value if promised < _STALLED else math.inf
        elif left < converged and not at_kink:
            return moved
        elif (usable and left < _ROUGH and moved > known.ceiling) or (
            moved > known.deviance and _distance(tables, x, known.x) < near
        ):
            return math.inf
        for p in range(x.size):
            moves[age, p], changes[age, p] = x[p] - origin[p], -slope[p]
        value, age = moved, age + 1
    return math.inf


@helper
@lean
def _distance(tables: Tables, x: Floats, known: Floats) -> float:
    """Return the largest difference of a parameter, in standard deviations or relative."""
    largest = 0.0
    for p in range(x.size):
        move, weight = abs(x[p] - known[p]), tables.constraint_weight[p]
        move *= math.sqrt(weight) if weight > 0.0 else 1.0 / (abs(known[p]) + 1e-300)
        largest = max(largest, move)
    return largest


@helper
@lean
def _pin(problem: Problem, x: Floats, slope: Floats, pinned: Flags) -> bool:
    """Mark the parameters that press on a bound. Return whether they are the same as before."""
    same = True
    for p in range(x.size):
        low, high = x[p] <= problem.lower[p], x[p] >= problem.upper[p]
        now = (low and slope[p] >= 0.0) or (high and slope[p] <= 0.0)
        same = same and now == pinned[p]
        pinned[p] = now
    return same


@helper
@lean
def _hold_outward(problem: Problem, x: Floats, step: Floats, held: Flags) -> bool:
    """Hold the parameters that the step would take out through their bound, if there are any."""
    found = False
    for p in range(x.size):
        if (x[p] <= problem.lower[p] and step[p] < 0) or (x[p] >= problem.upper[p] and step[p] > 0):
            held[p] = found = True
    return found


@helper
@lean
def _step(
    tables: Tables,
    work: Curvature,
    cheap: bool,
    slope: Floats,
    moves: Floats,
    changes: Floats,
    step: Floats,
) -> float:
    """Write the step, and return twice the fall that it promises: -1 after a downward curve.

    The last row of ``changes`` holds minus the previous slope, and is completed here.
    """
    count = len(moves)
    shares, bends = work.scratch[1], work.scratch[2]
    for p in range(step.size):
        step[p] = -slope[p]
    if count:
        add_into(1.0, slope, changes[count - 1])
    for i in range(count - 1, -1, -1):
        bends[i] = dot(moves[i], changes[i])
        if not bends[i] > 0.0:
            return -1.0
        shares[i] = dot(moves[i], step) / bends[i]
        add_into(-shares[i], changes[i], step)
    if cheap:
        solve_in_bins(tables.block_start, work, step)
    else:
        solve(tables.block_start, work, step)
    for i in range(count):
        add_into(shares[i] - dot(changes[i], step) / bends[i], moves[i], step)
    return -dot(slope, step)


@helper
@lean
def _search_line(
    tables: Tables,
    problem: Problem,
    origin: Floats,
    step: Floats,
    value: float,
    promised: float,
    x: Floats,
    point: Point,
) -> tuple[float, float]:
    """Shorten the step until the deviance falls. Return its length, or 0, and the deviance."""
    length, rounding = 1.0, 1e-13 * (1.0 + abs(value))
    for p in range(x.size):
        if tables.constraint_kind[p] == GAUSSIAN:
            allowed = (origin[p] - problem.centres[p]) ** 2 + _STRIDE**2 / tables.constraint_weight[
                p
            ]
            if (length * step[p]) ** 2 > allowed:
                length = math.sqrt(allowed) / abs(step[p])
    for _ in range(_MAX_HALVINGS if promised > _STALLED else 3):
        first_stop = math.inf
        for p in range(x.size):
            lower, upper = problem.lower[p], problem.upper[p]
            if tables.kinked[p] and abs(origin[p]) >= KINK_WIDTH:  # stop on a kink, as on a bound
                lower, upper = (
                    (max(lower, 0.0), upper) if origin[p] > 0 else (lower, min(upper, 0.0))
                )
            if tables.constraint_kind[p] == POISSON and problem.centres[p] > 0.0:
                lower = max(lower, _SHRINKING * origin[p])  # its deviance has a pole at 0
            wanted = origin[p] + length * step[p]
            x[p] = min(max(wanted, lower), upper)
            if x[p] != wanted and x[p] != origin[p]:
                first_stop = min(first_stop, (x[p] - origin[p]) / step[p] * (1.0 + 1e-14))
        moved = deviance(tables, problem, x, point)
        needed = min(1e-4 * min(length, first_stop) * promised, 1e-3)
        if moved <= value - needed + rounding:
            return length, moved
        length = first_stop if 0.25 * length < first_stop < 0.99 * length else 0.5 * length
    for p in range(x.size):
        x[p] = origin[p]
    return 0.0, deviance(tables, problem, x, point)


@helper
@lean
def _changes_side(kinked: Flags, origin: Floats, x: Floats) -> bool:
    """Return whether a step entered or left a kink, across which the Hessian says nothing."""
    for p in range(x.size):
        if kinked[p] and (abs(origin[p]) < KINK_WIDTH) != (abs(x[p]) < KINK_WIDTH):
            return True
    return False
