"""The arrays that the kernels read and write.

A cell is one bin of one sample. Its yield is form(nominal + shifts) x factors x per-bin factors,
plus its share of any noise. Shared parameters come first. The local ones, which touch a single bin,
follow in bin order, so their part of the Hessian is one small block per bin. Factors and shifts
stand in runs of one parameter and one kind, so that a run takes one branch of its interpolation. An
array named ``*_start`` holds where each owner's entries begin, and ends with their total.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hepstatlim.model.arrays import Flags, Floats
from hepstatlim.model.interpolation import FLOORED

Indices = NDArray[np.uint32]  # unsigned, which spares numba the check for a negative index

UNCONSTRAINED = 255
_TRIALS, _MOST_WELLS = 32, 64  # room for what `minima` tries and finds
_MANY_PARAMETERS = 16  # with fewer, the exact Hessian is as cheap as any
_COSTLY = 64  # shared parameters
# Hundreds of noisy templates give more minima than any search could visit. Over the square of a
# model's size, this leaves published likelihoods millions of descents, and the largest 16.
_SEARCHING = 2e14

# The rows of `Point.template`, which `forms` explains: the cell's part of a kept area, f' / S,
# f'' / S, the slope of the deviance in f / S, and that in the summed shifts.
TEMPLATE, TEMPLATE_SLOPE, TEMPLATE_CURVATURE, TEMPLATE_PULL, SHIFT_PULL = range(5)
PRODUCT, EXPONENT, SAMPLE_PULL = range(3)
VALUE, SLOPE, CURVATURE = range(3)


class Tables(NamedTuple):
    """A model's structure, which no fit changes."""

    cell_start: Indices  # (samples + 1,)
    cell_bin: Indices  # (cells,)
    cell_sample: Indices  # (cells,)
    nominal: Floats  # (cells,)
    reach: Floats  # (cells,) the size of the nominal yield plus that of its largest shift
    factor_runs: Indices  # (runs, 4) parameter, kind, first factor and end
    factors: Indices  # (3, factors) parameter, kind and sample
    factor_table: Floats  # (factors, coefficients + 2), ending in two even parts for `minima`
    shift_runs: Indices  # (runs, 4) parameter, kind, first entry and end
    shift_steepness: Floats  # (runs,)
    shift_cell: Indices  # (entries,)
    odd: Floats
    even: Floats
    local_start: Indices  # (cells + 1,)
    local_parameter: Indices  # (per-bin factors of all cells,)
    block_start: Indices  # (bins + 1,) counted among the local parameters
    constraint_kind: Indices  # (parameters,)
    constraint_weight: Floats  # (parameters,)
    kinked: Flags  # (parameters,) whether some yield has a kink where the parameter is 0
    constraint_skew: Floats  # (parameters,)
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


class Known(NamedTuple):
    """A minimum that a search need not find again. Without one, both numbers are infinite."""

    x: Floats
    deviance: float
    ceiling: float  # the deviance above which other minima are of no use either


class Point(NamedTuple):
    """What `deviance` leaves behind for the derivatives at the same parameters."""

    expected: Floats  # (bins,)
    pull: Floats  # (bins,) the slope of a bin's deviance in its yield
    weight: Floats  # (bins,) its curvature
    cell_yield: Floats  # (cells,)
    cell_scale: Floats  # (cells,) the product of all its factors
    sample: Floats  # (3, samples) the product of its factors, their exponent, and its pull
    factor_rate: Floats  # (factors,) f' / f
    factor_bend: Floats  # (factors,) f'' / f
    least_polynomial: Floats  # (1,)
    shift: Floats  # (runs, 3) the even part, its slope and its curvature
    constraint: Floats  # (3, parameters) value, slope and curvature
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
    left: Floats  # rows for bins (d yield / d parameter), samples, kept areas and noisy bins
    right: Floats
    area_slope: Floats  # (samples or none, shared) the slopes of the area that a form restores
    local_slope: Floats  # (local,) d yield / d parameter in the parameter's own bin
    bending: Floats  # (shared,) the part of the diagonal that comes from curved yields
    damping: Floats  # (parameters,) a natural size for each diagonal element
    factor: Blocks
    in_bins: Floats  # (bins or none, bins) see `bin_space`
    spread: Floats  # (parameters,) see `bin_space`
    pinned: Flags  # (parameters,) those that pressed on a bound when it was factorised
    reusable: Flags  # (1,) whether the factor can start the next fit
    scratch: Floats  # 4 rows, each with room for the parameters or trial values
    held: Flags  # (parameters,) those pinned, and those that a step would take out of bounds
    path: Floats  # (4, parameters) a descent's slope, step and origin, and the point that it moves
    history: Floats  # (2, steps, parameters) its last moves, and the changes of the gradient
    springs: Floats  # (2, bins) the wall's multipliers and stiffness at the lowest minimum
    wells: Floats  # (wells, 2) see `minima`
    trials: Floats  # (samples, trial values)
    descents: Floats  # (1,) how many more the searches for other minima may take, in all fits
    lasting: bool  # whether a Hessian is so costly that it outlasts its fit
    measured: Flags  # (parameters,) those whose wells are known to be none


def used_parameters(tables: Tables) -> Flags:
    """Return whether each parameter moves some yield."""
    used = np.zeros(tables.kinked.size, bool)
    for indices in (tables.factor_runs[:, 0], tables.shift_runs[:, 0], tables.local_parameter):
        used[indices] = True
    used[tables.noise[:, 0]] = used[tables.steps[:, 1:3]] = True
    return used


def workspace(tables: Tables) -> tuple[Point, Curvature]:
    """Allocate what the kernels write."""
    bins, samples = tables.block_start.size - 1, tables.cell_start.size - 1
    parameters, local = tables.kinked.size, int(tables.block_start[-1])
    shared, block = parameters - local, int(np.diff(tables.block_start).max())
    cells, factors = tables.nominal.size, len(tables.factor_table)
    shapes: list[Any] = [bins, bins, bins, cells, cells, (3, samples), factors, factors, 1]
    shapes += [(len(tables.shift_runs), 3), (3, parameters), parameters, (5, cells)]
    point = Point._make(map(np.zeros, shapes))
    point.template[TEMPLATE_SLOPE] = 1.0

    def blocks() -> Blocks:
        return Blocks(*map(np.zeros, [(shared, shared), (local, shared), (local, block)]))

    areas = samples * bool((tables.form > FLOORED).any())
    rows = bins + samples + areas + bins * (tables.noise.size > 0)
    few_bins = bins * (bins < shared and parameters >= _MANY_PARAMETERS)
    patience = 12 if few_bins else min(max(shared // 8, 3), 24)  # steps for which a Hessian is kept
    lasting = not few_bins and shared >= _COSTLY
    size = factors + tables.odd.size + bins * shared + 1
    return point, Curvature(
        hessian=blocks(),
        left=np.zeros((rows, shared)),
        right=np.zeros((rows, shared)),
        area_slope=np.zeros((areas, shared)),
        local_slope=np.zeros(local),
        bending=np.zeros(shared),
        damping=np.zeros(parameters),
        factor=blocks(),
        in_bins=np.zeros((few_bins, few_bins)),
        spread=np.zeros(parameters),
        pinned=np.zeros(parameters, bool),
        reusable=np.zeros(1, bool),
        scratch=np.zeros((4, max(parameters, _TRIALS))),
        held=np.zeros(parameters, bool),
        path=np.zeros((4, parameters)),
        history=np.zeros((2, patience + 1, parameters)),
        springs=np.zeros((2, bins)),
        wells=np.zeros((_MOST_WELLS + 2 * shared * lasting, 2)),
        trials=np.zeros((samples, _TRIALS)),
        descents=np.array([max(_SEARCHING / size**2, 16.0)]),
        lasting=lasting,
        measured=np.zeros(parameters, bool),
    )
