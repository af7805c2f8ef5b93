"""The exact Hessian of the deviance.

With J the slopes of the yields, it is J' W J, plus each bin's pull times the second derivatives of
its yield, plus the constraints. Off the diagonal a sample's second derivatives are u v' + v u', so
one matrix product gives all of the shared block.
"""

import numpy as np

from hepstatlim.fit.kernels.arrays import (
    TEMPLATE,
    TEMPLATE_CURVATURE,
    TEMPLATE_PULL,
    TEMPLATE_SLOPE,
    Curvature,
    Floats,
    Point,
    Tables,
)
from hepstatlim.fit.kernels.chain import fold_curvatures, fold_slopes
from hepstatlim.fit.kernels.compiling import helper, inlined, kernel, lean
from hepstatlim.fit.kernels.deviance import gradient, nonzero, pull_shifts, sample_pull, shift_pulls
from hepstatlim.fit.kernels.forms import add_outer
from hepstatlim.fit.kernels.noise import add_noise_curvature
from hepstatlim.model.interpolation import FLOORED, PLAIN


@kernel
def hessian(tables: Tables, x: Floats, point: Point, out: Curvature) -> None:
    """Fill ``out`` at the parameters for which ``point`` was filled."""
    shared = out.bending.size
    for matrix in (out.left, out.right, out.hessian.shared, out.hessian.cross, out.hessian.local):
        matrix.fill(0.0)
    for vector in (out.local_slope, out.bending, out.damping):
        vector.fill(0.0)
    _add_samples(tables, x, point, out)
    if tables.noise_error.size:
        add_noise_curvature(tables, x, point, out)
    diagonal = np.zeros(shared)
    _add_bins(tables, point, diagonal, out)
    product = np.dot(out.left.T, out.right)
    for p in range(shared):
        for q in range(p):
            out.hessian.shared[p, q] += product[p, q] + product[q, p]
        out.hessian.shared[p, p] += diagonal[p] + out.bending[p] + point.constraint_curvature[p]
    if len(tables.steps):
        _fold_formulas(tables, x, point, out)
    _set_damping(x, point, out)


@helper
@lean
def _add_samples(tables: Tables, x: Floats, point: Point, out: Curvature) -> None:
    cell_slope, area_slope = out.scratch[0, : out.bending.size], out.scratch[1, : out.bending.size]
    pull_shifts(tables, point)
    for s in range(tables.cell_start.size - 1):
        _add_sample(tables, point, s, out)
        if tables.form[s] != PLAIN:
            _add_form(tables, point, s, area_slope, out)
        for cell in range(tables.cell_start[s], tables.cell_start[s + 1]):
            _add_cell(tables, x, point, s, cell, area_slope, cell_slope, out)


@inlined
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


@inlined
def _add_form(tables: Tables, point: Point, s: int, area_slope: Floats, out: Curvature) -> None:
    """Add the curvature of a sample's form, and write the slopes of the area that it restores."""
    start, end = tables.shift_start[s], tables.shift_start[s + 1]
    parameters, template = tables.shift_parameter[start:end], point.template
    change, in_area, in_deviance = out.scratch[2], out.scratch[3], out.scratch[4]
    for k in range(parameters.size):
        in_area[k] = in_deviance[k] = 0.0
    area = 0.0
    for i in range(tables.cell_start[s + 1] - tables.cell_start[s]):
        cell = tables.cell_start[s] + i
        area += tables.nominal[cell]
        for k in range(parameters.size):
            at = tables.shift_offset[start + k] + i
            change[k] = tables.odd[at] + tables.even[at] * point.shift_slope[start + k]
            slope = template[TEMPLATE_SLOPE, cell] * change[k]
            in_area[k] += slope
            in_deviance[k] += template[TEMPLATE_PULL, cell] * slope
        bend = template[TEMPLATE_PULL, cell] * template[TEMPLATE_CURVATURE, cell]
        if bend != 0.0:
            add_outer(0.5 * bend, change, change, parameters, out.hessian.shared)
    area_slope.fill(0.0)
    if tables.form[s] != FLOORED:
        add_outer(-1.0 / area, in_area, in_deviance, parameters, out.hessian.shared)
        for k in range(parameters.size):
            area_slope[parameters[k]] += in_area[k]


@inlined
def _add_cell(
    tables: Tables,
    x: Floats,
    point: Point,
    s: int,
    cell: int,
    area_slope: Floats,
    slope: Floats,
    out: Curvature,
) -> None:
    """Add a cell's slopes to its bin's, and its second derivatives to the local rows."""
    b, shared, row = tables.cell_bin[cell], slope.size, point.expected.size + s
    cell_yield = point.cell_yield[cell]
    for p in range(shared):
        slope[p] = cell_yield * out.left[row, p]
    kept = point.cell_scale[cell] * point.template[TEMPLATE, cell]
    if kept != 0.0:
        for p in range(shared):
            slope[p] -= kept * area_slope[p]
    scale = point.cell_scale[cell] * point.template[TEMPLATE_SLOPE, cell]
    for h in range(tables.shift_start[s], tables.shift_start[s + 1]):
        at = tables.shift_offset[h] + cell - tables.cell_start[s]
        change = tables.odd[at] + tables.even[at] * point.shift_slope[h]
        slope[tables.shift_parameter[h]] += scale * change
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
@lean
def _add_bins(tables: Tables, point: Point, diagonal: Floats, out: Curvature) -> None:
    """Add J' W J of each bin, and its Fisher information to the damping."""
    for b in range(point.expected.size):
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
@lean
def _fold_formulas(tables: Tables, x: Floats, point: Point, out: Curvature) -> None:
    """Hand the derivatives in the stand-ins of formulas to the parameters behind them."""
    slopes = out.scratch[0]
    gradient(tables, x, point, slopes)
    fold_curvatures(tables.steps, point.values, slopes, out.hessian.shared)
    for local in range(len(out.hessian.cross)):
        fold_slopes(tables.steps, point.values, out.hessian.cross[local])
    for p in range(out.bending.size):
        out.damping[p] = 0.0
    for b in range(point.expected.size):
        fold_slopes(tables.steps, point.values, out.left[b])
        for p in range(out.bending.size):
            out.damping[p] += 2.0 / max(point.expected[b], 1.0) * out.left[b, p] ** 2


@helper
@lean
def _set_damping(x: Floats, point: Point, out: Curvature) -> None:
    """Measure steps against a parameter's constraint, or else against its own size."""
    for p in range(x.size):
        size = point.constraint_curvature[p]
        if size == 0.0:
            size = min(out.damping[p], 2.0 / nonzero(x[p]) ** 2) if out.damping[p] > 0.0 else 1.0
        out.damping[p] = size - (min(out.bending[p], 0.0) if p < out.bending.size else 0.0)
