"""The slopes of the yields, and the part of the Hessian's diagonal that their curvature gives."""

from hepstatlim.fit.kernels.arrays import (
    CURVATURE,
    SAMPLE_PULL,
    SHIFT_PULL,
    SLOPE,
    TEMPLATE,
    TEMPLATE_SLOPE,
    Curvature,
    Indices,
    Point,
    Tables,
)
from hepstatlim.fit.kernels.chain import fold_slopes
from hepstatlim.fit.kernels.compiling import helper, lean
from hepstatlim.fit.kernels.deviance import nonzero, run_sum
from hepstatlim.fit.kernels.vectors import add_into
from hepstatlim.model.arrays import Floats


@helper
@lean
def yield_slopes(tables: Tables, x: Floats, point: Point, out: Curvature) -> None:
    """Write the slope of each bin's yield in every parameter, given the gradient's pulls."""
    bins, shared = point.expected.size, out.bending.size
    slopes = out.left[:bins]
    for matrix in (slopes, out.area_slope):
        matrix.fill(0.0)
    for vector in (out.local_slope, out.bending):
        vector.fill(0.0)
    runs, pulls = tables.factor_runs, point.sample[SAMPLE_PULL]
    for r in range(len(runs)):
        out.bending[runs[r, 0]] += run_sum(
            runs[r, 2], runs[r, 3], tables.factors[2], pulls, point.factor_bend
        )
    runs, pulls = tables.shift_runs, point.template[SHIFT_PULL]
    for r in range(len(runs)):
        p, first, last = runs[r, 0], runs[r, 2], runs[r, 3]
        if point.shift[r, CURVATURE] != 0.0:
            even = run_sum(first, last, tables.shift_cell, pulls, tables.even)
            out.bending[p] += even * point.shift[r, CURVATURE]
        if len(out.area_slope):
            for k in range(first, last):
                cell = tables.shift_cell[k]
                change = tables.odd[k] + point.shift[r, SLOPE] * tables.even[k]
                in_area = point.template[TEMPLATE_SLOPE, cell] * change
                out.area_slope[tables.cell_sample[cell], p] += in_area
    add_cell_slopes(tables, point, out.area_slope, tables.cell_bin, slopes)
    for cell in range(tables.nominal.size):
        for k in range(tables.local_start[cell], tables.local_start[cell + 1]):
            p = tables.local_parameter[k]
            out.local_slope[p - shared] += point.cell_yield[cell] / nonzero(x[p])
    for k in range(tables.noise_error.size):
        out.local_slope[tables.noise[k, 0] - shared] = point.values[tables.noise[k, 0]]


@helper
@lean
def add_cell_slopes(
    tables: Tables, point: Point, area_slope: Floats, rows: Indices, out: Floats
) -> None:
    """Add each cell's slopes in the shared parameters to its row, if ``out`` has that row."""
    for f in range(point.factor_rate.size):
        p, s, rate = tables.factors[0, f], tables.factors[2, f], point.factor_rate[f]
        for cell in range(tables.cell_start[s], tables.cell_start[s + 1]):
            if rows[cell] < len(out):
                out[rows[cell], p] += rate * point.cell_yield[cell]
    runs, form_slope = tables.shift_runs, point.template[TEMPLATE_SLOPE]
    for r in range(len(runs)):
        p, slope = runs[r, 0], point.shift[r, SLOPE]
        for k in range(runs[r, 2], runs[r, 3]):
            cell = tables.shift_cell[k]
            if rows[cell] < len(out):
                scale = point.cell_scale[cell] * form_slope[cell]
                out[rows[cell], p] += scale * (tables.odd[k] + slope * tables.even[k])
    for cell in range(rows.size if len(area_slope) else 0):
        kept = point.cell_scale[cell] * point.template[TEMPLATE, cell]
        if kept != 0.0 and rows[cell] < len(out):
            add_into(-kept, area_slope[tables.cell_sample[cell]], out[rows[cell]])


@helper
@lean
def set_damping(tables: Tables, x: Floats, point: Point, out: Curvature) -> None:
    """Fold formulas into the slopes. Measure steps against a constraint, or a parameter's size."""
    shared, information = out.bending.size, out.damping
    information.fill(0.0)
    for b in range(point.expected.size):
        fold_slopes(tables.steps, point.values, out.left[b])
        fisher = 2.0 / max(point.expected[b], 1.0)
        for p in range(shared):
            information[p] += fisher * out.left[b, p] * out.left[b, p]
        for local in range(tables.block_start[b], tables.block_start[b + 1]):
            information[shared + local] = fisher * out.local_slope[local] * out.local_slope[local]
    for p in range(x.size):
        size = point.constraint[CURVATURE, p]
        if size == 0.0:
            own = nonzero(x[p])
            size = min(information[p], 2.0 / (own * own)) if information[p] > 0.0 else 1.0
        out.damping[p] = size - (min(out.bending[p], 0.0) if p < shared else 0.0)
