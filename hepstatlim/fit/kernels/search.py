"""The lowest minimum: descents from a start and from every other well, kept off the wall."""

import math
from collections.abc import Callable

from hepstatlim.fit.kernels.arrays import Curvature, Known, Point, Problem, Tables
from hepstatlim.fit.kernels.compiling import inlined, kernel, lean
from hepstatlim.fit.kernels.deviance import deviance
from hepstatlim.fit.kernels.minima import draw_in, factors_positive, find_wells
from hepstatlim.fit.kernels.newton import newton
from hepstatlim.fit.kernels.vectors import copy_into
from hepstatlim.fit.kernels.wall import raise_wall, wall_holds
from hepstatlim.model.arrays import Floats

Descent = Callable[[Tables, Problem, Floats, Point, Curvature, Known], float]

_MAX_WALL_MOVES = 16
_WELLS, _TOY_WELLS = 1000, 8  # the most that one search tries
_LOWER = 1e-7


@inlined
def search(
    descend: Descent,
    tables: Tables,
    problem: Problem,
    x: Floats,
    point: Point,
    work: Curvature,
    other_wells: bool,
    known: Known,
) -> float:
    """Move ``x`` to the nearest minimum or the lowest found. Return its deviance, or infinity."""
    best, trial, wells = math.inf, work.path[3], work.wells
    multiplier, stiffness = work.springs[0], work.springs[1]
    copy_into(x, trial)
    untried, best_is_sound, allowed = 0, False, _TOY_WELLS if problem.toy else _WELLS
    while True:
        deviance(tables, problem, trial, point)
        raise_wall(tables, problem, point)
        value = math.inf
        for moves in range(_MAX_WALL_MOVES):
            reached = descend(tables, problem, trial, point, work, known)
            if not reached < known.ceiling:  # moving the wall would only raise it
                break
            if wall_holds(problem, point, moves):
                value = reached
                break
        sound = factors_positive(tables, point)
        improved = value < math.inf and (sound or not best_is_sound)
        if improved:
            best, best_is_sound, known = value, sound, Known(x, value, value - _LOWER)
            copy_into(trial, x)
            copy_into(problem.multiplier, multiplier)
            copy_into(problem.stiffness, stiffness)
            searching = other_wells and work.descents[0] >= 0
            untried = find_wells(tables, problem, x, point, work) if searching else 0
        if untried == 0 or allowed == 0:
            break
        work.descents[0] -= not problem.toy
        if work.descents[0] < 0:
            break
        untried, allowed = untried - 1, allowed - 1
        copy_into(x, trial)
        trial[int(wells[untried, 0])] = wells[untried, 1]
        draw_in(tables, problem, x, best, trial, point)
    if best < math.inf and not improved:
        copy_into(multiplier, problem.multiplier)
        copy_into(stiffness, problem.stiffness)
        deviance(tables, problem, x, point)
    return best


@kernel
@lean
def newton_search(
    tables: Tables,
    problem: Problem,
    x: Floats,
    point: Point,
    work: Curvature,
    other_wells: bool,
    known: Known,
) -> float:
    """Run `search` with Newton's steps."""
    return search(newton, tables, problem, x, point, work, other_wells, known)
