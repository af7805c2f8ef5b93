"""Where a lower minimum could be.

Each bin's deviance is convex in its yield, so it lies above its tangent at a minimum. With the
tangents in their place, the deviance falls apart into one curve per parameter, exactly so where
the variations add. If no curve dips below 0, the minimum is the lowest (weak duality). One-sided
variations give curves with a second well, and each such well is a start for another fit.
"""

from hepstatlim.fit.kernels.arrays import (
    SAMPLE_PULL,
    SHIFT_PULL,
    VALUE,
    Curvature,
    Point,
    Problem,
    Tables,
)
from hepstatlim.fit.kernels.compiling import helper, kernel, lean
from hepstatlim.fit.kernels.deviance import deviance, nonzero, pull_samples, run_sum
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.interpolation import COEFFICIENTS, factor, steep_even_part

# A well this far above 0 is still tried, since variations also multiply each other.
_MARGIN = 0.3
_GRID = (-4.0, -3.0, -2.0, -1.5, -1.0, -0.6, -0.3, 0.0, 0.3, 0.6, 1.0, 1.5, 2.0, 3.0, 4.0)
_NEARBY, _ASIDE = 0.04, 0.1
_FAR = 10.0  # per event: the rise in the deviance beyond which wild factors have run away


@kernel
@lean
def find_wells(tables: Tables, problem: Problem, x: Floats, point: Point, work: Curvature) -> int:
    """Write the parameter and its value for each other well. Return their number."""
    pull_samples(tables, point)
    asymmetry, far = work.scratch[0, : work.bending.size], work.scratch[3, : work.bending.size]
    _asymmetry(tables, point, asymmetry, far)
    values, heights = work.scratch[1], work.scratch[2]
    wells, found = work.wells, 0
    for p in range(asymmetry.size):
        if problem.lower[p] == problem.upper[p] or work.measured[p]:
            continue
        if tables.constraint_kind[p] != GAUSSIAN:
            # A formula such as a square has no slope at 0, whether or not that is a minimum.
            if len(tables.steps) and abs(x[p]) < 1e-6 and found < len(wells):
                away = min(_ASIDE, problem.upper[p]) or max(-_ASIDE, problem.lower[p])
                wells[found, 0], wells[found, 1] = p, away
                found += 1
            continue
        # The smooth interpolation outweighs a constraint below -0.53 or above 1.6, a kink at once.
        bent = asymmetry[p] / tables.constraint_weight[p]
        if (-1e-3 if tables.kinked[p] else -0.25) < bent < 1.0 and far[
            p
        ] > -0.25 * tables.constraint_weight[p]:
            continue
        size = _trial_values(x[p], problem.lower[p], problem.upper[p], values)
        _tangent_curve(tables, problem, x, point, p, values[:size], work.trials, heights)
        for i in range(size):
            bottom = (i == 0 or heights[i] < heights[i - 1]) and (
                i == size - 1 or heights[i] <= heights[i + 1]
            )
            # A curve that falls on and on has no bottom near the true well; the mirror image is.
            promising = heights[i] < (_MARGIN if bottom else 0.0) and (bottom or values[i] == -x[p])
            if promising and abs(values[i] - x[p]) > 1e-3 and found < len(wells):
                wells[found, 0], wells[found, 1] = p, values[i]
                found += 1
    return found


@kernel
@lean
def draw_in(
    tables: Tables, problem: Problem, x: Floats, value: float, start: Floats, point: Point
) -> None:
    """Move a start towards a minimum until its deviance is one that Newton's steps soon undo."""
    for count in problem.counts:
        value += _FAR * (count + 10.0)
    for _ in range(50):
        if deviance(tables, problem, start, point) < value:
            return
        for p in range(x.size):
            start[p] = x[p] + 0.8 * (start[p] - x[p])


@kernel
@lean
def factors_positive(tables: Tables, point: Point) -> bool:
    """Return False where an interpolating polynomial has dipped below 0, as extreme ones do.

    A minimum there is an artefact, and no reason to leave a sound one.
    """
    return point.least_polynomial[0] > 0.0


@helper
@lean
def _asymmetry(tables: Tables, point: Point, asymmetry: Floats, far: Floats) -> None:
    """Write the mean of each parameter's curve at +1 and -1, less that at 0, unconstrained.

    Factors grow exponentially, so ``far`` has their part of that at +3 and -3, over 9.
    """
    asymmetry.fill(0.0)
    far.fill(0.0)
    table = tables.factor_table
    for f in range(len(table)):
        p, kind, s = tables.factors[0, f], tables.factors[1, f], tables.factors[2, f]
        pull = point.sample[SAMPLE_PULL, s] / nonzero(factor(kind, table, f, point.values[p])[0])
        asymmetry[p] += pull * table[f, COEFFICIENTS]
        far[p] += pull * table[f, COEFFICIENTS + 1]
    runs, pulls = tables.shift_runs, point.template[SHIFT_PULL]
    for r in range(len(runs)):
        even = run_sum(runs[r, 2], runs[r, 3], tables.shift_cell, pulls, tables.even)
        asymmetry[runs[r, 0]] += even * tables.shift_steepness[r]


@helper
@lean
def _trial_values(here: float, lower: float, upper: float, values: Floats) -> int:
    """Write the grid, the present value, its neighbours and its mirror image in rising order."""
    size = 0
    for value in (*_GRID, here - _NEARBY, here, here + _NEARBY, -here):
        if lower <= value <= upper:
            at = size
            while at > 0 and values[at - 1] > value:
                values[at] = values[at - 1]
                at -= 1
            values[at] = value
            size += 1
    return size


@helper
@lean
def _tangent_curve(
    tables: Tables,
    problem: Problem,
    x: Floats,
    point: Point,
    p: int,
    values: Floats,
    change: Floats,
    out: Floats,
) -> None:
    """Write the change of the linearised deviance as one parameter takes each value."""
    pulls, runs = point.sample[SAMPLE_PULL], tables.shift_runs
    for s in range(pulls.size):
        change[s].fill(pulls[s])
    for r in range(len(runs)):
        for i in range(values.size if runs[r, 0] == p else 0):
            even = steep_even_part(runs[r, 1], tables.shift_steepness[r], values[i])[0]
            odd, even = values[i] - x[p], even - point.shift[r, VALUE]
            for k in range(runs[r, 2], runs[r, 3]):
                cell, shift = tables.shift_cell[k], odd * tables.odd[k] + even * tables.even[k]
                change[tables.cell_sample[cell], i] += point.template[SHIFT_PULL, cell] * shift
    runs, table = tables.factor_runs, tables.factor_table
    for r in range(len(runs)):
        for f in range(runs[r, 2], runs[r, 3] if runs[r, 0] == p else runs[r, 2]):
            inverse = 1.0 / nonzero(factor(runs[r, 1], table, f, x[p])[0])
            for i in range(values.size):
                there = factor(runs[r, 1], table, f, values[i])[0]
                change[tables.factors[2, f], i] *= there * inverse
    for i in range(values.size):
        offset = values[i] - problem.centres[p]
        out[i] = tables.constraint_weight[p] * offset * offset - point.constraint[VALUE, p]
    for s in range(pulls.size):
        for i in range(values.size):
            out[i] += change[s, i] - pulls[s]
