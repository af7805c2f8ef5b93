"""The exact Hessian of the deviance.

With J the slopes of the yields, it is J' W J, plus each bin's pull times the second derivatives of
its yield, plus the constraints. Off the diagonal a sample's second derivatives are u v' + v u', so
one matrix product gives all of the shared block.
"""

import numpy as np

from hepstatlim.fit.kernels.arrays import Curvature, Floats, Point, Tables
from hepstatlim.fit.kernels.compiling import helper, kernel
from hepstatlim.fit.kernels.deviance import nonzero, sample_pull, shift_pulls


@kernel
def hessian(tables: Tables, x: Floats, point: Point, out: Curvature) -> None:
    """Fill ``out`` at the parameters for which ``point`` was filled."""
    bins, shared = point.expected.size, out.bending.size
    for matrix in (out.left, out.right, out.hessian.cross, out.hessian.local):
        matrix.fill(0.0)
    for vector in (out.local_slope, out.bending, out.damping):
        vector.fill(0.0)
    cell_slope = np.empty(shared)
    for s in range(tables.cell_start.size - 1):
        _add_sample(tables, point, s, out)
        for cell in range(tables.cell_start[s], tables.cell_start[s + 1]):
            _add_cell(tables, x, point, s, cell, cell_slope, out)
    diagonal = np.zeros(shared)
    for b in range(bins):
        _add_bin(tables, point, b, diagonal, out)
    product = np.dot(out.left.T, out.right)
    for p in range(shared):
        for q in range(p):
            out.hessian.shared[p, q] = product[p, q] + product[q, p]
        out.hessian.shared[p, p] = diagonal[p] + out.bending[p] + point.constraint_curvature[p]
    _set_damping(x, point, out)


@helper
def _add_sample(tables: Tables, point: Point, s: int, out: Curvature) -> None:
    """Set u, the slope of the log of a sample's factors, and its partner v."""
    row = point.expected.size + s
    u, v, bending = out.left[row], out.right[row], out.bending
    pull = sample_pull(tables, point, s)
    for f in range(tables.factor_start[s], tables.factor_start[s + 1]):
        p, inverse = tables.factor_parameter[f], 1.0 / point.factor_value[f]
        bending[p] += (
            pull * inverse * (point.factor_curvature[f] + 2 * u[p] * point.factor_slope[f])
        )
        u[p] += inverse * point.factor_slope[f]
        v[p] = 0.5 * pull * u[p]
    for h in range(tables.shift_start[s], tables.shift_start[s + 1]):
        p = tables.shift_parameter[h]
        odd, even = shift_pulls(tables, point, s, h)
        slope = odd + even * point.shift_slope[h]
        bending[p] += even * point.shift_curvature[h] + 2.0 * u[p] * slope
        v[p] += slope


@helper
def _add_cell(
    tables: Tables, x: Floats, point: Point, s: int, cell: int, slope: Floats, out: Curvature
) -> None:
    """Add a cell's slopes to its bin's, and its second derivatives to the local rows."""
    b, shared, row = tables.cell_bin[cell], slope.size, point.expected.size + s
    cell_yield = point.cell_yield[cell]
    for p in range(shared):
        slope[p] = cell_yield * out.left[row, p]
    for h in range(tables.shift_start[s], tables.shift_start[s + 1]):
        at = tables.shift_offset[h] + cell - tables.cell_start[s]
        change = tables.odd[at] + tables.even[at] * point.shift_slope[h]
        slope[tables.shift_parameter[h]] += point.cell_scale[cell] * change
    for p in range(shared):
        out.left[b, p] += slope[p]
    for k in range(tables.local_start[cell], tables.local_start[cell + 1]):
        local = tables.local_parameter[k] - shared
        inverse = 1.0 / nonzero(x[shared + local])
        out.local_slope[local] += cell_yield * inverse
        pull = point.pull[b] * inverse
        for p in range(shared):
            out.hessian.cross[local, p] += pull * slope[p]
        for j in range(tables.local_start[cell], tables.local_start[cell + 1]):
            other = tables.local_parameter[j]
            if j != k:
                column = other - shared - tables.block_start[b]
                out.hessian.local[local, column] += pull * cell_yield / nonzero(x[other])


@helper
def _add_bin(tables: Tables, point: Point, b: int, diagonal: Floats, out: Curvature) -> None:
    """Add J' W J of one bin, and its Fisher information to the damping."""
    shared, weight, first = diagonal.size, point.weight[b], tables.block_start[b]
    fisher = 2.0 / max(point.expected[b], 1.0)
    for p in range(shared):
        slope = out.left[b, p]
        out.right[b, p] = 0.5 * weight * slope
        diagonal[p] += weight * slope * slope
        out.damping[p] += fisher * slope * slope
    for local in range(first, tables.block_start[b + 1]):
        weighted = weight * out.local_slope[local]
        for p in range(shared):
            out.hessian.cross[local, p] += weighted * out.left[b, p]
        for other in range(first, local + 1):
            out.hessian.local[local, other - first] += weighted * out.local_slope[other]
        out.hessian.local[local, local - first] += point.constraint_curvature[shared + local]
        out.damping[shared + local] = fisher * out.local_slope[local] ** 2


@helper
def _set_damping(x: Floats, point: Point, out: Curvature) -> None:
    """Measure steps against a parameter's constraint, or else against its own size."""
    for p in range(x.size):
        size = point.constraint_curvature[p]
        if size == 0.0:
            size = min(out.damping[p], 2.0 / nonzero(x[p]) ** 2) if out.damping[p] > 0.0 else 1.0
        out.damping[p] = size - (min(out.bending[p], 0.0) if p < out.bending.size else 0.0)
