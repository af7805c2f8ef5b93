"""The deviance of a binned model, -2 ln(L / L_saturated), and its gradient."""

from hepstatlim.fit.kernels.arrays import (
    SHIFT_PULL,
    TEMPLATE_PULL,
    TEMPLATE_SLOPE,
    UNCONSTRAINED,
    Floats,
    Point,
    Problem,
    Tables,
)
from hepstatlim.fit.kernels.chain import evaluate_steps, fold_slopes
from hepstatlim.fit.kernels.compiling import helper, inlined, kernel, lean
from hepstatlim.fit.kernels.forms import pull_template, shape_template
from hepstatlim.fit.kernels.noise import add_noise
from hepstatlim.fit.kernels.wall import envelope
from hepstatlim.model.densities import constraint_deviance, poisson_deviance
from hepstatlim.model.interpolation import LOGARITHMIC, PLAIN, factor, steep_even_part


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
            point.constraint_value[p] = weight * term[0]
            point.constraint_slope[p] = weight * term[1]
            point.constraint_curvature[p] = weight * term[2]
            total += weight * term[0]
    return total


@inlined
def _expect(tables: Tables, x: Floats, point: Point) -> None:
    """Fill in the yield of every cell and bin."""
    table, yields, values = tables.factor_table, point.cell_yield, point.values
    for p in range(x.size):
        values[p] = x[p]
    evaluate_steps(tables.steps, values)
    point.expected.fill(0.0)
    for s in range(tables.cell_start.size - 1):
        first, last = tables.cell_start[s], tables.cell_start[s + 1]
        product = 1.0
        for f in range(tables.factor_start[s], tables.factor_start[s + 1]):
            value, point.factor_slope[f], point.factor_curvature[f] = factor(
                tables.factor_kind[f], table, f, values[tables.factor_parameter[f]]
            )
            point.factor_value[f] = nonzero(value)
            product *= point.factor_value[f]
        form = tables.form[s]
        for cell in range(first, last):
            yields[cell] = 0.0 if form == LOGARITHMIC else tables.nominal[cell]
        for h in range(tables.shift_start[s], tables.shift_start[s + 1]):
            a = x[tables.shift_parameter[h]]
            even, point.shift_slope[h], point.shift_curvature[h] = steep_even_part(
                tables.shift_kind[h], tables.shift_steepness[h], a
            )
            for i in range(last - first):
                at = tables.shift_offset[h] + i
                yields[first + i] += a * tables.odd[at] + even * tables.even[at]
        if form != PLAIN:
            shape_template(form, first, last, tables.nominal, tables.reach, yields, point.template)
        for cell in range(first, last):
            scale = product
            for k in range(tables.local_start[cell], tables.local_start[cell + 1]):
                scale *= nonzero(x[tables.local_parameter[k]])
            point.cell_scale[cell] = scale
            yields[cell] *= scale
            point.expected[tables.cell_bin[cell]] += yields[cell]


@helper
@lean
def sample_pull(tables: Tables, point: Point, s: int) -> float:
    """Return the slope of the deviance in the logarithm of a sample's size."""
    total = 0.0
    for cell in range(tables.cell_start[s], tables.cell_start[s + 1]):
        total += point.pull[tables.cell_bin[cell]] * point.cell_yield[cell]
    return total


@helper
@lean
def pull_shifts(tables: Tables, point: Point) -> None:
    """Write the slope of the deviance in each cell's summed shifts, which `shift_pulls` reads."""
    out = point.template
    for cell in range(tables.nominal.size):
        out[TEMPLATE_PULL, cell] = point.pull[tables.cell_bin[cell]] * point.cell_scale[cell]
    for s in range(tables.form.size):
        if tables.form[s] != PLAIN:
            pull_template(tables.cell_start[s], tables.cell_start[s + 1], out)
    for cell in range(tables.nominal.size):
        out[SHIFT_PULL, cell] = out[TEMPLATE_PULL, cell] * out[TEMPLATE_SLOPE, cell]


@helper
@lean
def shift_pulls(tables: Tables, point: Point, s: int, h: int) -> tuple[float, float]:
    """Return the slopes of the deviance along the odd and the even part of a sample's shift."""
    odd = even = 0.0
    first = tables.cell_start[s]
    for i in range(tables.cell_start[s + 1] - first):
        pull = point.template[SHIFT_PULL, first + i]
        odd += pull * tables.odd[tables.shift_offset[h] + i]
        even += pull * tables.even[tables.shift_offset[h] + i]
    return odd, even


@kernel
@lean
def gradient(tables: Tables, x: Floats, point: Point, out: Floats) -> None:
    """Write the gradient at the parameters for which ``point`` was filled."""
    for p in range(x.size):
        out[p] = point.constraint_slope[p]
    pull_shifts(tables, point)
    for s in range(tables.cell_start.size - 1):
        pull = sample_pull(tables, point, s)
        for f in range(tables.factor_start[s], tables.factor_start[s + 1]):
            out[tables.factor_parameter[f]] += pull * point.factor_slope[f] / point.factor_value[f]
        for h in range(tables.shift_start[s], tables.shift_start[s + 1]):
            odd, even = shift_pulls(tables, point, s, h)
            out[tables.shift_parameter[h]] += odd + even * point.shift_slope[h]
    for cell in range(tables.nominal.size):
        pull = point.pull[tables.cell_bin[cell]] * point.cell_yield[cell]
        for k in range(tables.local_start[cell], tables.local_start[cell + 1]):
            out[tables.local_parameter[k]] += pull / nonzero(x[tables.local_parameter[k]])
    for k in range(tables.noise_error.size):
        p, cell = tables.noise[k, 0], tables.noise[k, 1]
        error = tables.noise_error[k] * point.cell_scale[cell]
        out[p] += point.pull[tables.cell_bin[cell]] * error * error / point.values[p]
    fold_slopes(tables.steps, point.values, out)
