"""The exact Hessian of the deviance.

With J the slopes of the yields, it is J' W J, plus each bin's pull times the second derivatives of
its yield, plus the constraints. Off the diagonal a sample's second derivatives are u v' + v u', so
one matrix product gives all of the shared block.
"""

import numpy as np

from hepstatlim.fit.kernels.arrays import (
    CURVATURE,
    SAMPLE_PULL,
    SHIFT_PULL,
    SLOPE,
    TEMPLATE_CURVATURE,
    TEMPLATE_PULL,
    Curvature,
    Indices,
    Point,
    Tables,
)
from hepstatlim.fit.kernels.chain import fold_curvatures, fold_slopes
from hepstatlim.fit.kernels.compiling import helper, kernel, lean
from hepstatlim.fit.kernels.deviance import gradient, nonzero
from hepstatlim.fit.kernels.noise import add_noise_curvature
from hepstatlim.fit.kernels.slopes import add_cell_slopes, set_damping, yield_slopes
from hepstatlim.fit.kernels.vectors import add_into
from hepstatlim.model.arrays import Floats
from hepstatlim.model.interpolation import FLOORED


@kernel
def hessian(tables: Tables, x: Floats, point: Point, out: Curvature) -> None:
    """Fill ``out`` at the parameters for which ``point`` was filled."""
    bins, shared, slopes = point.expected.size, out.bending.size, out.scratch[0]
    blocks, diagonal = out.hessian, np.zeros(shared)
    for matrix in (out.left[bins:], out.right, blocks.shared, blocks.cross, blocks.local):
        matrix.fill(0.0)
    gradient(tables, x, point, slopes)
    yield_slopes(tables, x, point, out)
    _add_samples(tables, point, diagonal, out)
    _add_bent_cells(tables, point, blocks.shared, shared)
    _add_per_bin_factors(tables, x, point, np.zeros(tables.nominal.size, np.uint32), out)
    if tables.noise_error.size:
        add_noise_curvature(tables, x, point, out)
    _add_bins(tables, point, diagonal, out)
    product = np.dot(out.left.T, out.right)
    for p in range(shared):
        for q in range(p):
            blocks.shared[p, q] += product[p, q] + product[q, p]
        blocks.shared[p, p] += diagonal[p] + out.bending[p] + point.constraint[CURVATURE, p]
    if len(tables.steps):
        fold_curvatures(tables.steps, point.values, slopes, blocks.shared)
        for local in range(len(blocks.cross)):
            fold_slopes(tables.steps, point.values, blocks.cross[local])
    set_damping(tables, x, point, out)


@helper
@lean
def _add_samples(tables: Tables, point: Point, diagonal: Floats, out: Curvature) -> None:
    """Set each sample's u, the slopes of its log factors, and v. A kept area has such a pair."""
    u, v, samples = out.left[point.expected.size :], out.right[point.expected.size :], tables.form
    runs = tables.shift_runs
    for r in range(len(runs)):
        for k in range(runs[r, 2], runs[r, 3]):
            cell, change = tables.shift_cell[k], tables.odd[k]
            change += point.shift[r, SLOPE] * tables.even[k]
            v[tables.cell_sample[cell], runs[r, 0]] += point.template[SHIFT_PULL, cell] * change
    for s in range(len(out.area_slope)):
        if samples[s] > FLOORED:
            area = 0.0
            for cell in range(tables.cell_start[s], tables.cell_start[s + 1]):
                area += tables.nominal[cell]
            for p in range(diagonal.size):
                u[samples.size + s, p], v[samples.size + s, p] = (
                    out.area_slope[s, p],
                    -v[s, p] / area,
                )
                diagonal[p] -= 2.0 * out.area_slope[s, p] * v[s, p] / area
    for f in range(point.factor_rate.size):
        p, s, rate = tables.factors[0, f], tables.factors[2, f], point.factor_rate[f]
        pull = point.sample[SAMPLE_PULL, s]
        # A parameter may act on a sample twice. By now v holds half of the earlier factors' part.
        out.bending[p] += rate * (2.0 * v[s, p] + pull * u[s, p])
        u[s, p] += rate
        v[s, p] += 0.5 * pull * rate


@helper
def _add_bent_cells(tables: Tables, point: Point, matrix: Floats, shared: int) -> None:
    """Add the curvature of the forms, which is one outer product for each cell that they bend."""
    template, runs = point.template, tables.shift_runs
    rows, bent = np.zeros(tables.nominal.size, np.uint32), 0
    for cell in range(rows.size):
        if template[TEMPLATE_PULL, cell] * template[TEMPLATE_CURVATURE, cell] != 0.0:
            rows[cell] = bent = bent + 1
    if bent == 0:
        return
    changes = np.zeros((bent + 1, shared))
    for r in range(len(runs)):
        for k in range(runs[r, 2], runs[r, 3]):
            change = tables.odd[k] + point.shift[r, SLOPE] * tables.even[k]
            changes[rows[tables.shift_cell[k]], runs[r, 0]] += change
    for cell in range(rows.size):
        change_of = changes[rows[cell]]
        bend = template[TEMPLATE_PULL, cell] * template[TEMPLATE_CURVATURE, cell]
        for p in range(shared if rows[cell] else 0):
            if change_of[p] != 0.0:
                add_into(bend * change_of[p], change_of[: p + 1], matrix[p])


@helper
@lean
def _add_per_bin_factors(
    tables: Tables, x: Floats, point: Point, rows: Indices, out: Curvature
) -> None:
    """Add the second derivatives of the cells' yields in a local factor and any other parameter."""
    shared, cross, layer, more = (
        out.bending.size,
        out.hessian.cross,
        0,
        tables.local_parameter.size > 0,
    )
    while more:  # each cell's first local factor, then its second
        more = False
        for cell in range(rows.size):
            first, last, b = (
                tables.local_start[cell],
                tables.local_start[cell + 1],
                tables.cell_bin[cell],
            )
            rows[cell] = len(cross)
            if first + layer < last:
                more |= first + layer + 1 < last
                rows[cell] = local = tables.local_parameter[first + layer] - shared
                for k in range(first, last):
                    other = tables.local_parameter[k]
                    if k != first + layer:
                        share = point.cell_yield[cell] / (
                            nonzero(x[other]) * nonzero(x[shared + local])
                        )
                        column = other - shared - tables.block_start[b]
                        out.hessian.local[local, column] += point.pull[b] * share
        add_cell_slopes(tables, point, out.area_slope, rows, cross)
        layer += 1
    for b in range(point.expected.size):
        for local in range(tables.block_start[b], tables.block_start[b + 1]):
            pull = point.pull[b] / nonzero(x[shared + local])
            for p in range(shared):
                cross[local, p] *= pull


@helper
@lean
def _add_bins(tables: Tables, point: Point, diagonal: Floats, out: Curvature) -> None:
    """Add J' W J of each bin."""
    for b in range(point.expected.size):
        shared, weight, first = diagonal.size, point.weight[b], tables.block_start[b]
        for p in range(shared):
            slope = out.left[b, p]
            out.right[b, p] = 0.5 * weight * slope
            diagonal[p] += weight * slope * slope
        for local in range(first, tables.block_start[b + 1]):
            weighted = weight * out.local_slope[local]
            add_into(weighted, out.left[b], out.hessian.cross[local])
            for other in range(first, local + 1):
                out.hessian.local[local, other - first] += weighted * out.local_slope[other]
            out.hessian.local[local, local - first] += point.constraint[CURVATURE, shared + local]
