"""The deviance of a binned model, -2 ln(L / L_saturated), and its gradient."""

import math

from hepstatlim.fit.kernels.arrays import (
    CURVATURE,
    EXPONENT,
    PRODUCT,
    SAMPLE_PULL,
    SHIFT_PULL,
    SLOPE,
    TEMPLATE_PULL,
    TEMPLATE_SLOPE,
    UNCONSTRAINED,
    VALUE,
    Indices,
    Point,
    Problem,
    Tables,
)
from hepstatlim.fit.kernels.chain import evaluate_steps, fold_slopes
from hepstatlim.fit.kernels.compiling import helper, inlined, kernel, lean
from hepstatlim.fit.kernels.forms import pull_template, shape_template
from hepstatlim.fit.kernels.noise import add_noise
from hepstatlim.fit.kernels.wall import envelope
from hepstatlim.model.arrays import Floats
from hepstatlim.model.densities import constraint_deviance, poisson_deviance
from hepstatlim.model.interpolation import (
    LINEAR,
    LOGARITHMIC,
    PLAIN,
    POLYNOMIAL,
    factor,
    log_even_part,
    log_factor,
    steep_even_part,
)


@helper
@lean
def nonzero(value: float) -> float:
    """Stand a negligible number in for 0, so that a factor can be divided out of a product."""
    return 1e-60 if abs(value) < 1e-60 else value


@kernel
@lean
def deviance(tables: Tables, problem: Problem, x: Floats, point: Point) -> float:
    """Return the deviance at the parameters ``x``, and fill ``point``."""
    _expect(tables, x, point)
    if tables.noise_error.size:
        add_noise(tables, x, point)
    total = 0.0
    for b in range(point.expected.size):
        count, expected = problem.counts[b], point.expected[b]
        if problem.stiffness[b] > 0.0:
            spring = problem.multiplier[b], problem.stiffness[b]
            term = envelope(count, expected, spring[0], spring[1], tables.floored[b])
        else:
            term = poisson_deviance(count, expected)
        value, point.pull[b], point.weight[b] = term
        total += value
    for p in range(x.size):
        if tables.constraint_kind[p] != UNCONSTRAINED:
            term = constraint_deviance(tables.constraint_kind[p], problem.centres[p], x[p])
            weight, skew = tables.constraint_weight[p], tables.constraint_skew[p]
            if skew != 0.0:
                weight /= (1.0 + skew if term[1] > 0.0 else 1.0 - skew) ** 2
            point.constraint[VALUE, p] = weight * term[0]
            point.constraint[SLOPE, p] = weight * term[1]
            point.constraint[CURVATURE, p] = weight * term[2]
            total += weight * term[0]
    return total


@inlined
def _expect(tables: Tables, x: Floats, point: Point) -> None:
    """Fill in the yield of every cell and bin."""
    yields, values = point.cell_yield, point.values
    for p in range(x.size):
        values[p] = x[p]
    evaluate_steps(tables.steps, values)
    _multiply_factors(tables, point)
    for cell in range(yields.size):
        logarithmic = tables.form[tables.cell_sample[cell]] == LOGARITHMIC
        yields[cell] = 0.0 if logarithmic else tables.nominal[cell]
    runs = tables.shift_runs
    for r in range(len(runs)):
        a = x[runs[r, 0]]
        even = steep_even_part(runs[r, 1], tables.shift_steepness[r], a)
        point.shift[r, VALUE], point.shift[r, SLOPE], point.shift[r, CURVATURE] = even
        for k in range(runs[r, 2], runs[r, 3]):
            yields[tables.shift_cell[k]] += a * tables.odd[k] + even[0] * tables.even[k]
    point.expected.fill(0.0)
    for s in range(tables.form.size):
        form, first, last = tables.form[s], tables.cell_start[s], tables.cell_start[s + 1]
        if form != PLAIN:
            shape_template(form, first, last, tables.nominal, tables.reach, yields, point.template)
        product = point.sample[PRODUCT, s] * math.exp(point.sample[EXPONENT, s])
        for cell in range(first, last):
            scale = product
            for k in range(tables.local_start[cell], tables.local_start[cell + 1]):
                scale *= nonzero(x[tables.local_parameter[k]])
            point.cell_scale[cell] = scale
            yields[cell] *= scale
            point.expected[tables.cell_bin[cell]] += yields[cell]


@inlined
def _multiply_factors(tables: Tables, point: Point) -> None:
    """Gather each sample's factors. The exponential ones share a single exponent."""
    runs, table, sample = tables.factor_runs, tables.factor_table, tables.factors[2]
    product, exponent, least = point.sample[PRODUCT], point.sample[EXPONENT], 1.0
    for s in range(product.size):
        product[s], exponent[s] = 1.0, 0.0
    for r in range(len(runs)):
        a, kind = point.values[runs[r, 0]], runs[r, 1]
        if kind == LINEAR or (kind == POLYNOMIAL and abs(a) < 1.0):
            for f in range(runs[r, 2], runs[r, 3]):
                value, slope, curvature = factor(kind, table, f, a)
                value = nonzero(value)
                inverse = 1.0 / value
                point.factor_rate[f], point.factor_bend[f] = slope * inverse, curvature * inverse
                product[sample[f]] *= value
                if value < 0.0 and kind == POLYNOMIAL:
                    least = min(least, value)
        else:
            even = log_even_part(kind, a)
            for f in range(runs[r, 2], runs[r, 3]):
                term, point.factor_rate[f], point.factor_bend[f] = log_factor(table, f, a, even)
                exponent[sample[f]] += term
    point.least_polynomial[0] = least


@helper
@lean
def pull_samples(tables: Tables, point: Point) -> None:
    """Write the slopes of the deviance in each sample's log size and each cell's summed shifts."""
    out = point.template
    for s in range(tables.form.size):
        first, last, total = tables.cell_start[s], tables.cell_start[s + 1], 0.0
        for cell in range(first, last):
            pull = point.pull[tables.cell_bin[cell]]
            out[TEMPLATE_PULL, cell] = pull * point.cell_scale[cell]
            total += pull * point.cell_yield[cell]
        point.sample[SAMPLE_PULL, s] = total
        if tables.form[s] != PLAIN:
            pull_template(first, last, out)
    for cell in range(tables.nominal.size):
        out[SHIFT_PULL, cell] = out[TEMPLATE_PULL, cell] * out[TEMPLATE_SLOPE, cell]


@helper
@lean
def run_sum(first: int, last: int, owner: Indices, pulls: Floats, terms: Floats) -> float:
    """Return the sum over a run of each entry's term times the pull of its sample or cell."""
    total = 0.0
    for k in range(first, last):
        total += pulls[owner[k]] * terms[k]
    return total


@kernel
@lean
def gradient(tables: Tables, x: Floats, point: Point, out: Floats) -> None:
    """Write the gradient at the parameters for which ``point`` was filled, and the pulls."""
    for p in range(x.size):
        out[p] = point.constraint[SLOPE, p]
    pull_samples(tables, point)
    runs, pulls = tables.factor_runs, point.sample[SAMPLE_PULL]
    for r in range(len(runs)):
        out[runs[r, 0]] += run_sum(
            runs[r, 2], runs[r, 3], tables.factors[2], pulls, point.factor_rate
        )
    runs, pulls = tables.shift_runs, point.template[SHIFT_PULL]
    for r in range(len(runs)):
        total, slope = 0.0, point.shift[r, SLOPE]
        for k in range(runs[r, 2], runs[r, 3]):
            total += pulls[tables.shift_cell[k]] * (tables.odd[k] + slope * tables.even[k])
        out[runs[r, 0]] += total
    for cell in range(tables.nominal.size):
        pull = point.pull[tables.cell_bin[cell]] * point.cell_yield[cell]
        for k in range(tables.local_start[cell], tables.local_start[cell + 1]):
            out[tables.local_parameter[k]] += pull / nonzero(x[tables.local_parameter[k]])
    for k in range(tables.noise_error.size):
        p, cell = tables.noise[k, 0], tables.noise[k, 1]
        error = tables.noise_error[k] * point.cell_scale[cell]
        out[p] += point.pull[tables.cell_bin[cell]] * error * error / point.values[p]
    fold_slopes(tables.steps, point.values, out)
