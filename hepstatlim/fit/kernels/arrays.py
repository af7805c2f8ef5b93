"""The arrays that the kernels read and write.

A cell is one bin of one sample. Its yield is form(nominal + shifts) x factors x per-bin factors,
plus its share of any noise. Shared parameters come first. The local ones, which touch a single bin,
follow in bin order, so their part of the Hessian is one small block per bin. An array named
``*_start`` holds where each owner's entries begin, and ends with their total.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.uint32]  # unsigned, which spares numba the check for a negative index
Flags = NDArray[np.bool_]

UNCONSTRAINED = 255
_TRIALS = 32  # room for the values that `minima` tries

# The rows of `Point.template`, which `forms` explains: the cell's part of a kept area, f' / S,
# f'' / S, the slope of the deviance in f / S, and that in the summed shifts.
TEMPLATE, TEMPLATE_SLOPE, TEMPLATE_CURVATURE, TEMPLATE_PULL, SHIFT_PULL = range(5)


class Tables(NamedTuple):
    """A model's structure, which no fit changes."""

    cell_start: Indices  # (samples + 1,)
    cell_bin: Indices  # (cells,)
    nominal: Floats  # (cells,)
    reach: Floats  # (cells,) the size of the nominal yield plus that of its largest shift
    factor_start: Indices  # (samples + 1,)
    factor_parameter: Indices  # (factors,)
    factor_kind: Indices  # (factors,)
    factor_table: Floats  # (factors, coefficients)
    factor_even: Floats  # (factors,) the mean of f(1) and f(-1), less f(0)
    shift_start: Indices  # (samples + 1,)
    shift_parameter: Indices  # (shifts,)
    shift_kind: Indices  # (shifts,)
    shift_offset: Indices  # (shifts,) where its bins begin in `odd` and `even`
    odd: Floats
    even: Floats
    local_start: Indices  # (cells + 1,)
    local_parameter: Indices  # (per-bin factors of all cells,)
    block_start: Indices  # (bins + 1,) counted among the local parameters
    constraint_kind: Indices  # (parameters,)
    constraint_weight: Floats  # (parameters,)
    kinked: Flags  # (parameters,) whether some yield has a kink where the parameter is 0
    constraint_skew: Floats  # (parameters,)
    shift_steepness: Floats  # (shifts,)
    form: Indices  # (samples,)
    floored: Flags  # (bins,) see `wall`
    noise: Indices  # (entries, 3) parameter, cell and sample, with each parameter's together
    noise_error: Floats  # (entries,)
    steps: Indices  # (steps of all formulas, 4) operation, operands and the result's stand-in


class Problem(NamedTuple):
    """What one fit is given."""

    counts: Floats  # (bins,)
    centres: Floats  # (parameters,) where each constraint peaks
    lower: Floats  # (parameters,) equal to `upper` for a parameter that is held
    upper: Floats
    multiplier: Floats  # (bins,) see `wall`
    stiffness: Floats  # (bins,) 0 for a bin with events
    toy: bool = False


class Point(NamedTuple):
    """What `deviance` leaves behind for the derivatives at the same parameters."""

    expected: Floats  # (bins,)
    pull: Floats  # (bins,) the slope of a bin's deviance in its yield
    weight: Floats  # (bins,) its curvature
    cell_yield: Floats  # (cells,)
    cell_scale: Floats  # (cells,) the product of all its factors
    factor_value: Floats  # (factors,)
    factor_slope: Floats
    factor_curvature: Floats
    shift_slope: Floats  # (shifts,) of the even part
    shift_curvature: Floats
    constraint_value: Floats  # (parameters,)
    constraint_slope: Floats
    constraint_curvature: Floats
    values: Floats  # (parameters,) with the steps of formulas, and for a noise its size instead
    template: Floats  # (5, cells)


class Blocks(NamedTuple):
    """A symmetric matrix over the parameters, or its Cholesky factor, as lower triangles."""

    shared: Floats  # (shared, shared)
    cross: Floats  # (local, shared)
    local: Floats  # (local, largest block), columns counted from the start of the block


class Curvature(NamedTuple):
    """The Hessian, and what is found on the way to it."""

    hessian: Blocks
    left: Floats  # rows for bins (d yield / d parameter), samples, and bins again if there is noise
    right: Floats
    local_slope: Floats  # (local,) d yield / d parameter in the parameter's own bin
    bending: Floats  # (shared,) the part of the diagonal that comes from curved yields
    damping: Floats  # (parameters,) a natural size for each diagonal element
    factor: Blocks
    pinned: Flags  # (parameters,) those that pressed on a bound when it was factorised
    reusable: Flags  # (1,) whether the factor can start the next toy's fit
    scratch: Floats  # 5 rows, each with room for the parameters, a sample's shifts or trial values


def used_parameters(tables: Tables) -> Flags:
    """Return whether each parameter moves some yield."""
    used = np.zeros(tables.kinked.size, bool)
    for indices in (tables.factor_parameter, tables.shift_parameter, tables.local_parameter):
        used[indices] = True
    used[tables.noise[:, 0]] = used[tables.steps[:, 1:3]] = True
    return used


def workspace(tables: Tables) -> tuple[Point, Curvature]:
    """Allocate what the kernels write."""
    bins, samples = tables.block_start.size - 1, tables.cell_start.size - 1
    parameters, local = tables.kinked.size, int(tables.block_start[-1])
    shared, block = parameters - local, int(np.diff(tables.block_start).max())
    sizes = 3 * [bins] + 2 * [tables.nominal.size] + 3 * [tables.factor_kind.size]
    sizes += 2 * [tables.shift_kind.size] + 4 * [parameters]
    template = np.zeros((5, tables.nominal.size))
    template[TEMPLATE_SLOPE] = 1.0

    def blocks() -> Blocks:
        return Blocks(*map(np.zeros, [(shared, shared), (local, shared), (local, block)]))

    rows = bins + samples + bins * (tables.noise.size > 0)
    left, right = np.zeros((rows, shared)), np.zeros((rows, shared))
    slope, bending, damping = np.zeros(local), np.zeros(shared), np.zeros(parameters)
    scratch = np.zeros((5, max(parameters, int(np.diff(tables.shift_start).max()), _TRIALS)))
    flags = np.zeros(parameters, bool), np.zeros(1, bool)
    return (
        Point._make([*map(np.zeros, sizes), template]),
        Curvature(blocks(), left, right, slope, bending, damping, blocks(), *flags, scratch),
    )
