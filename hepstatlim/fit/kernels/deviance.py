"""The deviance of a binned model, -2 ln(L / L_saturated), and its gradient."""

from hepstatlim.fit.kernels.arrays import UNCONSTRAINED, Floats, Point, Problem, Tables
from hepstatlim.fit.kernels.compiling import helper, kernel
from hepstatlim.fit.kernels.wall import envelope
from hepstatlim.model.densities import constraint_deviance, poisson_deviance
from hepstatlim.model.interpolation import even_part, factor


@helper
def nonzero(value: float) -> float:
    """Stand a negligible number in for 0, so that a factor can be divided out of a product."""
    return value if abs(value) > 1e-60 else 1e-60


@kernel
def deviance(tables: Tables, problem: Problem, x: Floats, point: Point) -> float:
    """Return the deviance at the parameters ``x``, and fill ``point``."""
    _expect(tables, x, point)
    total = 0.0
    for b in range(point.expected.size):
        count, expected = problem.counts[b], point.expected[b]
        if problem.stiffness[b] > 0.0:
            term = envelope(count, expected, problem.multiplier[b], problem.stiffness[b])
        else:
            term = poisson_deviance(count, expected)
        value, point.pull[b], point.weight[b] = term
        total += value
    for p in range(x.size):
        if tables.constraint_kind[p] != UNCONSTRAINED:
            term = constraint_deviance(tables.constraint_kind[p], problem.centres[p], x[p])
            weight = tables.constraint_weight[p]
            point.constraint_value[p] = weight * term[0]
            point.constraint_slope[p] = weight * term[1]
            point.constraint_curvature[p] = weight * term[2]
            total += weight * term[0]
    return total


@helper
def _expect(tables: Tables, x: Floats, point: Point) -> None:
    """Fill in the yield of every cell and bin."""
    table, yields = tables.factor_table, point.cell_yield
    point.expected.fill(0.0)
    for s in range(tables.cell_start.size - 1):
        first, last = tables.cell_start[s], tables.cell_start[s + 1]
        product = 1.0
        for f in range(tables.factor_start[s], tables.factor_start[s + 1]):
            value, point.factor_slope[f], point.factor_curvature[f] = factor(
                tables.factor_kind[f], table, f, x[tables.factor_parameter[f]]
            )
            point.factor_value[f] = nonzero(value)
            product *= point.factor_value[f]
        for cell in range(first, last):
            yields[cell] = tables.nominal[cell]
        for h in range(tables.shift_start[s], tables.shift_start[s + 1]):
            a = x[tables.shift_parameter[h]]
            even, point.shift_slope[h], point.shift_curvature[h] = even_part(
                tables.shift_kind[h], a
            )
            for i in range(last - first):
                at = tables.shift_offset[h] + i
                yields[first + i] += a * tables.odd[at] + even * tables.even[at]
        for cell in range(first, last):
            scale = product
            for k in range(tables.local_start[cell], tables.local_start[cell + 1]):
                scale *= nonzero(x[tables.local_parameter[k]])
            point.cell_scale[cell] = scale
            yields[cell] *= scale
            point.expected[tables.cell_bin[cell]] += yields[cell]


@helper
def sample_pull(tables: Tables, point: Point, s: int) -> float:
    """Return the slope of the deviance in the logarithm of a sample's size."""
    total = 0.0
    for cell in range(tables.cell_start[s], tables.cell_start[s + 1]):
        total += point.pull[tables.cell_bin[cell]] * point.cell_yield[cell]
    return total


@helper
def shift_pulls(tables: Tables, point: Point, s: int, h: int) -> tuple[float, float]:
    """Return the slopes of the deviance along the odd and the even part of a sample's shift."""
    odd = even = 0.0
    first = tables.cell_start[s]
    for i in range(tables.cell_start[s + 1] - first):
        pull = point.pull[tables.cell_bin[first + i]] * point.cell_scale[first + i]
        odd += pull * tables.odd[tables.shift_offset[h] + i]
        even += pull * tables.even[tables.shift_offset[h] + i]
    return odd, even


@kernel
def gradient(tables: Tables, x: Floats, point: Point, out: Floats) -> None:
    """Write the gradient at the parameters for which ``point`` was filled."""
    for p in range(x.size):
        out[p] = point.constraint_slope[p]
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
