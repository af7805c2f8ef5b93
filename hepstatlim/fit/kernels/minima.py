"""Where a lower minimum could be.

Each bin's deviance is convex in its yield, so it lies above its tangent at a minimum. With the
tangents in their place, the deviance falls apart into one curve per parameter, exactly so where
the variations add. If no curve dips below 0, the minimum is the lowest (weak duality). One-sided
variations give curves with a second well, and each such well is a start for another fit.
"""

from hepstatlim.fit.kernels.arrays import Curvature, Floats, Point, Problem, Tables
from hepstatlim.fit.kernels.compiling import helper, kernel, lean
from hepstatlim.fit.kernels.deviance import pull_shifts, sample_pull, shift_pulls
from hepstatlim.model.densities import GAUSSIAN
from hepstatlim.model.interpolation import POLYNOMIAL, factor, steep_even_part

MAX_WELLS = 64

# A well this far above 0 is still tried, since variations also multiply each other.
_MARGIN = 0.3
_GRID = (-4.0, -3.0, -2.0, -1.5, -1.0, -0.6, -0.3, 0.0, 0.3, 0.6, 1.0, 1.5, 2.0, 3.0, 4.0)
_NEARBY = 0.04


@kernel
@lean
def find_wells(
    tables: Tables, problem: Problem, x: Floats, point: Point, work: Curvature, wells: Floats
) -> int:
    """Write the parameter and its value for each other well. Return their number."""
    pull_shifts(tables, point)
    asymmetry = work.scratch[0, : work.bending.size]
    _asymmetry(tables, point, asymmetry)
    values, heights, change = work.scratch[1], work.scratch[2], work.scratch[3]
    found = 0
    for p in range(asymmetry.size):
        if tables.constraint_kind[p] != GAUSSIAN or problem.lower[p] == problem.upper[p]:
            continue
        # The smooth interpolation outweighs a constraint below -0.53 or above 1.6, a kink at once.
        bent = asymmetry[p] / tables.constraint_weight[p]
        if (-1e-3 if tables.kinked[p] else -0.25) < bent < 1.0:
            continue
        size = _trial_values(x[p], problem.lower[p], problem.upper[p], values)
        _tangent_curve(tables, problem, x, point, p, values[:size], change, heights)
        for i in range(size):
            bottom = (i == 0 or heights[i] < heights[i - 1]) and (
                i == size - 1 or heights[i] <= heights[i + 1]
            )
            # A curve that falls on and on has no bottom near the true well; the mirror image is.
            promising = heights[i] < (_MARGIN if bottom else 0.0) and (bottom or values[i] == -x[p])
            if promising and abs(values[i] - x[p]) > 1e-3 and found < MAX_WELLS:
                wells[found, 0], wells[found, 1] = p, values[i]
                found += 1
    return found


@kernel
@lean
def factors_positive(tables: Tables, point: Point) -> bool:
    """Return False where an interpolating polynomial has dipped below 0, as extreme ones do.

    A minimum there is an artefact, and no reason to leave a sound one.
    """
    for f in range(tables.factor_kind.size):
        if tables.factor_kind[f] == POLYNOMIAL and point.factor_value[f] < 0.0:
            return False
    return True


@helper
@lean
def _asymmetry(tables: Tables, point: Point, asymmetry: Floats) -> None:
    """Write the mean of each parameter's curve at +1 and -1, less that at 0, unconstrained."""
    asymmetry.fill(0.0)
    for s in range(tables.cell_start.size - 1):
        pull = sample_pull(tables, point, s)
        for f in range(tables.factor_start[s], tables.factor_start[s + 1]):
            asymmetry[tables.factor_parameter[f]] += (
                pull * tables.factor_even[f] / point.factor_value[f]
            )
        for h in range(tables.shift_start[s], tables.shift_start[s + 1]):
            even = shift_pulls(tables, point, s, h)[1]
            asymmetry[tables.shift_parameter[h]] += even * tables.shift_steepness[h]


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
    for i in range(values.size):
        offset = values[i] - problem.centres[p]
        out[i] = tables.constraint_weight[p] * offset * offset - point.constraint_value[p]
    for s in range(tables.cell_start.size - 1):
        pull = sample_pull(tables, point, s)
        change[: values.size].fill(pull)
        for h in range(tables.shift_start[s], tables.shift_start[s + 1]):
            if tables.shift_parameter[h] == p:
                odd, even = shift_pulls(tables, point, s, h)
                kind, steepness = tables.shift_kind[h], tables.shift_steepness[h]
                now = steep_even_part(kind, steepness, x[p])[0]
                for i in range(values.size):
                    there = steep_even_part(kind, steepness, values[i])[0]
                    change[i] += odd * (values[i] - x[p]) + even * (there - now)
        for f in range(tables.factor_start[s], tables.factor_start[s + 1]):
            if tables.factor_parameter[f] == p:
                for i in range(values.size):
                    there = factor(tables.factor_kind[f], tables.factor_table, f, values[i])[0]
                    change[i] *= there / point.factor_value[f]
        for i in range(values.size):
            out[i] += change[i] - pull
